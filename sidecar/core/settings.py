"""The options of every command that loads a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from checkpoints.manifest import PUBLISHED, Variant


@dataclass(frozen=True)
class Settings:
    # name -> folder or hub repository, or None for the published checkpoint
    checkpoints: Mapping[str, str | None] = field(default_factory=lambda: dict.fromkeys(PUBLISHED))
    device: str = "auto"
    backend: str = "auto"
    precision: str = "auto"
    pad_buckets: tuple[int, ...] | None = None  # None is auto; () is none
    cache: bool = True
    offline: bool = False
    packs: bool = True
    encoder_folder: Path | None = None
    preload: tuple[Variant, ...] = ()  # any other encoder is fetched and loaded when first needed
    needs_checkpoint: bool = True  # whether to refuse to start if nothing loads
    fetch_checkpoints: bool = True
    lazy: bool = False  # a checkpoint is fetched and opened only once a request needs it
    warm_up: bool = True  # off where one request is all there will be
    on_demand: bool = False
    idle_unload_s: float | None = None
    memory_budget_bytes: int | None = None
