"""Stands between an MCP client and any stdio server, and touches only tool lists and results."""

import json
import os
from collections.abc import Sequence
from typing import Any

import anyio
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCRequest, JSONRPCResponse

from sidecar.core.client import Client
from sidecar.core.errors import UnavailableError
from sidecar.core.home import API_KEY_VARIABLE
from sidecar.mcp.results import RESTORE_TOOL, filter_result

Json = dict[str, Any]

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
        self._asked: dict[str | int, tuple[str, Json]] = {}  # request id -> method, parameters

    async def run(self, command: Sequence[str]) -> None:
        environment = {
            name: value for name, value in os.environ.items() if name != API_KEY_VARIABLE
        }
        wrapped = StdioServerParameters(command=command[0], args=list(command[1:]), env=environment)
        async with (
            stdio_client(wrapped) as (from_server, to_server),
            stdio_server() as (from_client, to_client),
            anyio.create_task_group() as tasks,
        ):

            async def reply(request_id: str | int, make: Any, *arguments: Any) -> None:
                result = await make(*arguments)
                await to_client.send(
                    SessionMessage(JSONRPCResponse(jsonrpc="2.0", id=request_id, result=result))
                )

            async def upward() -> None:
                async for item in from_client:
                    if isinstance(item, Exception):
                        continue
                    if isinstance(message := item.message, JSONRPCRequest):
                        params = message.params or {}
                        if message.method == "tools/call" and self._is_restore(params):
                            tasks.start_soon(
                                reply, message.id, self._restore, params.get("arguments") or {}
                            )
                            continue
                        self._note(message.id, message.method, params)
                    await to_server.send(SessionMessage(item.message))
                tasks.cancel_scope.cancel()

            tasks.start_soon(upward)
            async for item in from_server:
                if isinstance(item, Exception):
                    continue
                message = item.message
                is_answer = isinstance(message, JSONRPCResponse | JSONRPCError)
                asked = self._asked.pop(getattr(message, "id", ""), None) if is_answer else None
                if asked and isinstance(message, JSONRPCResponse):
                    tasks.start_soon(reply, message.id, self._rewrite, *asked, message.result)
                else:
                    await to_client.send(SessionMessage(message))
            # Reading standard input cannot be interrupted, so leaving the block would wait on it.
            await anyio.sleep(0.5)
            os._exit(1)

    def _is_restore(self, params: Json) -> bool:
        return params.get("name") == RESTORE_TOOL and RESTORE_TOOL not in self._tools

    def _note(self, request_id: str | int, method: str, params: Json) -> None:
        """Also takes our argument out of a call, since the server never declared it."""
        if method == "tools/list":
            self._asked[request_id] = method, {}
        elif method == "tools/call":
            name, arguments = str(params.get("name")), params.get("arguments")
            declared = self._tools.get(name, {}).get("inputSchema", {}).get("properties") or {}
            ours = isinstance(arguments, dict) and TASK_ARGUMENT not in declared
            task = params["arguments"].pop(TASK_ARGUMENT, None) if ours else None
            context = {"tool": name, "request": task}
            if not isinstance(task, str) or not task.strip():
                context |= {"request": json.dumps(arguments)[:2000], "scorer": "rules"}
            self._asked[request_id] = method, context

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
