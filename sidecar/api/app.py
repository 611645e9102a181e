"""The table of routes."""

from functools import partial
from typing import cast

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sidecar.api import decisions, filter
from sidecar.api.access import Access
from sidecar.api.assembly import build_router
from sidecar.api.chat import ChatRoutes
from sidecar.api.dialects import DECISION_ROUTES, dialect_of, error_response
from sidecar.api.gate import Gate
from sidecar.api.handling import admitted
from sidecar.api.status import Status
from sidecar.core.config import Config
from sidecar.decide.best import BestDecider
from sidecar.decide.escalation import with_escalation
from sidecar.decide.providers import Providers
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import Engine
from sidecar.filter.operations import Filter
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from sidecar.store.marks import Marks


def create_app(engine: Engine, access: Access, config: Config) -> Starlette:
    decider = BestDecider(engine)
    database, offline = Database(), engine.settings.offline
    providers = Providers(config, decider, Marks(database), offline)
    chats = ChatRoutes(build_router(config, providers, Ledger(database), offline))
    chat_models = ["private", *(model.id for model in config.models)] if config.models else []
    status = Status(engine, decider.packs, chat_models)
    filters = Filter(EngineEmbedder(engine), decider, engine.settings.cache)
    escalating = with_escalation(decider, config.decision, providers)
    posts = dict.fromkeys(DECISION_ROUTES, admitted(partial(decisions.answer, escalating))) | {
        "/route": admitted(chats.route),
        "/v1/chat/completions": admitted(chats.forward),
        "/v1/messages": admitted(chats.forward),
        "/v1/messages/count_tokens": admitted(chats.count_tokens),
        "/feedback": admitted(chats.feedback),
        "/v1/filter": admitted(partial(filter.run, filters.filter)),
        "/v1/filter/restore": admitted(partial(filter.run, filters.restore)),
        "/v1/skills/select": admitted(partial(filter.run, filters.select_skills)),
    }
    routes = [
        *(Route(path, handler, methods=["POST"]) for path, handler in posts.items()),
        Route("/stats", chats.stats),
        Route("/dashboard", chats.dashboard),
        Route("/v1/models", status.models),
        Route("/healthz", status.health),
        Route("/readyz", status.ready),
        Route("/metrics", status.metrics),
        Route("/openapi.json", status.openapi),
    ]
    gate = Middleware(Gate, access, engine.metrics, {route.path for route in routes})
    return Starlette(
        routes=routes, middleware=[gate], exception_handlers={HTTPException: _no_route}
    )


async def _no_route(request: Request, raised: Exception) -> Response:
    error = cast(HTTPException, raised)
    message = f"{error.detail}. Decisions are a POST to /v1/systemone."
    dialect = dialect_of(request.scope["path"])
    return error_response(dialect, error.status_code, message, dict(error.headers or {}))
