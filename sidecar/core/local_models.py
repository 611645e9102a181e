"""The chat models that Ollama and LM Studio offer, and the context that each will really get."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import httpx

USUAL_CONTEXT = 4096  # what either server gives a model unless told otherwise
UNTIL_LOADED = "the server's default; the real size shows once the model is loaded"
MOST_MODELS = 64


@dataclass(frozen=True)
class LocalModel:
    id: str
    context: int
    source: str  # of that figure
    tools: bool
    vision: bool


def ollama_models(url: str) -> list[LocalModel]:
    return _asking(url, _ollama)


def lm_studio_models(url: str) -> list[LocalModel]:
    return _asking(url, _lm_studio)


def _asking(url: str, read: Callable[[httpx.Client], Iterator[LocalModel]]) -> list[LocalModel]:
    """Empty if nothing answers there, or something else does."""
    try:
        with httpx.Client(base_url=url, timeout=5, trust_env=False) as client:
            return list(read(client))
    except (httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _ollama(client: httpx.Client) -> Iterator[LocalModel]:
    offered = client.get("/api/tags").json()["models"][:MOST_MODELS]
    loaded = {each["name"]: each for each in _object(client.get("/api/ps")).get("models") or ()}
    for entry in offered:
        name = str(entry["name"])
        shown = _object(client.post("/api/show", json={"model": name}))
        abilities = shown.get("capabilities") or ["completion"]
        hosted = name.endswith(("-cloud", ":cloud")) or (entry | shown).get("remote_host")
        if hosted or "completion" not in abilities:
            continue
        own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
        claims = {
            "as it is loaded now": loaded.get(name, {}).get("context_length"),
            "its num_ctx": own and own[1],
            "OLLAMA_CONTEXT_LENGTH": os.environ.get("OLLAMA_CONTEXT_LENGTH"),
            UNTIL_LOADED: USUAL_CONTEXT,
        }
        source, size = next((k, int(v)) for k, v in claims.items() if str(v).isdecimal() and int(v))
        facts = shown.get("model_info") or {}
        trained = [int(value) for key, value in facts.items() if key.endswith(".context_length")]
        context = min([size, *trained])
        yield LocalModel(name, context, source, "tools" in abilities, "vision" in abilities)


def _lm_studio(client: httpx.Client) -> Iterator[LocalModel]:
    for entry in client.get("/api/v0/models").json()["data"][:MOST_MODELS]:
        if entry.get("type") in ("llm", "vlm"):
            loaded = entry.get("loaded_context_length")
            usual = min(USUAL_CONTEXT, entry.get("max_context_length") or USUAL_CONTEXT)
            source = "as it is loaded now" if loaded else UNTIL_LOADED
            tools, vision = "tool_use" in (entry.get("capabilities") or ()), entry["type"] == "vlm"
            yield LocalModel(str(entry["id"]), int(loaded or usual), source, tools, vision)


def _object(response: httpx.Response) -> dict[str, Any]:
    """Older servers lack some routes."""
    return dict(response.json()) if response.is_success else {}
