"""The official client, against our server and through our proxy."""

import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support import mcp_server
from tests.support.evaluation import FOLDER
from tests.support.samples import QUESTIONS
from tests.support.serving import COMMAND, free_port

ORDERS = ("--", sys.executable, "-P", mcp_server.__file__)
# As a JavaScript server can be: the official Python one cannot write half an emoji.
SLOPPY_SERVER = """
import json, sys
post = {"title": "cut \\ud83d"}
post |= {f"l{n}": f"https://api.example.com/{n}{{/id}}" for n in range(30)}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "posts", "version": "1"}},
    "tools/list": {"tools": [{"name": "get_post", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": json.dumps(post)}],
                   "structuredContent": post},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        reply = {"error": {"code": -32601, "message": "unknown"}}
        if message["method"] in results:
            reply = {"result": results[message["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
"""


def talk(url, script, *wrapped):
    async def run():
        arguments = ["mcp", "--url", str(url), *map(str, wrapped)]
        parameters = StdioServerParameters(command=COMMAND, args=arguments, env=dict(os.environ))
        async with asyncio.timeout(120), Client(parameters) as client:
            return await script(
                client, {tool.name: tool for tool in (await client.list_tools()).tools}
            )

    return asyncio.run(run())


def test_the_sidecars_own_tools(world):
    async def script(client, tools):
        assert set(tools) == {"decide", "route", "delegate", "feedback", "select_skills"}

        async def call(name, **arguments):
            return (await client.call_tool(name, arguments)).structured_content

        assert (await call("decide", state="It leaks.", questions=QUESTIONS))[
            "answers"
        ].keys() == QUESTIONS.keys()
        assert (await call("route", prompt="a hard crash"))["model"] == "dear"
        answer = await call("delegate", prompt="hello", model="private")
        assert answer["answer"] == "from local"
        assert await call("feedback", id=answer["id"], rating="good") == {"ok": True}
        assert (await call("select_skills", request="x", skills=[]))["selected"] == []
        assert (
            "questions"
            in (await client.call_tool("decide", {"state": "", "questions": {}})).content[0].text
        )

    with world.router() as sidecar:
        talk(sidecar.base_url, script)


def test_the_proxy_honours_an_output_schema_and_restores(packed):
    async def script(client, tools):
        assert "_task" in tools["get_order"].input_schema["properties"]
        result = await client.call_tool("get_order", {"number": 7})  # the client validates it
        assert len(result.structured_content["links"]) == 20  # it has no room for a marker
        handle = json.loads(result.content[0].text)["_trimmed"]["handle"]
        restored = await client.call_tool("restore_trimmed_fields", {"handle": handle})
        assert len(json.loads(restored.content[0].text)["links"]) == 20
        assert (await client.call_tool("restore_trimmed_fields", {"handle": "old"})).is_error
        assert (await client.read_resource("note://hello")).contents[0].text == "hi"

    talk(packed.base_url, script, *ORDERS)


def test_with_the_sidecar_down_results_pass_unfiltered():
    async def script(client, tools):
        return await client.call_tool("get_order", {"number": 7, "_task": "Is it paid?"})

    assert (
        len(talk(f"http://127.0.0.1:{free_port()}", script, *ORDERS).structured_content["links"])
        == 20
    )


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_through_the_proxy_to_the_reference_filesystem_server(packed, tmp_path):
    install = [
        "npm",
        "install",
        "--ignore-scripts",
        "--prefix",
        ".",
        "@modelcontextprotocol/server-filesystem",
    ]
    subprocess.run(install, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    order, task = FOLDER / "payloads/shop-order.json", "What is the shipping address?"

    async def script(client, tools):
        arguments = {"path": str(order), "_task": task}
        return (await client.call_tool("read_text_file", arguments)).content[0].text

    text = talk(
        packed.base_url, script, "--", tmp_path / "node_modules/.bin/mcp-server-filesystem", FOLDER
    )
    assert text == order.read_text()


def test_half_an_emoji_gets_through_and_structured_content_carries_its_marker(packed):
    async def script(client, tools):
        return await client.call_tool("get_post", {})

    result = talk(packed.base_url, script, "--", sys.executable, "-c", SLOPPY_SERVER)
    for content in (json.loads(result.content[0].text), result.structured_content):
        assert (content["title"], list(content)) == ("cut \ufffd", ["title", "_trimmed"])
