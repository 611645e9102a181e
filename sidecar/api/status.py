"""The routes that describe the service."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import yaml
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from checkpoints import hub
from checkpoints.checkpoint import Checkpoint
from checkpoints.manifest import PUBLISHED
from checkpoints.sources import is_published
from sidecar.decide.packs.pack import Pack
from sidecar.decide.selection import ALIASES
from sidecar.engine.engine import Engine
from sidecar.engine.models import Model
from sidecar.engine.plan import Plan
from sidecar.engine.runner import ladder_for

AUTOMATIC = {
    "auto": "The best answerer at hand",
    "jev-latest": "The same as auto, under the name that Jev's clients send",
    "laya-auto": "The Laya checkpoint that suits the state's language",
}


def service_state(engine: Engine) -> tuple[str, str]:
    """As a word for programs, and as a sentence for people."""
    models = engine.models
    has_standby = engine.settings.packs and any(each.runner for each in models.encoders.values())
    if models.served and not models.pending:
        return "laya", "Laya is served."
    if not (engine.ready or models.served or has_standby):
        return "starting", "No model is loaded yet."
    if not models.pending:
        return "without_laya", "Laya is not served. Packs and instant answer in its place."
    meanwhile = " Packs and instant answer meanwhile." if has_standby else ""
    return "loading_laya", f"Laya is downloading or loading.{meanwhile}"


def _how(plan: Plan) -> dict[str, str]:
    return {"backend": plan.backend, "device": plan.device, "precision": plan.precision}


class Status:
    def __init__(
        self, engine: Engine, packs: Mapping[str, Pack], chat_models: list[str], needs_key: bool
    ) -> None:
        self._needs_key = needs_key
        self._engine, self._packs, self._chat_models = engine, packs, chat_models
        self._version = version("laya-sidecar")
        self._started = datetime.now(UTC)

    async def health(self, request: Request) -> Response:
        engine = self._engine
        alive = not engine.stopped.done()
        body: dict[str, Any] = {"ok": alive}
        if request.state.authorized:
            details = {name: self._describe(model) for name, model in engine.models.served.items()}
            encoders = engine.models.encoders.values()
            first = next(iter(details.values()), None) or next((vars(e.plan) for e in encoders), {})
            state, status = service_state(engine)
            body |= {
                "ready": engine.ready,
                "state": state,
                "status": status,
                "pending": engine.models.pending,
                "version": self._version,
                "loaded": [name for name, detail in details.items() if detail["loaded"]],
                **{
                    key: first.get(key) for key in ("backend", "device", "precision", "pad_buckets")
                },
                "offline": engine.settings.offline,
                "checkpoints": details,
                "packs": list(self._packs),
                "encoder_loaded": any(encoder.runner for encoder in encoders),
                "encoder": next((_how(each.plan) for each in encoders if each.runner), None),
                "downloads": hub.downloads(),
                "needs_key": self._needs_key,
                "failed": engine.models.failed,
            }
        return JSONResponse(body, 200 if alive else 503)

    async def ready(self, request: Request) -> Response:
        if self._engine.ready:
            return JSONResponse({"ready": True})
        return JSONResponse({"ready": False}, 503, {"Retry-After": "2"})

    async def models(self, request: Request) -> Response:
        served = self._engine.models.served
        names = AUTOMATIC | {ALIASES[name][0]: PUBLISHED[name].description for name in served}
        if self._engine.settings.packs:
            names["instant"] = "The small built-in answerer for any question"
        names |= {
            pack.model: f"Learned: {', '.join(pack.questions)}" for pack in self._packs.values()
        }
        # Both formats require a date. A checkpoint carries none, so this is when serving began.
        day, created = self._started.date().isoformat(), int(self._started.timestamp())
        return JSONResponse(
            {
                "models": [
                    {"name": name, "description": description, "release_date": day}
                    for name, description in names.items()
                ],
                "object": "list",
                "data": [
                    {"id": name, "object": "model", "created": created, "owned_by": "laya-sidecar"}
                    for name in self._chat_models or names  # chat clients offer all of these
                ],
            }
        )

    async def metrics(self, request: Request) -> Response:
        text = generate_latest(self._engine.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    def openapi(self, request: Request) -> Response:
        return JSONResponse(yaml.safe_load((files("sidecar.api") / "openapi.yaml").read_bytes()))

    def _describe(self, model: Model[Checkpoint]) -> dict[str, Any]:
        plan, source = model.plan, self._engine.settings.checkpoints[model.name]
        ladder = ladder_for(model.checkpoint, plan)
        return {
            "source": "published" if is_published(source) else source,
            "loaded": model.runner is not None,
            **_how(plan),
            "pad_buckets": ladder.buckets if ladder else (),
            "token_budget": plan.token_budget,
            "warning": model.warning,
        }
