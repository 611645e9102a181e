"""What providers really send: errors inside a 200, cache counts, and refusals."""

import json
import signal

import pytest
import yaml

from sidecar.core import limits
from tests.support.routing import chat, model_of, send
from tests.support.serving import serving, sidecar, wait_until

OPENAI, ANTHROPIC, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
ROLE = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
WORD = {"choices": [{"delta": {"content": "Hi"}}]}
BROKEN = {"error": {"code": 502}}


def logged(client, count=1):
    return wait_until(lambda: (stats := client.get("/stats").json())["requests"] == count and stats)


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        (OPENAI, [": OPENROUTER PROCESSING\n\n", ROLE, BROKEN]),
        (OPENAI, [ROLE]),
        (
            ANTHROPIC,
            [{"type": "message_start"}, {"type": "error", "error": {"type": "overloaded_error"}}],
        ),
        (RESPONSES, [{"type": "response.created"}, {"type": "response.failed", "response": {}}]),
        *((OPENAI, fault) for fault in (BROKEN, 402, 404, 408)),
    ],
)
def test_a_models_own_failure_goes_to_the_next_and_costs_nothing(world, path, fault):
    world.remote.faults["cheap"] = fault
    body = {"input": "hello"} if path == RESPONSES else chat("hello")
    with world.router() as client:
        reply = client.post(path, json=body | {"stream": isinstance(fault, list)})
        assert (model_of(reply), "error" in reply.text) == ("dear", False)
        assert logged(client)["cost_usd"] == pytest.approx(0.02)


def test_no_second_answer_after_content_a_callers_mistake_or_a_name(world):
    with world.router() as client:
        for fault in ([WORD, BROKEN], [{"error": {"code": 400}}]):
            world.remote.faults["cheap"] = fault
            assert "error" in send(client, "hello", stream=True).text
        for status, model in ((404, "cheap"), (401, "auto")):
            world.remote.faults["cheap"] = status
            assert send(client, "hello", model=model).status_code == status
        stats = logged(client, 4)
    assert (set(world.remote.models), stats["failed"], stats["served"]) == ({"cheap"}, 4, 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 9000}}, 0.0019),
        ({"input_tokens": 10_000, "input_tokens_details": {"cached_tokens": 9000}}, 0.0019),
        ({"input_tokens": 1000, "cache_read_input_tokens": 9000}, 0.0019),
        ({"input_tokens": 0, "cache_creation_input_tokens": 100_000}, 0.125),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2.5}}, 2.5),
    ],
)
def test_each_token_has_its_own_price(world, usage, dollars, stream):
    models = world.config()["models"]
    models[0]["price"] = {"in": 1, "out": 0, "cache_read": 0.1, "cache_write": 1.25}
    world.remote.faults["cheap"] = [WORD, {"usage": usage}] if stream else {"usage": usage}
    with world.router(models=models) as client:
        send(client, "hello", stream=stream)
        assert logged(client)["cost_usd"] == pytest.approx(dollars)


def test_usage_is_asked_for_and_shown_only_to_a_client_that_asked(world):
    with world.router() as client:
        plain = send(client, "hello", stream=True).text
        asked = send(client, "hello", stream=True, stream_options={"include_usage": True}).text
        assert logged(client, 2)["cost_usd"] == pytest.approx(0.004)
    assert world.remote.bodies[0]["stream_options"] == {"include_usage": True}
    assert ("usage" in plain, "usage" in asked, plain.endswith("[DONE]\n\n")) == (False, True, True)


def test_a_variant_shares_its_models_budget_and_an_unpriced_model_saves_nothing(world):
    models = world.config()["models"]
    models[1] |= {"daily_budget_usd": 0.01}
    with world.router(models=models) as client:
        assert model_of(send(client, "hello", model="dear:nitro")) == "dear:nitro"
        assert {send(client, "hi", model=m).status_code for m in ("dear", "dear:floor")} == {422}
        send(client, "hello", model="unlisted")
        stats = logged(client, 4)
    assert (stats["saved_usd"], stats["cost_unknown"], stats["recent"][0]["cost_usd"]) == (
        0,
        1,
        None,
    )


def test_the_context_must_hold_the_answer_and_too_long_is_said_in_the_protocols_words(world):
    models, prompt = world.config()["models"], "word " * 4800
    models[0] |= {"context": 8192}
    models[2] |= {"context": 8192}
    with world.router(models=models) as client:
        assert [model_of(send(client, prompt, max_tokens=n)) for n in (2000, 4000)] == [
            "cheap",
            "dear",
        ]
        for model in ("local", "private"):
            theirs = send(client, prompt, max_tokens=4000, model=model, path=ANTHROPIC)
            assert (theirs.status_code, "prompt is too long" in theirs.text) == (400, True)
        assert (
            send(client, prompt * 2, model="private").json()["error"]["code"]
            == "context_length_exceeded"
        )
        greedy = send(client, "hello there, world", max_tokens=32_000, model="private")
    assert "leaves 8187 tokens" in greedy.headers["x-router-reason"]
    assert world.local.bodies[0]["max_tokens"] == 8187


def test_unsigned_thinking_is_not_sent_to_a_remote_model(world):
    signed, unsigned = ({"type": "thinking", "thinking": "hm", "signature": s} for s in ("abc", ""))
    tool_use = {"type": "tool_use", "id": "1", "name": "add", "input": {}}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}
    options = {"path": ANTHROPIC, "thinking": {"type": "adaptive"}}
    with world.router() as client:
        send(
            client,
            "hello",
            {"role": "assistant", "content": [unsigned, tool_use]},
            result,
            **options,
        )
        send(
            client, "hello", {"role": "assistant", "content": [signed, unsigned]}, "more", **options
        )
    in_a_tool_loop, later = world.remote.bodies
    assert (in_a_tool_loop["messages"][1]["content"], "thinking" in in_a_tool_loop) == (
        [tool_use],
        False,
    )
    assert (later["messages"][1]["content"], "thinking" in later) == ([signed], True)


def test_half_an_emoji_is_mended(world):
    text = json.dumps(chat("cut \ud83d, whole \U0001f600, spelled \\ud83d"))
    with world.router() as client:
        assert model_of(client.post(OPENAI, content=text)) == "cheap"
    assert (
        world.remote.bodies[0]["messages"][0]["content"] == "cut \ufffd, whole 😀, spelled \\ud83d"
    )


def test_an_open_stream_counts_against_the_limit(world, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_REQUESTS", 1)
    world.remote.faults["*"] = "pause"
    with world.router() as client, client.stream("POST", OPENAI, json=chat("hello", stream=True)):
        assert send(client, "hello", path=ANTHROPIC).status_code == 503


def test_sigterm_does_not_wait_for_a_stream_for_ever(world, folders, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(world.config()))
    world.remote.faults["*"] = "pause"
    with (
        sidecar(folders["english"], "--config", tmp_path / "config.yaml") as (process, client),
        client.stream("POST", OPENAI, json=chat("hello", stream=True)),
    ):
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert world.remote.hung_up.wait(5)  # and not by the model's giving up


def test_only_chat_models_are_offered_to_chat_clients(world):
    with serving(world.folders, config=world.config()) as client:
        listed = client.get("/v1/models").json()
    assert [each["id"] for each in listed["data"]] == ["auto", "private", "cheap", "dear", "local"]
    assert "laya-multilingual" in [each["name"] for each in listed["models"]]
