"""`instant`: the small encoder, adapted to answer questions that it has never seen."""

from pathlib import Path

from checkpoints.manifest import ENCODER, Variant

VARIANT = Variant(ENCODER, "instant", Path(__file__).parent / "adapter.safetensors", max_len=512)
