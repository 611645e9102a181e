"""The sidecar's own MCP tools."""

from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sidecar.core.client import Client
from sidecar.core.errors import UnavailableError

Json = dict[str, Any]


def build_server(client: Client) -> MCPServer:
    server = MCPServer("laya-sidecar")

    async def post(path: str, body: Json) -> Json:
        try:
            response = await client.post(path, body)
        except UnavailableError as error:
            raise ToolError(str(error)) from error
        reply: Json = response.json()
        return reply | {"id": response.headers["x-request-id"]}

    def chat(prompt: str, system: str = "", model: str = "auto") -> Json:
        messages = [{"role": "system", "content": system}] * bool(system)
        return {"model": model, "messages": [*messages, {"role": "user", "content": prompt}]}

    @server.tool()
    async def decide(state: str | Json | list[Any], questions: Json, model: str = "auto") -> Json:
        """Answer typed questions about a state, locally, with probabilities. `questions` maps an
        id to {type, instructions, criteria}: "noul" is yes/no, "choice" takes criteria of
        label -> description, and "score" a list of level descriptions, lowest first."""
        return await post("/v1/systemone", {"state": state, "questions": questions, "model": model})

    @server.tool()
    async def route(prompt: str) -> Json:
        """Say which chat model would answer this prompt, and why, without sending it."""
        return await post("/route", chat(prompt))

    @server.tool()
    async def delegate(prompt: str, system: str = "", model: str = "auto") -> Json:
        """Have the cheapest able model answer a self-contained prompt. With model "private" only
        a local model is used. Rate the answer with `feedback` and the returned id."""
        reply = await post("/v1/chat/completions", chat(prompt, system, model))
        answer = reply["choices"][0]["message"]["content"]
        return {"id": reply["id"], "model": reply.get("model"), "answer": answer}

    @server.tool()
    async def feedback(id: str, rating: Literal["good", "bad"]) -> Json:
        """Rate an answer from `delegate`."""
        return {"ok": (await post("/feedback", {"id": id, "rating": rating}))["ok"]}

    @server.tool()
    async def select_skills(request: str, skills: list[dict[str, str]]) -> Json:
        """Pick which of the skills, each {name, description}, a request needs."""
        return await post("/v1/skills/select", {"request": request, "skills": skills})

    return server
