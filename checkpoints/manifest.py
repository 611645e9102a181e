"""The published checkpoints (Convai Innovations, Apache-2.0), pinned by revision and SHA-256."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

WEIGHTS = "model.safetensors"
AGENT_CONFIG = "rl_agent_config.json"
ENCODER_CONFIG = "encoder/config.json"
TOKENIZER = "tokenizer/tokenizer.json"
TOKENIZER_CONFIG = "tokenizer/tokenizer_config.json"
# Small files first, so that a wrong repository fails before the long download.
FILES = (AGENT_CONFIG, ENCODER_CONFIG, TOKENIZER_CONFIG, TOKENIZER, WEIGHTS)

REPO = "convaiinnovations/laya"
REVISION = "55cf4c4ebb4ebe31b2550e8bdf3bd21b99753851"


@dataclass(frozen=True)
class Published:
    model: str  # the name in replies
    description: str
    prefix: str  # its folder in the repository
    sha256: Mapping[str, str]


PUBLISHED = {
    "english": Published(
        "convaiinnovations/laya",
        "Laya for English text",
        "",
        {
            WEIGHTS: "891102d372688fc2a094dac56a384bc537b87c63f21f9f3dac0be2b7cbc8d86c",
            TOKENIZER: "6c8aaa9a542084f2457eab775d4eeb51f92a70c0fd9de28d5edb0ddec3c08d30",
            AGENT_CONFIG: "ae287b56bbcf5f8c4f4541ae9dfd00c914c4c48b940b8398c3058af37ba92bbd",
            ENCODER_CONFIG: "bf3ab80598fdccf414855a2ce80f22859e4492d06ca8a62ddd1cfb63972f8979",
            TOKENIZER_CONFIG: "50044de60daaa73df97d262e15a40d4faf0160e7d742df64b377877a1320dd12",
        },
    ),
    "multilingual": Published(
        "convaiinnovations/laya-multilingual",
        "Laya for text in other languages",
        "multilingual/",
        {
            WEIGHTS: "9d628fd971b700382ac6f65920a86f149777b2e748e0c955fb3b19695aa8f204",
            TOKENIZER: "609d8f4c067cd3950f88594c5a802616cea245823836ef5848ee4fc40aab5b6f",
            AGENT_CONFIG: "25061739243b617ad88d1219ba6f8a9c86c5881ca28df024fa2d9b3b2fcc30c6",
            ENCODER_CONFIG: "83f6916d13ef0f556ac461f28308dc2bffa7ebeadee8ec9e2db5812020ea5bb4",
            TOKENIZER_CONFIG: "6c6b2d8e3c84ce0e671c129cd6b374b235d6f9863042a5836358d00a89bbb5a1",
        },
    ),
    "typed-decisions": Published(
        "convaiinnovations/laya-typed-decisions",
        "Laya fine-tuned on typed decisions, in English",
        "typed-decisions/",
        {
            WEIGHTS: "4fa56de72383a9d3efa9cfa78955733c81b9fc8067a587ca4beb82c78107a24e",
            TOKENIZER: "6c8aaa9a542084f2457eab775d4eeb51f92a70c0fd9de28d5edb0ddec3c08d30",
            AGENT_CONFIG: "ebf0cd524d92342a6be5e48e9fca3d7c2babfb5a56ccd79d2171ef5d8c7f7be8",
            ENCODER_CONFIG: "5268d24ad3b77c8151de5dcb0762ba4391619aad9ab0bda33e36fb083cfeae6d",
            TOKENIZER_CONFIG: "08d4cf3ac4dca381759441b85b91a6d40e688471dcd33d15d6649eb0a9a854d1",
        },
    ),
}


ENCODER_FILES = ("config.json", "tokenizer.json", WEIGHTS)


@dataclass(frozen=True)
class Pin:
    """An encoder, as a pack names it."""

    repo: str
    revision: str
    sha256: Mapping[str, str]  # of each of ENCODER_FILES


@dataclass(frozen=True)
class Variant:
    """An encoder as published, or with an adapter added to its weights."""

    pin: Pin
    name: str = "encoder"  # in the log and the metrics
    adapter: Path | None = None
    max_len: int = 256  # tokens in its longest row

    @property
    def key(self) -> str:
        return f"{self.pin.revision}+{self.name}"


# Both by IBM, Apache-2.0.
ENCODER = Pin(
    "ibm-granite/granite-embedding-97m-multilingual-r2",
    "d0638e6c9b1f30388df3fd3187951b547c422883",
    {
        "config.json": "de948b0bdc6f356afad7a84b276d8dd7e7fe10fb9add1bb5e610621c28e41ebc",
        "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
        WEIGHTS: "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
    },
)
# Four times the arithmetic, which skill selection can afford: it encodes one request a call.
ENGLISH_ENCODER = Pin(
    "ibm-granite/granite-embedding-english-r2",
    "47ea694b257b703fee9253d75c2b1f2985180498",
    {
        "config.json": "bc4ad4e8cd50c0069292863117823f665da70bbbdea40fd4ea77d80609ade241",
        "tokenizer.json": "6c8aaa9a542084f2457eab775d4eeb51f92a70c0fd9de28d5edb0ddec3c08d30",
        WEIGHTS: "23bd9625b32680f180703408ed9d8d7b3a9c1efe4c950111e3ae9d9695b21b29",
    },
)
ENCODERS = {"encoder": ENCODER, "English encoder": ENGLISH_ENCODER}
