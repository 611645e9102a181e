"""A database that is old, damaged, gone, locked or large."""

import hmac
import json
import sqlite3
import time
from contextlib import closing

import pytest

from sidecar.store.database import Database
from sidecar.store.schema import MIGRATIONS
from tests.support.routing import model_of, send
from tests.support.samples import call
from tests.support.serving import cli, wait_until

KEY = b"k" * 32


def released_home(home, chats=1):
    """As schema 1 left it, with a mark, a sticky conversation and logged chats."""

    def digest(text):
        return hmac.digest(KEY, text.encode(), "sha256")[:16]

    signals = {"topics": {"chat": 1}, "primary": "chat", "confidence": 1, "complexity": 0}
    signals |= {"risk": 0, "private": 0}
    decision = {"signals": signals, "private": False, "private_reason": None, "reason": "cheapest"}
    decision |= {"decision_cost_usd": 0, "decision_ms": 3, "required_skill": 0.3}
    home.mkdir()
    (home / "router.key").write_bytes(KEY)
    with closing(sqlite3.connect(home / "router.db")) as sql, sql:
        sql.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1")
        sql.execute("INSERT INTO meta VALUES ('key check', ?)", [digest("")])
        sql.execute("INSERT INTO marks VALUES (?)", [digest("zebra")])
        pin = (digest("Be brief.\0hello"), "dear", json.dumps(signals), time.time())
        sql.execute("INSERT INTO pins VALUES (?, ?, ?, ?)", pin)
        for n in range(chats):
            data = {"id": f"req_{n}", "decision": decision, "model": "cheap", "local": False}
            data |= {"status": 401 if n % 10 == 9 else 200, "latency_ms": n}
            data |= {"cost_usd": 1, "dearest_cost_usd": 3}
            row = (time.time(), data["id"], json.dumps(data))
            sql.execute("INSERT INTO events (ts, kind, id, data) VALUES (?, 'chat', ?, ?)", row)


def test_schema_1_opens_whole_and_its_marks_hold_until_forgotten(world, home):
    released_home(home, chats=200)
    with world.router() as client:
        stats = client.get("/stats").json()
        system = {"role": "system", "content": "Be brief."}
        assert (
            model_of(send(client, system, {"role": "user", "content": "hello"}, "more", "ok"))
            == "dear"
        )
        held = send(client, "other", "ok", "zebra")
        assert model_of(held) == "local"
        assert cli("forget", held.headers["x-router-request-id"]).returncode == 0
        assert model_of(send(client, "zebra")) == "cheap"
    assert (stats["served"], stats["failed"], stats["saved_usd"]) == (180, 20, 400)
    assert (stats["latency_ms"], stats["recent"][0]["id"]) == ({"p50": 98, "p99": 197}, "req_199")


def overwrite_all_but_the_first_page(path):
    content = path.read_bytes()
    path.write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
        overwrite_all_but_the_first_page,
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
    ids=["halved", "overwritten", "emptied", "deleted"],
)
def test_damage_is_named_decisions_go_on_and_forget_is_the_way_out(world, home, damage):
    released_home(home, chats=200)
    damage(home / "router.db")
    with world.router() as client:
        refused = send(client, "zebra")
        assert client.post("/decisions", json=call(model="multilingual")).status_code == 200
    assert (refused.status_code, world.remote.bodies) == (503, [])
    assert "router.db" in refused.text
    assert "forget --all" in refused.text
    assert cli("forget", "--all").returncode == 0
    with world.router() as client:
        assert model_of(send(client, "hello")) == "cheap"


def test_a_lock_fails_nothing_and_loses_no_mark_or_spend(world, home):
    models = world.config()["models"]
    models[1] |= {"daily_budget_usd": 0.01}
    secret = "zebra is the name of our next product"
    with (
        world.router(models=models) as client,
        closing(sqlite3.connect(home / "router.db")) as other,
    ):
        other.execute("BEGIN EXCLUSIVE")
        assert model_of(send(client, secret, model="private")) == "local"
        assert model_of(send(client, secret, "ok", "go on")) == "local"
        assert [model_of(send(client, "a hard crash")) for _ in range(2)] == ["dear", "cheap"]
        assert send(client, "hello", path="/route").status_code == 200
        other.rollback()
        wait_until(lambda: Database().read("SELECT count(*) FROM events") == [(5,)])
    with world.router() as client:
        assert model_of(send(client, secret, "ok", "go on")) == "local"
