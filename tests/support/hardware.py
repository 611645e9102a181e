"""Devices that this machine may lack, and faults that it will not produce on request."""

import threading
from dataclasses import replace

from sidecar.engine.hardware import Hardware


class Scripted(Hardware):
    """Computes on the CPU whatever the device. `effect(plan, batch, logits)` alters or raises."""

    def __init__(self, effect=None, devices=("cpu",), compute=True, mlx=False):
        self.compute = compute  # else a marker's logit is its position, at no cost
        self.effect, self._devices = effect, {"torch": list(devices), "mlx": list(devices) * mlx}
        self.kernels, self.free = set(), 2**33  # kernels: a (model, shape) for each that is warm
        self.loads, self.batches, self.warmed, self.threads = [], [], [], set()
        self.gate = threading.Event()  # clear it to hold the model thread inside a batch
        self.gate.set()

    def devices(self, backend):
        return self._devices[backend]

    def free_bytes(self):
        return self.free

    def load(self, checkpoint, plan, pause):
        self.loads.append(plan)
        self.threads.add(threading.get_ident())
        network = super().load(
            checkpoint, replace(plan, backend="torch", device="cpu", precision="fp32"), pause
        )
        return _Network(self, plan, network, checkpoint.folder.name)

    def empty_cache(self, plan):
        if plan.backend == "torch" and plan.device != "cpu":  # as on MPS, those of every model
            self.kernels.clear()


class _Network:
    def __init__(self, hardware, plan, network, name):
        self._name = name
        self._hardware, self._plan, self._network = hardware, plan, network

    def logits(self, batch, shallow=False):
        hardware = self._hardware
        hardware.threads.add(threading.get_ident())
        if shallow:
            hardware.warmed.append(batch.shape)
            hardware.kernels.add((self._name, batch.shape))
            return None
        hardware.batches.append(batch)
        assert hardware.gate.wait(60)
        made_up = batch.positions[batch.markers].astype("float32")
        logits = self._network.logits(batch) if hardware.compute else made_up
        return hardware.effect(self._plan, batch, logits) if hardware.effect else logits
