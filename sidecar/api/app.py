"""The table of routes."""

from typing import cast

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sidecar.api.access import Access
from sidecar.api.decisions import Decisions
from sidecar.api.dialects import DECISION_ROUTES, dialect_of, error_response
from sidecar.api.gate import Gate
from sidecar.api.status import Status
from sidecar.decisions.laya import LayaDecider
from sidecar.engine.engine import Engine


def create_app(engine: Engine, access: Access) -> Starlette:
    decisions, status = Decisions(LayaDecider(engine)), Status(engine)
    routes = [
        *(Route(path, decisions.answer, methods=["POST"]) for path in DECISION_ROUTES),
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
