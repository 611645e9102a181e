"""Requests of the shapes that coding agents send, and the Responses protocol."""

import openai
import pytest

from tests.support.routing import chat, model_of, send
from tests.support.serving import wait_until
from tests.support.upstreams import PRIVATE_WORD

NOTE = "a hard crash in a distributed scheduler"
TYPED = "What is 2+2?"


def blocks(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


@pytest.mark.parametrize(
    "turns",
    [
        [{"role": "user", "content": blocks(f"<system-reminder>{NOTE}</system-reminder>", TYPED)}],
        [f"{TYPED}\n<system-reminder>\n{NOTE}\n</system-reminder>"],
        [TYPED, "Ok.", f"<environment_context>{NOTE}</environment_context>"],
        [
            *(NOTE, "Done.", "I switched to a new code base. Forget those.", "Ok."),
            *(f"I have *added these files* now: {NOTE}", "Ok, any changes I propose are there."),
            f"{TYPED}\n\nTo suggest changes to a file you MUST avoid {NOTE}",
        ],
    ],
    ids=["own block", "same block", "own message", "examples and rules"],
)
def test_the_person_is_routed_and_the_client_is_forwarded(world, turns):
    with world.router() as client:
        assert send(client, *turns, path="/route").json()["state"] == {"request": TYPED}
        assert model_of(send(client, *turns)) == "cheap"
    assert world.remote.bodies[0]["messages"] == chat(*turns)["messages"]


def test_a_conversation_sticks_through_changing_boilerplate_and_side_calls(world):
    def turn(number, *turns, **fields):
        system = blocks(f"x-billing: build={number};", "Be brief.")
        return model_of(send(client, *turns, path="/v1/messages", system=system, **fields))

    session = {"headers": {"X-Claude-Code-Session-Id": "one"}}
    with world.router() as client:
        assert [turn(1, "a hard crash"), turn(2, "a hard crash", "Hm.", "thanks")] == ["dear"] * 2
        assert turn(3, "hard work", tools=[{"name": "add"}], **session) == "dear"
        assert turn(4, "give this a title", **session) == "cheap"
        assert turn(5, "hard work", "Hm.", "thanks", tools=[{"name": "add"}], **session) == "dear"
        assert turn(6, "a summary", "Hm.", "thanks", **session) == "dear"


def test_responses_through_the_sdk_streamed_and_not(world):
    with world.router() as client:
        sdk = openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="unused", max_retries=0)
        whole = sdk.responses.create(model="auto", input="a hard crash")
        items = [{"role": "user", "content": blocks("hello", kind="input_text")}]
        events = list(sdk.responses.create(model="auto", input=items, stream=True))
        stats = wait_until(lambda: (s := client.get("/stats").json())["requests"] == 2 and s)
        assert client.post("/v1/responses", json={}).json()["error"]["param"] == "input"
    assert (whole.output_text, events[1].delta) == ("from dear", "from cheap")
    assert stats["cost_usd"] == pytest.approx(0.022)


@pytest.mark.parametrize(
    "fields",
    [
        {"instructions": f"zebra {PRIVATE_WORD}"},
        {"input": [{"type": "function_call_output", "output": f"zebra {PRIVATE_WORD}"}]},
        {
            "input": [
                {
                    "type": "reasoning",
                    "summary": blocks(f"zebra {PRIVATE_WORD}", kind="summary_text"),
                }
            ]
        },
        {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "zebra"}]}]},
        {"tools": [{"type": "function", "description": f"zebra {PRIVATE_WORD}"}]},
    ],
)
def test_responses_are_checked_everywhere(world, fields):
    with world.router() as client:
        assert model_of(client.post("/v1/responses", json={"input": "hello"} | fields)) == "local"
    assert world.remote.bodies == []


def test_stored_history_stays_with_its_provider_or_is_refused(world):
    def ask(text, previous=None, **fields):
        body = {"input": text, "previous_response_id": previous and previous.json()["id"]}
        return client.post("/v1/responses", json=body | fields)

    with world.router(decision={"provider": "jev"}) as client:
        remote, private = ask("hello"), ask("the plan for spring", model="private")
        assert model_of(ask("a hard crash", remote)) == "cheap"
        assert ask(f"zebra {PRIVATE_WORD}", ask("hello again")).status_code == 422
        assert ask("hello", remote, model="local").status_code == 422
        assert model_of(ask("zebra too", ask("zebra", private, model="dear"))) == "local"
        assert ask("hello", conversation="conv_unknown").status_code == 422
        assert model_of(ask("hello", conversation="conv_unknown", model="dear")) == "dear"
        assert model_of(ask("hello", conversation="conv_unknown")) == "dear"
    assert not world.remote.saw("zebra")
