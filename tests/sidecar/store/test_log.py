import json

import pytest
import yaml

from sidecar.core.errors import SetupError
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from tests.support.routing import model_of, send
from tests.support.serving import cli, sidecar
from tests.support.upstreams import PRIVATE_WORD


def exported():
    return [json.loads(line) for line in cli("export").stdout.splitlines()]


def test_after_kill_9_spend_pins_and_marks_are_intact(world, folders, tmp_path):
    config = world.config()
    config["models"][1] |= {"daily_budget_usd": 0.01}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    options = (folders["english"], "--on-demand", "--config", tmp_path / "config.yaml")
    with sidecar(*options) as (process, client):
        first = [
            send(client, "a hard crash"),
            send(client, "hello"),
            send(client, "plan", model="private"),
        ]
        assert list(map(model_of, first)) == ["dear", "cheap", "local"]
        process.kill()
    with sidecar(*options) as (_, client):
        assert model_of(send(client, "another hard crash")) == "cheap"
        assert (
            send(client, "hello", "hi", "more").headers["x-router-reason"] == "sticky conversation"
        )
        assert model_of(send(client, "plan")) == "local"


def test_prompts_are_stored_on_opt_in_and_private_ones_never(world, home):
    with world.router() as client:
        send(client, "unwanted")
    with world.router(log={"store_prompts": True}) as client:
        for text in ("wanted", f"zebra {PRIVATE_WORD}", "zebra regretted"):
            send(client, text)
        send(client, "zebra regretted", model="private")
        assert not any(b"zebra" in path.read_bytes() for path in home.iterdir())
    assert [event["data"].get("prompt") for event in exported()] == [
        None,
        "wanted",
        None,
        None,
        None,
    ]
    assert all(path.stat().st_mode & 0o077 == 0 for path in home.iterdir())


def test_feedback_leads_to_a_proposal(world, tmp_path):
    with world.router() as client:
        for n in range(20):
            request_id = send(client, f"hello {n}").headers["x-router-request-id"]
            assert (
                client.post("/feedback", json={"id": request_id, "rating": "bad"}).status_code
                == 200
            )
        mistakes = [{"rating": "meh"}, {"id": "unknown"}, {"labels": {"risk": 7}}]
        statuses = [
            client.post("/feedback", json={"id": request_id, "rating": "good"} | m).status_code
            for m in mistakes
        ]
    assert statuses == [400, 404, 400]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(world.config()))
    *row, proposed = cli("refit", "--config", tmp_path / "config.yaml").stdout.split()[-5:]
    assert row == ["cheap", "chat", "20", "0.60"]
    assert float(proposed) < 0.5


def test_retention():
    ledger = Ledger(Database())
    for n in range(5):
        ledger.record("route_dry", {"id": str(n)})
    ledger.prune(days=1, most_events=2, sticky_ttl=1)
    assert [event.data["id"] for event in ledger.events()] == ["3", "4"]
    ledger.prune(days=1e-12, most_events=2, sticky_ttl=1)
    assert list(ledger.events()) == []


def test_a_newer_database_is_refused(home):
    assert Database().read("PRAGMA user_version") == [(2,)]
    Database().read("PRAGMA user_version = 99")
    with pytest.raises(SetupError, match="newer"):
        Database().read("SELECT 1")
