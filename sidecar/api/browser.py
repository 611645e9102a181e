"""The routes for a person with a browser, and the figures behind the dashboard."""

import base64
import hashlib
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from sidecar.api.dialects import error_response
from sidecar.api.pages import page
from sidecar.api.pages.dashboard import dashboard
from sidecar.core.errors import UnavailableError
from sidecar.core.home import API_KEY_VARIABLE
from sidecar.router import stats
from sidecar.store.decisions import DecisionCounts
from sidecar.store.ledger import Ledger

NO_NETWORK = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
WHICH_KEY = f"the sidecar's own API key, from --api-key-file or {API_KEY_VARIABLE}"


class BrowserRoutes:
    def __init__(self, ledger: Ledger, counts: DecisionCounts, has_chat_models: bool) -> None:
        self._ledger, self._counts, self._has_chat_models = ledger, counts, has_chat_models

    def home(self, request: Request) -> Response:
        script = page.asset("home.js")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        content = page.page(
            "laya-sidecar", [page.asset("home.html"), f"<script>{script}</script>"], "/"
        )
        return _html(content, allowed=f"; script-src 'sha256-{digest}'; connect-src 'self'")

    def dashboard(self, request: Request) -> Response:
        try:
            return _html(dashboard(self._summary(), self._has_chat_models))
        except UnavailableError as error:
            return _html(page.page("laya-sidecar", [page.paragraph(str(error))], "/dashboard"), 503)

    def stats(self, request: Request) -> Response:
        try:
            return JSONResponse(self._summary())
        except UnavailableError as error:
            return error_response("openai", 503, str(error))

    def _summary(self) -> dict[str, Any]:
        return {"decisions": self._counts.summary(), **stats.summarize(self._ledger)}


def key_prompt() -> Response:
    """Some browsers show the realm, and all show the page if their prompt is dismissed."""
    words = (
        f"This page needs {WHICH_KEY}. It is not a provider's key. Reload, leave the user name "
        "empty, and give the key as the password."
    )
    response = _html(page.page("laya-sidecar", [page.paragraph(words, "panel")]), 401)
    response.headers["WWW-Authenticate"] = (
        f'Basic realm="laya-sidecar: the password is {WHICH_KEY}"'
    )
    return response


def _html(content: str, status: int = 200, allowed: str = "") -> Response:
    headers = {"Content-Security-Policy": NO_NETWORK + allowed, "Cache-Control": "no-store"}
    return HTMLResponse(content, status, headers)
