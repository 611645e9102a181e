"""All that is particular to a device or a back end. Tests stand in for a GPU here."""

import gc
import os
from collections.abc import Callable
from importlib.util import find_spec

import psutil

from checkpoints.checkpoint import Checkpoint, Network
from checkpoints.encoder import Encoder
from sidecar.core.errors import SetupError
from sidecar.core.settings import Settings
from sidecar.engine import allocator
from sidecar.engine.plan import Plan


class Hardware:
    """Imports a back end only when asked about it, and so only on the model thread."""

    kernel_drops = 0  # how often the GPU has lost the kernels that warm-ups made

    def devices(self, backend: str) -> list[str]:
        """Those present, best first. `mps` is the Apple GPU, whichever back end drives it."""
        if backend == "mlx":
            if not find_spec("mlx"):
                return []
            # Read at import. Small command buffers let the GPU start while the rest is queued.
            os.environ.setdefault("MLX_MAX_MB_PER_BUFFER", "10")
            import mlx.core as mx

            return ["mps", "cpu"] if mx.metal.is_available() else ["cpu"]
        import torch

        present = {"mps": torch.backends.mps.is_available(), "cuda": torch.cuda.is_available()}
        return [name for name, found in present.items() if found] + ["cpu"]

    def has_int8(self) -> bool:
        from checkpoints import torch_int8

        return torch_int8.is_supported()

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def pick(self, settings: Settings) -> tuple[str, str]:
        """The back end and the device, with `auto` resolved."""
        backend = "torch" if settings.backend == "auto" else settings.backend
        devices = self.devices(backend)
        if not devices:
            raise SetupError("MLX is not installed. Install its extra: pip install '.[mlx]'")
        wanted = devices[0] if settings.device == "auto" else settings.device
        if wanted not in devices:
            raise SetupError(
                f"{backend} finds no {wanted} device on this machine. "
                f"Use --device {' or '.join(devices)}, or leave the option out."
            )
        if settings.precision == "int8" and not (
            (backend, wanted) == ("torch", "cpu") and self.has_int8()
        ):
            raise SetupError(
                "--precision int8 needs torch on a CPU with AVX-512 VNNI and bf16. "
                "On such a CPU add --device cpu; elsewhere leave the option out."
            )
        return backend, wanted

    def load(
        self, checkpoint: Checkpoint | Encoder, plan: Plan, pause: Callable[[], None]
    ) -> Network:
        if isinstance(checkpoint, Encoder):
            from checkpoints.torch_encoder import TorchEmbedder

            return TorchEmbedder(checkpoint, plan.device, plan.precision, pause=pause)
        if plan.backend == "mlx":
            from checkpoints.mlx_network import MlxNetwork

            return MlxNetwork(checkpoint, plan.device, plan.precision, pause)
        from checkpoints.torch_network import TorchNetwork

        return TorchNetwork(
            checkpoint, plan.device, plan.precision, threads=plan.threads, pause=pause
        )

    def release(self, plan: Plan) -> None:
        """Return freed memory to the system. Never per request: on MPS it drops warm kernels."""
        gc.collect()
        if plan.backend == "torch" and plan.device != "cpu":
            self.kernel_drops += 1
        self.empty_cache(plan)
        allocator.trim()

    def empty_cache(self, plan: Plan) -> None:
        if plan.backend == "mlx":
            import mlx.core as mx

            mx.clear_cache()
        elif plan.device != "cpu":
            import torch

            getattr(torch, plan.device).empty_cache()


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a type for it; the other allocators raise a RuntimeError."""
    phrases = (
        "out of memory",
        "can't allocate memory",
        "unable to allocate",
        "metal::malloc",
        "insufficient memory",
    )
    return isinstance(error, MemoryError) or any(p in str(error).lower() for p in phrases)
