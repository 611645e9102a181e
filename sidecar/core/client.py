"""A client of the sidecar on this machine, and of no other host: only the router sends text."""

import os
from typing import Any
from urllib.parse import urlsplit

import httpx

from sidecar.core.address import is_loopback
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.home import API_KEY_VARIABLE, clean_key


class NotRunningError(UnavailableError):
    pass


class RejectedError(UnavailableError):
    """The sidecar runs, and found fault with the request."""


class Client:
    def __init__(self, url: str) -> None:
        if not url.startswith(("http://", "https://")) or not is_loopback(
            urlsplit(url).hostname or ""
        ):
            raise SetupError(
                "--url must be the sidecar on this machine, such as http://127.0.0.1:8788."
            )
        key = os.environ.get(API_KEY_VARIABLE)
        headers = {"Authorization": f"Bearer {clean_key(key, API_KEY_VARIABLE)}"} if key else None
        self._http = httpx.AsyncClient(base_url=url, headers=headers, trust_env=False)

    async def is_running(self) -> bool:
        """Asked before any text is sent, since another program may hold the port."""
        try:
            response = await self._http.get("/healthz", timeout=5)
        except httpx.HTTPError:
            return False
        return response.is_success and "x-typesafe-request-id" in response.headers

    async def post(
        self,
        path: str,
        body: dict[str, Any],
        timeout: float = 600,
        headers: dict[str, str] | None = None,
    ) -> httpx.Response:
        try:
            response = await self._http.post(path, json=body, timeout=timeout, headers=headers)
        except httpx.ConnectError as error:
            where = self._http.base_url
            raise NotRunningError(
                f"No sidecar answers at {where}. Start `laya-sidecar serve`."
            ) from error
        except (httpx.HTTPError, ValueError) as error:
            raise UnavailableError(
                f"The sidecar could not be asked ({type(error).__name__})."
            ) from error
        if response.is_success:
            return response
        problem = f"The sidecar answered {response.status_code}: {response.text[:2000]}"
        if response.status_code == 401:
            problem += f" Set {API_KEY_VARIABLE}."
        if response.is_client_error:
            raise RejectedError(problem)
        retry_after = response.headers.get("retry-after", "")
        raise UnavailableError(problem, int(retry_after) if retry_after.isdecimal() else None)
