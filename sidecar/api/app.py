"""The table of routes."""

import logging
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
from sidecar.api.browser import BrowserRoutes
from sidecar.api.chat import ChatRoutes
from sidecar.api.dialects import DECISION_ROUTES, dialect_of, error_response
from sidecar.api.gate import Gate
from sidecar.api.handling import Admitted
from sidecar.api.status import Status
from sidecar.core.config import Config
from sidecar.core.errors import UnavailableError
from sidecar.decide.best import BestDecider
from sidecar.decide.escalation import with_escalation
from sidecar.decide.providers import Providers
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import Engine
from sidecar.filter.operations import Filter
from sidecar.store.database import Database
from sidecar.store.decisions import DecisionCounts
from sidecar.store.ledger import Ledger
from sidecar.store.marks import Marks

log = logging.getLogger(__name__)

CHAT_ROUTES = ("/v1/chat/completions", "/v1/messages", "/v1/responses")


def create_app(engine: Engine, access: Access, config: Config) -> Starlette:
    decider = BestDecider(engine)
    database, offline = Database(), engine.settings.offline
    config, marks = config.when(offline), Marks(database)
    try:
        marks.digest("")  # opens the database and its key
    except UnavailableError as error:
        log.error("Chats are refused, and decisions go on. %s", error)
    providers = Providers(config, decider, marks, offline, decider.detector)
    ledger, counts = Ledger(database), DecisionCounts(database)
    engine.stopped.add_done_callback(lambda _: counts.flush())
    chats = ChatRoutes(build_router(config, providers, ledger, offline))
    chat_models = [model.id for model in config.models]
    if chat_models or config.upstream.base_url:
        chat_models = ["auto", "private", *chat_models]
    status = Status(engine, decider.packs, chat_models, needs_key=access.api_key is not None)
    browser = BrowserRoutes(ledger, counts, has_chat_models=bool(chat_models))
    filters = Filter(EngineEmbedder(engine), decider, engine.settings.cache)
    escalating = with_escalation(decider, config.decision, providers)
    posts = dict.fromkeys(
        DECISION_ROUTES, Admitted(partial(decisions.answer, escalating, counts))
    ) | {
        "/route": Admitted(chats.route),
        **dict.fromkeys(CHAT_ROUTES, Admitted(chats.forward)),
        "/v1/messages/count_tokens": Admitted(chats.count_tokens),
        "/feedback": Admitted(chats.feedback),
        "/v1/filter": Admitted(partial(filter.run, filters.filter)),
        "/v1/filter/restore": Admitted(partial(filter.run, lambda body, _: filters.restore(body))),
        "/v1/skills/select": Admitted(
            partial(filter.run, lambda body, _: filters.select_skills(body))
        ),
    }
    routes = [
        *(Route(path, handler, methods=["POST"]) for path, handler in posts.items()),
        Route("/", browser.home),
        Route("/stats", browser.stats),
        Route("/dashboard", browser.dashboard),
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
