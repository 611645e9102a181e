"""Marks bind a conversation, say where they came from, and can be withdrawn."""

import pytest

from sidecar.core.config import Config
from tests.support.routing import model_of, send
from tests.support.serving import cli
from tests.support.upstreams import PRIVATE_WORD

SESSION = {"X-Claude-Code-Session-Id": "one"}
PLAN = "zebra is the name of our next product"


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


def test_a_shared_short_turn_or_note_binds_nobody_else(world):
    note = "<system-reminder>The user works on a laptop.</system-reminder>"
    with world.router() as client:
        send(client, user(note, PLAN), "Ok.", "continue", model="private")
        assert model_of(send(client, user(note, "write a poem"), "Ok.", "continue")) == "cheap"
        assert model_of(send(client, "continue")) == "cheap"
        assert model_of(send(client, "unrelated", "Ok.", PLAN)) == "local"


def test_a_forced_chat_stays_private_however_short(world):
    with world.router() as client:
        send(client, "hi", model="private")
        assert model_of(send(client, "hi", "Hello.", "and now zebra")) == "local"
        assert model_of(send(client, "tell a joke", "No.", "hi")) == "cheap"
        send(client, "yes", model="private", headers=SESSION)
        assert model_of(send(client, "a summary of the zebra talk", headers=SESSION)) == "local"
        assert model_of(send(client, "yes", headers={"X-Claude-Code-Session-Id": "two"})) == "cheap"
    assert not world.remote.saw("zebra")


def test_an_alarm_on_a_system_prompt_is_located_and_not_for_ever(world):
    turns = ({"role": "system", "content": f"Never give a {PRIVATE_WORD}."}, user("hello"))
    with world.router() as client:
        flagged = send(client, *turns, headers=SESSION)
        assert flagged.headers["x-router-private-where"] == "messages.0 (system)"
        assert model_of(send(client, "hello")) == "cheap"
    with world.router(decision={"private": "ignore"}) as client:
        assert model_of(send(client, *turns, headers=SESSION)) == "cheap"


def test_the_header_the_dry_run_and_the_log_say_where_and_why_without_the_text(world):
    turns = ("look", {"role": "tool", "content": "zebra password: hunter22"})
    with world.router() as client:
        dry, sent = send(client, *turns, path="/route"), send(client, *turns)
        odd = send(client, "hello", path="/route", **{"zebra password: hunter22": 1})
    assert (dry.json()["private_reason"], dry.json()["private_where"]) == (
        "it holds a password or token",
        "messages.1 (tool)",
    )
    assert "messages.1 (tool); at first, it holds a password" in sent.headers["x-router-reason"]
    assert odd.json()["private_where"] == "another field"
    log = cli("export").stdout
    assert "messages.1 (tool)" in log
    assert "zebra" not in log + dry.text + odd.text + str(sent.headers) + cli("forget").stdout


def test_forget_one_or_all_while_the_service_runs(world):
    with world.router() as client:
        name = send(client, PLAN, model="private").headers["x-router-conversation"]
        send(client, "another plan, for the spring of next year", model="private")
        assert name in cli("forget").stdout
        assert cli("forget", "nothing").returncode == 2
        assert cli("forget", name).returncode == 0
        assert model_of(send(client, PLAN, "Ok.", "more")) == "cheap"
        assert model_of(send(client, "another plan, for the spring of next year")) == "local"
        assert cli("forget", "--all").returncode == 0
        assert model_of(send(client, "another plan, for the spring of next year")) == "cheap"


@pytest.mark.parametrize(
    ("text", "after"), [(f"a fault {PRIVATE_WORD} tool", "cheap"), ("password: hunter22", "local")]
)
def test_harmless_overrules_the_model_and_never_a_rule(world, text, after):
    turns = ("look", {"role": "tool", "content": text})
    with world.router() as client:
        name = send(client, *turns).headers["x-router-conversation"]
        assert cli("forget", name).returncode == 0
        assert model_of(send(client, *turns)) == "local"
        assert cli("forget", name, "--harmless").returncode == 0
        assert model_of(send(client, *turns)) == after


@pytest.mark.parametrize(
    "message",
    [
        lambda text: {
            "role": "assistant",
            "reasoning_details": [{"type": "reasoning.text", "text": text}],
        },
        lambda text: {"role": "assistant", "content": [{"type": "compaction", "content": text}]},
        lambda text: {
            "role": "user",
            "content": [{"type": "tool_addition", "tool": {"about": text}}],
        },
        lambda text: user(f"<system-reminder>{text}</system-reminder>", "What is 2+2?"),
        lambda text: {
            "role": "assistant",
            "content": [
                {
                    "type": "bash_code_execution_tool_result",
                    "content": {
                        "type": "bash_code_execution_result",
                        "stdout": text,
                        "content": [],
                    },
                }
            ],
        },
    ],
    ids=["reasoning", "compaction", "tool_addition", "reminder", "execution"],
)
def test_every_kind_of_text_block_is_read_and_is_no_attachment(world, message):
    with world.router() as client:
        assert model_of(send(client, "go", message("It is sunny."))) == "cheap"
        assert model_of(send(client, "go", message(f"Her {PRIVATE_WORD} came."))) == "local"


def test_offline_means_loopback_even_for_a_trusted_host(world):
    # 0.0.0.0 reaches the mocks here, and is no loopback address.
    far = {"url": world.remote.url.replace("127.0.0.1", "0.0.0.0"), "local": True}
    models = [{"id": "far", "local": True, "base_url": far["url"]}]
    sections = {"decision": {"providers": {"laya": far}}, "privacy": {"trusted_hosts": ["0.0.0.0"]}}
    with world.router(offline=True, models=models, **sections) as client:
        assert [send(client, "hello", model=m).status_code for m in ("auto", "far")] == [422, 422]
    assert world.remote.bodies == []


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm-5:Cloud"])
def test_a_model_that_ollama_passes_on_is_not_local(name):
    with pytest.raises(ValueError, match="hosted service"):
        Config.model_validate(
            {"models": [{"id": name, "local": True, "base_url": "http://localhost"}]}
        )
