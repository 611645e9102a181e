"""Checks of this machine, each with its remedy. Nothing is downloaded."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from checkpoints.checkpoint import Checkpoint
from checkpoints.errors import CheckpointError
from checkpoints.manifest import ENCODERS
from checkpoints.sources import describe_verification, locate, locate_encoder
from sidecar.core.address import base_url, listen
from sidecar.core.config_file import load_config
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.home import home
from sidecar.core.local_models import lm_studio_models, ollama_models
from sidecar.core.settings import Settings
from sidecar.engine import parity
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import REFERENCE, Plan
from sidecar.engine.runner import Runner
from sidecar.engine.tuning import choose_plan
from sidecar.launchagent.agent import probe
from sidecar.store.database import WAY_OUT, Database
from sidecar.store.marks import Marks


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    text: str  # with the remedy, if not ok


def check_models(settings: Settings, hardware: Hardware) -> Iterator[Finding]:
    try:
        backend, device = hardware.pick(settings)
    except SetupError as error:
        yield Finding("device", False, str(error))
        return
    yield Finding("device", True, f"{device} through {backend}")
    for name, source in settings.checkpoints.items():
        try:
            checkpoint = Checkpoint.open(locate(name, source, offline=True))
        except CheckpointError as error:
            yield Finding(name, False, str(error))
            continue
        yield Finding(name, True, describe_verification(name, checkpoint.folder))
        plan = choose_plan(settings, checkpoint, hardware)
        yield _check_precision(f"{name} precision", checkpoint, plan, hardware)


def check_encoders(settings: Settings) -> Iterator[Finding]:
    # With checkpoints named, one is fetched on first use, so its absence is no fault yet.
    harmless = not (settings.preload or settings.offline or settings.encoder_folder)
    for name, pin in ENCODERS.items():
        try:
            locate_encoder(pin, settings.encoder_folder, offline=True)
        except CheckpointError as error:
            yield Finding(name, harmless or not settings.packs, str(error))
        else:
            yield Finding(name, True, "SHA-256 equal to the pinned one's")


def check_port(host: str, port: int) -> Finding:
    try:
        listen(host, port).close()
    except SetupError as error:
        if "ready" in (probe(base_url(host, port), "/readyz") or {}):
            return Finding("port", True, f"{port} is held by a running sidecar")
        return Finding("port", False, str(error))
    return Finding("port", True, f"{port} is free")


def check_config(path: Path | None) -> Finding:
    try:
        models = load_config(path).models
    except SetupError as error:
        return Finding("config", False, str(error))
    return Finding(
        "config", True, f"{len(models)} chat models, {sum(m.local for m in models)} local"
    )


def check_contexts(path: Path | None) -> Iterator[Finding]:
    """Ollama drops a long prompt's older messages in silence, so `context` must be true."""
    try:
        models = [model for model in load_config(path).when(offline=True).models if model.local]
    except SetupError:  # which check_config reports
        return
    for url in dict.fromkeys(model.base_url or "" for model in models):
        root = url.removesuffix("/v1")
        found = {each.id: each for each in ollama_models(root) or lm_studio_models(root)}
        for model in (model for model in models if model.base_url == url):
            if real := found.get(model.id) or found.get(f"{model.id}:latest"):
                text = f"its server gives it {real.context:,} tokens ({real.source})"
                if not (kept := 0 < model.context <= real.context):
                    text += f". Set context: {real.context}, or raise it there"
                yield Finding(model.id, kept, text)


def check_database() -> Finding:
    database = Database()
    try:
        if database.path.exists() or database.path.with_name("router.key").exists():
            Marks(database).digest("")
            if database.read("PRAGMA quick_check(1)") != [("ok",)]:
                return Finding("database", False, f"{database.path} is damaged. {WAY_OUT}")
    except (UnavailableError, SetupError) as error:
        return Finding("database", False, str(error))
    return Finding("database", True, str(database.path))


def check_home() -> Finding:
    folder = home()
    others = stat.S_IRWXG | stat.S_IRWXO
    if folder.exists() and folder.stat().st_mode & others:
        exposed = [path for path in folder.rglob("*") if path.lstat().st_mode & others]
        if exposed:
            return Finding(
                "data", False, f"others can open {exposed[0]}. Run: chmod 700 '{folder}'"
            )
    return Finding("data", True, str(folder))


def _check_precision(
    subject: str, checkpoint: Checkpoint, plan: Plan, hardware: Hardware
) -> Finding:
    rows = parity.probe_rows(checkpoint)
    remedy = "Use --precision fp32" if plan.precision != "fp32" else "Use --device cpu"
    try:
        reference = Runner(checkpoint, REFERENCE, hardware).run(rows)
        logits = (
            reference
            if plan == REFERENCE
            else Runner(checkpoint, plan, hardware).run_unguarded(rows)
        )
    except (RuntimeError, MemoryError) as error:
        return Finding(subject, False, f"{plan} failed ({error}). {remedy}.")
    finally:
        hardware.release(plan)
    if parity.measure_gap(checkpoint, rows, reference, reference).problem:
        return Finding(subject, False, "its results are not numbers. Get the weights again.")
    gap = parity.measure_gap(checkpoint, rows, logits, reference)
    if gap.problem:
        return Finding(subject, False, f"{plan} {gap.problem}. {remedy}.")
    return Finding(subject, True, f"{plan}: {gap}")
