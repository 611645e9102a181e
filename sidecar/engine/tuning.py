"""The plans that `tune` or a race found best, by machine, libraries, checkpoint and device."""

import json
import logging
import os
import platform
import subprocess
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from checkpoints.checkpoint import Checkpoint
from sidecar.core.errors import SetupError
from sidecar.core.home import home, write_private
from sidecar.core.settings import Settings
from sidecar.core.stored import read_entries
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import PRECISIONS, Plan, default_plan, with_options

log = logging.getLogger(__name__)

FORMAT = 1


def choose_plan(settings: Settings, checkpoint: Checkpoint, hardware: Hardware) -> Plan:
    """Named options first, then what was tuned, then the device's defaults."""
    backend, device = hardware.pick(settings)
    try:
        tuned = stored_plan(checkpoint, device)
    except SetupError as error:
        log.warning("%s Using the defaults meanwhile.", error)
        tuned = None
    if tuned and settings.backend in ("auto", tuned.backend):
        return with_options(tuned, settings)
    return with_options(default_plan(backend, device), settings)


def stored_plan(checkpoint: Checkpoint, device: str) -> Plan | None:
    plans = read_plans()
    return plans.get(_key(checkpoint, device)) if plans else None


def store_plan(checkpoint: Checkpoint, plan: Plan) -> None:
    _write(read_plans() | {_key(checkpoint, plan.device): plan})


def forget_plan(checkpoint: Checkpoint, device: str) -> None:
    plans = read_plans()
    plans.pop(_key(checkpoint, device), None)
    _write(plans)


def _write(plans: dict[str, Plan]) -> None:
    content = {"version": FORMAT, "plans": {key: asdict(plan) for key, plan in plans.items()}}
    write_private(tuning_file(), json.dumps(content, indent=1).encode())


def tuning_file() -> Path:
    return home() / "tuning.json"


def read_plans() -> dict[str, Plan]:
    return read_entries(tuning_file(), FORMAT, "plans", _plan, "run `laya-sidecar tune`")


@cache
def machine() -> str:
    if platform.system() == "Darwin":
        query = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        chip = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    else:
        chip = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    memory = psutil.virtual_memory().total / 2**30
    chip = chip.strip(": \t\n") or platform.machine()
    return f"{chip}, {os.cpu_count()} cores, {memory:.0f} GiB"


def libraries() -> str:
    found = []
    for name in ("torch", "mlx"):
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue
    # macOS ships the GPU's compiler and kernels.
    return ", ".join(found + [f"macOS {release}" for release in platform.mac_ver()[:1] if release])


def _key(checkpoint: Checkpoint, device: str) -> str:
    if device == "cuda":
        import torch

        device = f"cuda {torch.cuda.get_device_name()}" if torch.cuda.is_available() else device
    return " | ".join((machine(), libraries(), checkpoint.fingerprint(), device))


def _plan(fields: dict[str, Any]) -> Plan:
    plan = replace(Plan(**fields), pad_buckets=tuple(fields["pad_buckets"]))
    sizes = (*plan.pad_buckets, plan.token_budget, plan.threads or 1)
    known = plan.backend in ("torch", "mlx") and plan.precision in PRECISIONS
    if not known or not all(type(size) is int and size > 0 for size in sizes):
        raise ValueError("not a plan")
    if plan.pad_buckets and plan.token_budget > max(plan.pad_buckets):
        raise ValueError("a batch would fit no bucket")
    return plan
