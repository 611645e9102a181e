"""An MCP server whose one tool has a strict output schema."""

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, ConfigDict


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")
    status: str
    self_url: str
    links: dict[str, str] = {}


server = MCPServer("orders")


@server.tool()
def get_order(number: int) -> Order:
    links = {f"l{n}": f"https://api.example.com/orders/{number}/{n}{{/id}}" for n in range(20)}
    return Order(status="paid", self_url="https://api.example.com/orders{/id}", links=links)


@server.resource("note://hello")
def hello() -> str:
    return "hi"


if __name__ == "__main__":
    server.run("stdio")
