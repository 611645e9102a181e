import anthropic
import httpx
import openai
import pytest

from sidecar.api.access import Access
from sidecar.core.gateway import QUESTIONS
from tests.support.routing import chat, model_of, send
from tests.support.serving import wait_until

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


def test_openai_sdk_with_tools_streams_and_unknown_fields(world, monkeypatch):
    monkeypatch.setenv("REMOTE_KEY", "theirs")
    tools = [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}]
    with world.router(upstream={"api_key_env": "REMOTE_KEY"}) as client:
        sdk = openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="ours", max_retries=0)
        whole = sdk.chat.completions.create(
            **chat("a hard crash"), tools=tools, extra_body={"novel": [1]}
        )
        chunks = list(sdk.chat.completions.create(**chat("hello"), tools=tools, stream=True))
        assert "private" in [model.id for model in sdk.models.list()]
        stats = wait_until(lambda: (s := client.get("/stats").json())["requests"] == 2 and s)
    assert (whole.model, whole.novel_field) == ("dear", 7)
    assert whole.choices[0].message.tool_calls[0].function.name == "add"
    assert chunks[2].choices[0].delta.tool_calls[0].function.arguments == '{"a": 1}'
    extras = {"model": "dear", "tools": tools, "novel": [1], "reasoning": {"effort": "high"}}
    assert world.remote.bodies[0] == chat("a hard crash") | extras
    assert world.remote.headers[0]["authorization"] == "Bearer theirs"
    assert "authorization" not in world.judge.headers[0]
    assert (stats["cost_usd"], stats["saved_usd"]) == pytest.approx((0.022, 0.018))


def test_anthropic_sdk(world):
    ask = chat(
        "hello", model="claude-x", max_tokens=9, tools=[{"name": "add", "input_schema": SCHEMA}]
    )
    models = world.config()["models"]
    models[0] |= {"anthropic": False}
    with world.router(
        anthropic={"auto_models": ["claude-*"]}, models=models, access=Access("ours")
    ) as client:
        sdk = anthropic.Anthropic(base_url=str(client.base_url), api_key="ours", max_retries=0)
        whole = sdk.messages.create(**ask)
        with sdk.messages.stream(**ask) as stream:
            streamed = stream.get_final_message()
        assert sdk.messages.count_tokens(**chat("x" * 400)).input_tokens == 101
        with pytest.raises(anthropic.UnprocessableEntityError, match="does not speak"):
            sdk.messages.create(**ask | {"model": "cheap"})
        assert client.get("/stats", auth=("", "ours")).json()["cost_usd"] == pytest.approx(0.04)
    assert whole.model == streamed.model == "dear"
    assert whole.content[1].input == streamed.content[1].input == {"a": 1}
    assert "x-api-key" not in world.remote.headers[0]
    assert len(world.remote.bodies) == 2


def test_a_stream_is_not_buffered_and_hanging_up_cancels_the_model(world):
    world.remote.faults["*"] = "pause"
    with world.router() as client:
        with client.stream(
            "POST", "/v1/chat/completions", json=chat("hello", stream=True)
        ) as reply:
            assert "from cheap" in next(reply.iter_lines())
        assert world.remote.hung_up.wait(10)
        world.remote.hung_up.clear()
        world.remote.faults["*"] = "hang"
        with pytest.raises(httpx.ReadTimeout):
            client.post("/v1/chat/completions", json=chat("hello"), timeout=0.5)
        assert world.remote.hung_up.wait(10)
        wait_until(lambda: client.get("/stats").json()["requests"] == 2)


@pytest.mark.parametrize("fault", [429, 503, "drop", "no first byte"])
def test_retries_before_the_first_byte(world, fault):
    world.remote.faults["cheap"] = fault
    with world.router() as client:
        response = send(client, "hello", stream=True)
    assert model_of(response) == "dear"
    assert response.headers["x-router-failed"].startswith("cheap: ")


def test_no_retry_after_the_first_byte_or_of_a_callers_mistake(world):
    with world.router() as client:
        world.remote.faults["*"] = "break"
        with pytest.raises(httpx.RemoteProtocolError):
            send(client, "hello", stream=True)
        world.remote.faults["*"] = 400
        assert send(client, "hello").json() == {"error": {"message": "scripted"}}
    assert world.remote.models == ["cheap", "cheap"]


def test_a_failed_remote_decider_means_the_fallback(world):
    world.remote.faults["jev"] = 500
    with world.router(decision={"provider": "jev"}) as client:
        assert model_of(send(client, "hello")) == "dear"


def test_a_conversation_sticks_until_its_pin_expires(world):
    with world.router() as client:
        assert model_of(send(client, "hello")) == "cheap"
        later = send(client, "hello", "hi", "a hard crash")
        assert (model_of(later), later.headers["x-router-reason"]) == (
            "cheap",
            "sticky conversation",
        )
    with world.router(routing={"sticky_ttl": "1ms"}) as client:
        assert model_of(send(client, "hello", "hi", "a hard crash")) == "dear"


def test_a_spent_budget_excludes_a_model(world):
    models = world.config()["models"]
    models[1] |= {"daily_budget_usd": 0.01}
    with world.router(models=models) as client:
        assert [model_of(send(client, "a hard crash")) for _ in range(2)] == ["dear", "cheap"]
        assert send(client, "hello", model="dear").status_code == 422


def test_check_and_escalate(world):
    with world.router(check={"enabled": True}) as client:
        response = send(client, "hello")
        assert (model_of(response), response.headers["x-router-escalated"]) == ("dear", "cheap")
        assert model_of(send(client, "hello", "hi", "more")) == "dear"
        assert model_of(send(client, "another", stream=True)) == "cheap"


def test_route_is_a_dry_run(world):
    with world.router() as client:
        response = send(client, "a medium crash", path="/route")
    reply = response.json()
    assert (reply["model"], reply["required_skill"], reply["state"]) == (
        "cheap",
        0.5,
        {"request": "a medium crash"},
    )
    assert [c["why"] for c in reply["candidates"]] == ["", "", "below the quality floor"]
    assert [response.headers[f"x-router-{name}"] for name in ("topic", "complexity", "risk")] == [
        "debugging",
        "1",
        "0",
    ]
    assert world.remote.bodies == []


def test_the_state_is_fitted_in_tokens_so_the_request_survives(world):
    decision = {"providers": {"laya": {"model": "multilingual"}}, "private": "ignore"}
    system = {"role": "system", "content": "9f3a " * 2000}
    with world.router(decision=decision) as client:
        state = send(client, "Заказ? " * 20 + "END", system, path="/route").json()["state"]
        long = send(client, "START " + "9f3a " * 2000 + "END", path="/route").json()["state"]

        for fitted in (state, long):
            body = {"model": "multilingual", "state": fitted, "questions": QUESTIONS}
            cuts = client.post("/decisions", json=body).json()["usage"]["truncation"].values()
            assert not any(cut["state_tokens_dropped"] for cut in cuts)
    assert state["request"] == "Заказ? " * 20 + "END"
    assert (long["request"][:5], long["request"][-3:]) == ("START", "END")


def test_without_chat_models_it_says_what_to_add(client):
    refused, dry = send(client, "hello"), send(client, "hello", path="/route").json()
    assert (refused.status_code, dry["model"]) == (422, None)
    assert "Add `models`" in refused.text
    assert "Add `models`" in dry["error"]
    assert dry["signals"]["primary"]


@pytest.mark.parametrize(
    ("body", "field"),
    [({}, "messages"), ({"messages": ["hi"]}, "messages.0"), (chat("hi", model=3), "model")],
)
def test_bad_requests_are_named(world, body, field):
    with world.router() as client:
        assert client.post("/v1/chat/completions", json=body).json()["error"]["param"] == field
        assert client.post("/v1/messages", json=body).json()["type"] == "error"
