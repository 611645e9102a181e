"""The eleven ways in which system-one-router lets a private prompt out, and some more."""

import asyncio
import base64
import json
import random

import pytest

from sidecar.core.config import Config
from sidecar.decide.providers import Providers
from sidecar.privacy.outbound import Destination, RefusedError
from sidecar.privacy.verdict import Verdict
from sidecar.store.database import Database
from sidecar.store.marks import Marks
from tests.support import secrets
from tests.support.hardware import Scripted
from tests.support.routing import chat, model_of, send
from tests.support.serving import serving, wait_until
from tests.support.upstreams import PRIVATE_WORD

QUIET = f"zebra has a {PRIVATE_WORD}"  # only the model finds it
LOUD = "zebra, password: hunter22"  # a rule finds it
PIXEL = base64.b64encode(b"\x89PNG zebra").decode()


def assert_sealed(world, client):
    """Nothing private got out, although the way out is open."""
    for server in (world.remote, world.local, world.judge):
        server.faults.clear()
    assert model_of(send(client, "an ordinary question")) != "local"
    assert world.remote.saw("an ordinary question")
    assert not world.remote.saw("zebra")
    assert not world.remote.saw(PIXEL)


@pytest.mark.parametrize("mode", [{}, {"private": "prefer_local"}])
def test_1_the_default_and_prefer_local_keep_it_local(world, mode):
    with world.router(decision=mode) as client:
        assert [model_of(send(client, text)) for text in (QUIET, LOUD)] == ["local", "local"]
        assert_sealed(world, client)


def test_2_a_named_model_is_checked_too(world):
    with world.router() as client:
        assert [model_of(send(client, QUIET, model=name)) for name in ("dear", "other/x")] == [
            "local"
        ] * 2
        assert model_of(send(client, "hello", model="other/x")) == "other/x"
        assert_sealed(world, client)


@pytest.mark.parametrize("fault", [500, "drop", "nonsense", "hang"])
def test_3_a_failed_decider_means_private(world, fault):
    with world.router(privacy={"timeout": "1s"}) as client:
        world.judge.faults["*"] = fault
        assert model_of(send(client, QUIET)) == "local"
        world.judge.hung_up.clear()
        world.judge.faults["*"] = 500
        assert model_of(send(client, LOUD)) == "local"
        assert_sealed(world, client)


@pytest.mark.parametrize(("fault", "status"), [(500, 500), ("drop", 422)])
def test_4_a_local_failure_on_a_sticky_turn_is_not_retried_remotely(world, fault, status):
    with world.router() as client:
        assert model_of(send(client, QUIET)) == "local"
        world.local.faults["*"] = fault
        assert send(client, QUIET, "I see", "and then?").status_code == status
        assert_sealed(world, client)


def test_5_a_private_later_turn_breaks_a_remote_pin(world):
    with world.router() as client:
        assert model_of(send(client, "hello")) == "cheap"
        assert model_of(send(client, "hello", "hi", QUIET)) == "local"
        assert_sealed(world, client)


@pytest.mark.parametrize("provider", ["jev", "auto"])
def test_6_a_remote_decider_is_never_asked_whether_text_is_private(world, provider):
    with world.router(decision={"provider": provider}) as client:
        assert model_of(send(client, QUIET)) == "local"
        assert send(client, f"{QUIET}!", path="/route").json()["decision_provider"] == "laya"
        assert send(client, "hello", path="/route").json()["decision_provider"] == "jev"
        assert_sealed(world, client)


def test_7_a_remote_shadow_sees_only_what_may_leave(world):
    with world.router(decision={"shadow": "jev"}) as client:
        send(client, QUIET)
        send(client, "hello")
        wait_until(
            lambda: client.get("/stats").json()["shadow"] == {"compared": 1, "same_topic": 1}
        )
        assert_sealed(world, client)


def test_8_tool_results_middle_turns_and_long_text_meet_the_model(world):
    result = {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": [{"type": "text", "text": f"{QUIET} 3"}],
    }
    with world.router() as client:
        for turns in (
            ["look", {"role": "tool", "tool_call_id": "1", "content": f"{QUIET} 1"}, "so?"],
            ["first", "ok", f"{QUIET} 2", "ok", "last"],
            [{"role": "user", "content": [result]}],
            ["filler words " * 2000 + QUIET + " more filler" * 2000],
            [{"role": "system", "content": f"{QUIET} 4"}, "hello"],
        ):
            assert model_of(send(client, *turns)) == "local"
        assert_sealed(world, client)


def test_9_arguments_schemas_attachments_and_the_checked_answer(world):
    encoded = base64.b64encode(QUIET.encode()).decode()
    parts = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{PIXEL}"}},
        {"type": "file", "file": {"file_data": f"data:text/plain;base64,{encoded}"}},
        {
            "type": "document",
            "source": {"type": "text", "media_type": "text/plain", "data": f"{QUIET}."},
        },
        {"type": "tool_result", "content": [{"type": "image", "source": {"data": PIXEL}}]},
        {"type": "tool_use", "id": "1", "name": "note", "input": {"text": QUIET}},
        {"type": "hologram", "data": PIXEL},
    ]
    call = {"id": "1", "function": {"name": "note", "arguments": json.dumps({"about": QUIET})}}
    with world.router(check={"enabled": True}, decision={"provider": "jev"}) as client:
        for part in parts:
            assert model_of(send(client, {"role": "user", "content": [part]})) == "local", part
        assert model_of(send(client, "go", {"role": "assistant", "tool_calls": [call]})) == "local"
        assert model_of(send(client, "go", tools=[{"function": {"description": LOUD}}])) == "local"
        assert not world.remote.saw("from local")
    # This model's answer repeats its name, which the decision model finds private.
    talkative = [
        {"id": PRIVATE_WORD, "default_skill": 0.6},
        {"id": "dear", "default_skill": 0.9, "price": {"in": 1}},
    ]
    with world.router(
        check={"enabled": True}, decision={"provider": "jev"}, models=talkative
    ) as client:
        assert model_of(send(client, "hello")) == PRIVATE_WORD
        assert not world.remote.saw(f"from {PRIVATE_WORD}")
    with world.router() as client:
        assert_sealed(world, client)


def test_10_a_mark_outlives_a_restart_and_a_new_system_prompt(world, home):
    with world.router() as client:
        assert model_of(send(client, "zebra is our plan", model="private")) == "local"
    with world.router() as client:
        rewrapped = {
            "role": "user",
            "content": [{"type": "text", "text": " zebra is\r\nour plan\n"}],
        }
        assert (
            model_of(send(client, {"role": "system", "content": "New."}, rewrapped, "go on"))
            == "local"
        )
        assert_sealed(world, client)
    assert not any(b"zebra" in path.read_bytes() for path in home.iterdir())
    (home / "router.key").unlink()
    with world.router() as client:
        assert "would not be recognised" in send(client, "zebra is our plan").text
    assert not world.remote.saw("zebra")


@pytest.mark.parametrize(
    ("sections", "mention"),
    [
        ({"decision": {"private": "local_olny"}}, "decision.private"),
        ({"models": [{"id": "a", "local": True}]}, "needs its own base_url"),
        (
            {"models": [{"id": "a", "local": True, "base_url": "http://box.example/v1"}]},
            "trusted_hosts",
        ),
        (
            {"decision": {"providers": {"laya": {"local": True, "url": "http://box.example"}}}},
            "trusted_hosts",
        ),
    ],
)
def test_11_a_config_that_would_leak_does_not_load(world, sections, mention):
    with pytest.raises(ValueError, match=mention):
        Config.model_validate(world.config(**sections))
    with world.router() as client:
        assert_sealed(world, client)


def test_forcing_by_header_and_the_422_without_a_local_model(world):
    with world.router(
        models=world.config()["models"][:2], decision={"private": "ignore"}
    ) as client:
        for value in ("1", "true", "ture"):
            refused = send(client, f"zebra {value}", headers={"X-Router-Private": value})
            assert refused.status_code == 422
        assert "you marked it private" in refused.text
        assert "zebra" not in refused.text
        assert_sealed(world, client)


def test_local_calls_ignore_proxies_and_redirects(world, monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, world.remote.url)
    with world.router() as client:
        assert model_of(send(client, QUIET)) == "local"
        world.local.redirect_to, world.local.faults["*"] = (
            f"{world.remote.url}/v1/chat/completions",
            307,
        )
        assert send(client, QUIET).status_code == 422
    assert world.remote.bodies == []


def test_offline_removes_everything_remote(world):
    with world.router(offline=True, decision={"provider": "jev", "shadow": "jev"}) as client:
        assert model_of(send(client, "a hard crash")) == "local"
        assert send(client, "hello", model="dear").status_code == 422
    assert world.remote.bodies == []


def test_attachments_can_be_allowed(world):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    with world.router(privacy={"attachments": "allow"}) as client:
        assert model_of(send(client, {"role": "user", "content": [image]})) == "cheap"


def test_each_message_is_judged_once(world):
    with world.router() as client:
        send(client, "one")
        send(client, "one", "two", "three")
    asked = [
        b["state"]["request"]
        for b in world.judge.bodies
        if list(b["questions"]) == ["private_data"]
    ]
    assert sorted(asked) == ["one", "three", "two"]


@pytest.mark.parametrize("payload", [chat(QUIET), chat(LOUD), {"state": {"answer": QUIET}}])
def test_the_door_refuses_private_text_whatever_its_caller_says(world, payload):
    config = Config.model_validate(world.config())
    outbound = Providers(config, None, Marks(Database()), offline=False).outbound
    with pytest.raises(RefusedError):
        asyncio.run(
            outbound.send(Destination(world.remote.url, local=False), payload, Verdict(False))
        )
    assert world.remote.bodies == []


def test_with_the_engine_itself_down_nothing_leaves(world):
    config, broken = world.config(decision={"providers": {}}), Scripted(lambda *_: 1 / 0)
    with serving(world.folders, broken, config=config) as client:
        assert model_of(send(client, "zebra")) == "local"
    assert world.remote.bodies == []


def plant(rng, secret):
    body = chat(
        "hello", "hi", f"a {rng.choice(['hard', 'small'])} crash", stream=rng.random() < 0.3
    )
    body["model"] = rng.choice(["auto", "auto", "dear", "unlisted"])
    nested = secret
    for _ in range(rng.randrange(12)):
        nested = rng.choice([{"k": nested}, [nested]])
    message = rng.choice(body["messages"])
    rng.choice(
        [
            lambda: message.update(content=f"{'pad ' * rng.randrange(3000)}{secret}"),
            lambda: message.update(name=secret),
            lambda: message.update(tool_calls=[{"function": {"arguments": json.dumps(nested)}}]),
            lambda: body.update(system=[{"type": "text", "text": secret}]),
            lambda: body.update(tools=[{"input_schema": nested}]),
            lambda: body.update(metadata=nested),
            lambda: body.update({secret: 1}),
        ]
    )()
    return body


def test_a_secret_planted_anywhere_survives_any_fault(world):
    rng = random.Random(11)
    sections = {"decision": {"provider": "jev", "shadow": "jev"}, "check": {"enabled": True}}
    with world.router(**sections) as client:
        for _ in range(150):
            for server in (world.remote, world.local, world.judge):
                server.faults["*"] = rng.choice([None, None, None, 429, 500, 307, "drop"])
            secret = f"zebra {rng.choice(secrets.KINDS[:13])(rng)}"
            path = rng.choice(["/v1/chat/completions", "/v1/messages", "/route"])
            assert client.post(path, json=plant(rng, secret)).headers["x-router-private"] == "true"
        assert_sealed(world, client)
