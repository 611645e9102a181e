"""The text of a first config.yaml, and the lines that point each coding agent at the sidecar."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sidecar.core.local_models import LocalModel

AGENT_CONTEXT = 32_768  # a coding agent's first request alone has up to 13,000 tokens


@dataclass(frozen=True)
class Hosted:
    id: str
    prices: tuple[float, float]
    skill: float


@dataclass(frozen=True)
class Vendor:
    variable: str
    base_url: str
    unspoken: tuple[str, ...]  # protocols
    models: tuple[Hosted, ...]


# Prices and skills are those that system-one-router lists.
VENDORS = (
    Vendor(
        "OPENROUTER_API_KEY",
        "https://openrouter.ai/api/v1",
        (),
        (
            Hosted("deepseek/deepseek-v4.1-flash", (0.04, 0.64), 0.6),
            Hosted("anthropic/claude-sonnet-5", (2, 10), 0.82),
            Hosted("anthropic/claude-opus-5.5", (4, 20), 0.92),
        ),
    ),
    Vendor(
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com/v1",
        ("responses",),
        (Hosted("claude-sonnet-5", (2, 10), 0.82), Hosted("claude-opus-5-5", (4, 20), 0.92)),
    ),
    Vendor(
        "OPENAI_API_KEY",
        "https://api.openai.com/v1",
        ("anthropic",),
        (Hosted("gpt-5.6-luna", (0.2, 1.2), 0.68),),
    ),
)

OPENING = """\
# The router sends each chat to the cheapest model that is good enough, and private text only to a
# model with `local: true`. docs/router.md describes every key. Restart the sidecar after a change.

routing:
  min_skill: [0.40, 0.55, 0.72, 0.86] # the skill that a chat needs, from trivial to hard
  risk_bonus: [0, 0.04, 0.08] # added to that, from harmless to risky
  retries: 2 # other models to try if one fails
"""
MODELS = """
# Skills run from 0 to 1 and are guesses to start from. Prices are dollars per million tokens: check
# them against your provider's, and add `cache_read` and `cache_write` from there.
models:"""
NO_LOCAL_MODEL = """
  # Private chats are refused until there is a local model, such as:
  # - { id: "qwen3:8b", local: true, base_url: "http://127.0.0.1:11434/v1", context: 4096 }"""


def config_text(found: Sequence[tuple[str, LocalModel]], vendors: Sequence[Vendor]) -> str:
    """`found` has each server's URL. A key appears only as the name of its variable."""
    parts = [OPENING]
    if vendors:
        parts += [
            "upstream: # for a model that a client names, and that is not listed below",
            f"  base_url: {vendors[0].base_url}",
            f"  api_key_env: {vendors[0].variable} # under launchd, use api_key_file instead",
        ]
    parts.append(MODELS if found else MODELS + NO_LOCAL_MODEL)
    local = {model.id: _local(url, model) for url, model in found}
    hosted = [_hosted(vendor, model) for vendor in vendors for model in vendor.models]
    return "\n".join([*parts, *local.values(), *hosted])


def client_lines(url: str) -> str:
    opencode = {
        "model": "laya/auto",
        "provider": {
            "laya": {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": f"{url}/v1"},
                "models": {"auto": {}},
            }
        },
    }
    return f"""\
Claude Code:
  ANTHROPIC_BASE_URL={url} ANTHROPIC_AUTH_TOKEN=unused ANTHROPIC_MODEL=auto claude

Codex:
  codex -c model=auto -c model_provider=laya \\
    -c 'model_providers.laya={{name="laya",base_url="{url}/v1"}}'

opencode:
  OPENCODE_CONFIG_CONTENT='{json.dumps(opencode, separators=(",", ":"))}' opencode

aider:
  OPENAI_API_BASE={url}/v1 OPENAI_API_KEY=unused aider --model openai/auto"""


def _local(url: str, model: LocalModel) -> str:
    return f"""\
  - id: {json.dumps(model.id)}
    local: true
    base_url: {json.dumps(f"{url}/v1")}
    context: {model.context} # {model.source}
    tools: {json.dumps(model.tools)}
    vision: {json.dumps(model.vision)}
    anthropic: true # an older server may not speak Anthropic's protocol
    default_skill: 0.45
"""


def _hosted(vendor: Vendor, model: Hosted) -> str:
    speaks = {name: json.dumps(name not in vendor.unspoken) for name in ("anthropic", "responses")}
    return f"""\
  - id: {model.id}
    base_url: {vendor.base_url}
    api_key_env: {vendor.variable}
    anthropic: {speaks["anthropic"]}
    responses: {speaks["responses"]}
    price: {{ in: {model.prices[0]}, out: {model.prices[1]} }}
    tools: true
    vision: true
    default_skill: {model.skill}
"""
