"""The built-in detector of personal text: a cheap screen, then the small encoder, adapted."""

from pathlib import Path

from checkpoints.manifest import ENCODER, Variant

VARIANT = Variant(ENCODER, "privacy", Path(__file__).parent / "adapter.safetensors", max_len=384)
