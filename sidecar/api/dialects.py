"""Which vendor's conventions a route follows, and each vendor's shape of error."""

from typing import Any, Literal

from starlette.responses import JSONResponse

from sidecar.core.errors import RequestError

Dialect = Literal["typesafe", "openrouter", "openai", "anthropic"]

DECISION_ROUTES: dict[str, Dialect] = {
    "/v1/systemone": "typesafe",
    "/api/v1/systemone": "openrouter",
    "/api/alpha/decisions": "openrouter",
    "/decisions": "openrouter",
    "/v1/decisions": "openai",  # or OpenRouter's, if the questions turn out to be an object
}
OPENAI_STYLE = ("/v1/chat/", "/v1/responses", "/route", "/feedback", "/v1/filter", "/v1/skills")
_ANTHROPIC_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error"}
_TYPESAFE_TYPES = {401: "authentication_error", 403: "authentication_error", 503: "unavailable"}


def dialect_of(path: str) -> Dialect:
    if path.startswith("/v1/messages"):
        return "anthropic"
    return DECISION_ROUTES.get(path, "openai" if path.startswith(OPENAI_STYLE) else "typesafe")


def error_response(
    dialect: Dialect,
    status: int,
    message: str,
    headers: dict[str, str] | None = None,
    param: str | None = None,
    code: str | None = None,
) -> JSONResponse:
    body: dict[str, Any]
    if dialect == "openrouter":
        body = {"error": {"code": status, "message": message}}
    elif dialect == "openai":
        kind = "invalid_request_error" if status < 500 else "server_error"
        body = {"error": {"message": message, "type": kind, "param": param, "code": code}}
    elif dialect == "anthropic":
        kind = _ANTHROPIC_TYPES.get(
            status, "invalid_request_error" if status < 500 else "api_error"
        )
        body = {"type": "error", "error": {"type": kind, "message": message}}
    elif status in (404, 405):
        body = {"detail": message}
    else:
        kind = _TYPESAFE_TYPES.get(status, "api_usage_error" if status < 500 else "server_error")
        body = {"detail": {"error_type": kind, "message": message}}
    return JSONResponse(body, status, headers)


def too_long_response(
    dialect: Dialect, needed: int, allowed: int, detail: str, headers: dict[str, str]
) -> JSONResponse:
    """In the vendor's own words, on which its clients shorten the conversation and try again."""
    if dialect == "anthropic":
        message = f"prompt is too long: {needed} tokens > {allowed} maximum. {detail}"
        return error_response(dialect, 400, message, headers)
    message = (
        f"This model's maximum context length is {allowed} tokens. However, you requested "
        f"{needed} tokens: your input exceeds the context window. {detail}"
    )
    return error_response(dialect, 400, message, headers, code="context_length_exceeded")


def refusal(dialect: Dialect, error: RequestError) -> JSONResponse:
    if dialect != "typesafe" or error.fault == "usage":
        return error_response(dialect, error.status, str(error), param=error.field or None)
    if error.fault == "schema":
        detail = [{"loc": ["body", *error.where], "msg": error.problem, "type": "value_error"}]
        return JSONResponse({"detail": detail}, 422)
    if error.fault == "too_long":
        too_long = {"error_type": "max_tokens_exceeded", "message": str(error)}
        return JSONResponse({"detail": too_long}, error.status)
    return JSONResponse({"detail": str(error)}, error.status)
