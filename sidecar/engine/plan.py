"""How one checkpoint is run: the options, with each `auto` resolved."""

from dataclasses import dataclass, replace

from padding.ladder import fine_buckets
from sidecar.core.settings import Settings

# Tokens a batch. A CPU is saturated by fewer, and smaller batches keep the queue moving.
CPU_TOKEN_BUDGET = 1024
GPU_TOKEN_BUDGET = 2048
BYTES_PER_WEIGHT = {"fp32": 4, "fp16": 2, "bf16": 2, "int8": 1}
PRECISIONS = tuple(BYTES_PER_WEIGHT)


@dataclass(frozen=True)
class Plan:
    backend: str
    device: str
    precision: str
    pad_buckets: tuple[int, ...]  # () packs at exact lengths
    token_budget: int
    threads: int | None = None  # None leaves it to torch

    def __str__(self) -> str:
        padding = f"{len(self.pad_buckets)} buckets" if self.pad_buckets else "no buckets"
        threads = f", threads {self.threads}" if self.threads else ""
        batches = f"{padding}, batches of {self.token_budget}{threads}"
        return f"{self.backend} on {self.device}, {self.precision}, {batches}"


REFERENCE = Plan("torch", "cpu", "fp32", (), CPU_TOKEN_BUDGET)


def default_plan(backend: str, device: str) -> Plan:
    if device == "cpu":
        return Plan(backend, device, "fp32", (), CPU_TOKEN_BUDGET)
    # MLX's kernels take any length, so buckets would only add padding and a long warm-up.
    buckets = () if backend == "mlx" else fine_buckets(GPU_TOKEN_BUDGET)
    return Plan(backend, device, "fp16", buckets, GPU_TOKEN_BUDGET)


def encoder_plan(device: str, settings: Settings) -> Plan:
    """The small encoders run on torch, and never in int8: their heads were fitted to finer sums."""
    plan = with_options(default_plan("torch", device), settings)
    return replace(plan, precision="fp32") if plan.precision == "int8" else plan


def with_options(plan: Plan, settings: Settings) -> Plan:
    """Whatever the user named wins over `plan`."""
    precision = plan.precision if settings.precision == "auto" else settings.precision
    buckets = plan.pad_buckets if settings.pad_buckets is None else settings.pad_buckets
    budget = max(settings.pad_buckets or [plan.token_budget])
    return Plan(plan.backend, plan.device, precision, buckets, budget, plan.threads)
