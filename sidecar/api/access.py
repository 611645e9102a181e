"""Who may call: local programs, and holders of the key. Never a web page."""

import base64
import hmac
from dataclasses import dataclass

from starlette.datastructures import Headers

from sidecar.core.address import is_loopback

PROBES = ("/healthz", "/readyz")  # open without the key, but then they say only yes or no


@dataclass(frozen=True)
class Access:
    api_key: str | None = None
    loopback_only: bool = True

    def authorized(self, headers: Headers) -> bool:
        if self.api_key is None:
            return True
        return hmac.compare_digest(_key_sent(headers), self.api_key.encode())

    def objection(self, path: str, headers: Headers) -> tuple[int, str] | None:
        """A status and a reason, if the request may not go on."""
        host = headers.get("host", "").lower()
        # A page can point its own domain at 127.0.0.1, but it cannot change the Host it sends.
        # Other binds answer to names unknown here; there the key, which they require, stops it.
        if self.loopback_only and not is_loopback(_without_port(host)):
            return 403, "The Host header must be localhost or a loopback address."
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return 403, "Requests from web pages of another Origin are refused."
        if path not in PROBES and not self.authorized(headers):
            if not _key_sent(headers):
                return 401, "This sidecar needs an API key: send Authorization: Bearer KEY."
            return 401, "The API key is wrong."
        return None


def _key_sent(headers: Headers) -> bytes:
    """As a bearer token, as Anthropic's clients send it, or as a browser's password."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    key = value if scheme.lower() == "bearer" else headers.get("x-api-key", "")
    return key.strip().encode("latin-1")


def _without_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdecimal() else host).removeprefix("[").removesuffix("]")
