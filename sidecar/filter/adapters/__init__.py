"""The encoders that the filter reads with, and its own weights for them."""

from pathlib import Path

from checkpoints.manifest import ENCODER, ENGLISH_ENCODER, Variant

FOLDER = Path(__file__).parent
VARIANTS = {
    name: Variant(pin, f"{name}-matcher", FOLDER / f"{name}.safetensors")
    for name, pin in (("multilingual", ENCODER), ("english", ENGLISH_ENCODER))
}
