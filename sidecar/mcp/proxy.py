"""Stands between an MCP client and any stdio server, and touches only tool lists and results.

It relays lines, so that whatever it does not change arrives byte for byte.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any

from sidecar.core.client import Client
from sidecar.core.errors import UnavailableError
from sidecar.core.home import API_KEY_VARIABLE
from sidecar.filter.files import may_return_a_file
from sidecar.mcp.results import RESTORE_TOOL, filter_result
from sidecar.wire.parsing import mend_surrogates

log = logging.getLogger(__name__)

Json = dict[str, Any]

LONGEST_MESSAGE = 256 << 20
EXIT_WAIT_S = 2
TASK_ARGUMENT = "_task"
TASK_SCHEMA = {
    "type": "string",
    "description": "Optional: the user's request. Fields that it does not need are left out.",
}
RESTORE = {
    "name": RESTORE_TOOL,
    "description": "Get back fields that were left out of a result marked `_trimmed`.",
    "inputSchema": {
        "type": "object",
        "required": ["handle"],
        "properties": {
            "handle": {"type": "string"},
            "paths": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Dotted, * for any index. Default: all.",
            },
        },
    },
    "annotations": {"readOnlyHint": True},
}


class Proxy:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._tools: dict[str, Json] = {}  # as the server declared them
        self._asked: dict[str | int, tuple[str, Json]] = {}  # request id -> method, context
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, command: Sequence[str]) -> int:
        """Returns when either side has gone: 0 if it was the client."""
        environment = {k: v for k, v in os.environ.items() if k != API_KEY_VARIABLE}
        pipe = asyncio.subprocess.PIPE
        server = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=environment, limit=LONGEST_MESSAGE
        )
        assert server.stdin and server.stdout
        upward = asyncio.create_task(self._from_client(server.stdin))
        downward = asyncio.create_task(self._from_server(server.stdout))
        await asyncio.wait((upward, downward), return_when=asyncio.FIRST_COMPLETED)
        client_left = upward.done()
        await asyncio.wait([downward], timeout=EXIT_WAIT_S)
        await asyncio.gather(*self._tasks)
        if server.returncode is None:
            server.terminate()
        return 0 if client_left else 1

    async def _from_client(self, to_server: asyncio.StreamWriter) -> None:
        while line := await _on_a_daemon_thread(sys.stdin.buffer.readline):
            message = _message(line)
            params = given if isinstance(given := message.get("params"), dict) else {}
            if (
                "id" in message
                and message.get("method") == "tools/call"
                and self._is_restore(params)
            ):
                self._answer_later(message, self._restore(params.get("arguments") or {}))
                continue
            if "id" in message and self._note(message["id"], message.get("method"), params):
                line = json.dumps(message).encode() + b"\n"
            to_server.write(line)
            await to_server.drain()
        to_server.close()

    async def _from_server(self, from_server: asyncio.StreamReader) -> None:
        while line := mend_surrogates(await from_server.readline()):
            message = _message(line)
            asked = None if "method" in message else self._asked.pop(message.get("id", ""), None)
            if asked and isinstance(message.get("result"), dict):
                self._answer_later(message, self._rewrite(*asked, message["result"]), line)
            else:
                _to_client(line)

    def _answer_later(
        self, message: Json, making: Coroutine[Any, Any, Json], line: bytes = b""
    ) -> None:
        async def answer() -> None:
            try:
                result = await making
            except Exception:  # a result that is not what it claims to be
                log.exception("Passing a result on unfiltered")
                result = message.get("result") or {}
            changed = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            is_same = line and result == message["result"]
            _to_client(line if is_same else json.dumps(changed).encode() + b"\n")

        task = asyncio.create_task(answer())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _is_restore(self, params: Json) -> bool:
        return params.get("name") == RESTORE_TOOL and RESTORE_TOOL not in self._tools

    def _note(self, request_id: str | int, method: object, params: Json) -> bool:
        """Whether it took our argument out of a call, which the server never declared."""
        if method == "tools/list":
            self._asked[request_id] = "tools/list", {}
        if method != "tools/call":
            return False
        name, given = str(params.get("name")), params.get("arguments")
        arguments = given if isinstance(given, dict) else {}
        declared = (self._tools.get(name, {}).get("inputSchema") or {}).get("properties") or {}
        is_ours = TASK_ARGUMENT in arguments and TASK_ARGUMENT not in declared
        task = arguments.pop(TASK_ARGUMENT) if is_ours else None
        context = {"tool": name, "request": task}
        if not isinstance(task, str) or not task.strip():
            context |= {"request": json.dumps(arguments)[:2000], "scorer": "rules"}
        # A server with a tool of our name would leave the agent no way to restore.
        if not may_return_a_file(name, arguments) and RESTORE_TOOL not in self._tools:
            self._asked[request_id] = "tools/call", context
        return is_ours

    async def _rewrite(self, method: str, context: Json, result: Json) -> Json:
        if method == "tools/list":
            return self._listed(result)
        # Unless the tool was listed, its output schema is unknown, and so cannot be honoured.
        if (tool := self._tools.get(context["tool"])) is None:
            return result
        others = [
            {"name": name, "inputSchema": each.get("inputSchema")}
            for name, each in self._tools.items()
        ]
        return await filter_result(
            self._client, result, context | {"tools": others}, tool.get("outputSchema")
        )

    def _listed(self, result: Json) -> Json:
        tools = []
        for tool in result.get("tools") or ():
            self._tools[tool["name"]] = tool
            schema = tool.get("inputSchema") or {"type": "object"}
            properties = {TASK_ARGUMENT: TASK_SCHEMA} | (schema.get("properties") or {})
            tools.append(tool | {"inputSchema": schema | {"properties": properties}})
        last_page = not result.get("nextCursor") and RESTORE_TOOL not in self._tools
        return result | {"tools": tools + [RESTORE] * last_page}

    async def _restore(self, arguments: Json) -> Json:
        try:
            response = await self._client.post("/v1/filter/restore", arguments)
            # Cut out as text, so that no number passes through a float.
            text, failed = response.text.removeprefix('{"payload":')[:-1], False
            text = json.loads(text) if text.startswith('"') else text
        except UnavailableError as error:
            text, failed = str(error), True
        return {
            "content": [{"type": "text", "text": text}],
            "isError": failed,
            "resultType": "complete",
        }


def _message(line: bytes) -> Json:
    """Empty for a line that is no single JSON-RPC message, which is then relayed as it is."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) and isinstance(message.get("id"), str | int) else {}


def _to_client(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


async def _on_a_daemon_thread(read: Callable[[], bytes]) -> bytes:
    """Reading standard input cannot be interrupted, and a pool's thread would be waited for."""
    done: Future[bytes] = Future()
    done.set_running_or_notify_cancel()
    threading.Thread(target=lambda: done.set_result(read()), daemon=True).start()
    return await asyncio.wrap_future(done)
