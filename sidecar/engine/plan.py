"""How one checkpoint is run: the options, with each `auto` resolved."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from padding.ladder import fine_buckets
from sidecar.settings import Settings

if TYPE_CHECKING:
    from checkpoints.checkpoint import Checkpoint
    from sidecar.engine.hardware import Hardware

# Tokens a batch. A CPU is saturated by fewer, and smaller batches keep the queue moving.
CPU_TOKEN_BUDGET = 1024
GPU_TOKEN_BUDGET = 2048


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
        return f"{self.backend} on {self.device}, {self.precision}, {padding}"


REFERENCE = Plan("torch", "cpu", "fp32", (), CPU_TOKEN_BUDGET)


def choose_plan(settings: Settings, checkpoint: "Checkpoint", hardware: "Hardware") -> Plan:
    return with_options(default_plan(*hardware.pick(settings.backend, settings.device)), settings)


def default_plan(backend: str, device: str) -> Plan:
    if device == "cpu":
        return Plan(backend, device, "fp32", (), CPU_TOKEN_BUDGET)
    return Plan(backend, device, "fp16", fine_buckets(GPU_TOKEN_BUDGET), GPU_TOKEN_BUDGET)


def with_options(plan: Plan, settings: Settings) -> Plan:
    """Whatever the user named wins over `plan`."""
    precision = plan.precision if settings.precision == "auto" else settings.precision
    buckets = plan.pad_buckets if settings.pad_buckets is None else settings.pad_buckets
    budget = max(settings.pad_buckets or [plan.token_budget])
    return Plan(plan.backend, plan.device, precision, buckets, budget, plan.threads)
