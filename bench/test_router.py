"""What the router adds besides the decision, and how fast the rules read."""

import random
import statistics
import sysconfig
import time
from pathlib import Path

import pytest
import yaml

from sidecar.privacy.flattening import flatten
from sidecar.privacy.rules import Rules
from sidecar.router.stats import summarize
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from tests.sidecar.store.test_trouble import released_home
from tests.support.routing import chat, make_world
from tests.support.serving import client_for, sidecar

MEGABYTE = 1_000_000


def test_time_added(small, tmp_path):
    """Less the same call made directly, and less the one call to the scripted decider."""
    with make_world({}) as world, client_for(world.remote.url) as direct:
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(world.config()))
        with sidecar(small, "--on-demand", "--config", tmp_path / "config.yaml") as (_, routed):
            added = []
            for n in range(300):
                body, seconds = chat(f"Please explain what a monad is, take {n}."), []
                for client in (direct, routed):
                    started = time.perf_counter()
                    response = client.post("/v1/chat/completions", json=body).raise_for_status()
                    seconds.append(time.perf_counter() - started)
                deciding = float(response.headers["server-timing"].partition("dur=")[2])
                added.append((seconds[1] - seconds[0]) * 1000 - deciding)
    assert len(world.remote.models) == 600
    print(f"\nadded besides the decision: p50 {statistics.median(added):.2f} ms, n = 300")


def source_code():
    rules, files = Rules(), sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    clean = (text for file in files if not rules.find(text := file.read_text(errors="replace")))
    return "".join(text for text in clean if "@" not in text.replace(" @", ""))[:MEGABYTE]


TEXTS = {
    "source code": source_code,
    "numbers": lambda: " ".join(str(random.Random(n).random()) for n in range(60_000))[:MEGABYTE],
    "one letter": lambda: "a" * MEGABYTE,
    "near misses": lambda: ("sk- eyJ a@b ://x: -----BEGIN 4111 " * MEGABYTE)[:MEGABYTE],
}


@pytest.mark.parametrize("kind", TEXTS)
def test_scanning_a_megabyte(benchmark, kind):
    text, rules = TEXTS[kind](), Rules()
    assert len(text) == MEGABYTE
    assert benchmark(lambda: rules.find(flatten(chat(text)))) is None


def test_stats_over_100_000_chats(benchmark, tmp_path):
    released_home(tmp_path / "home", chats=100_000)
    ledger = Ledger(Database(tmp_path / "home"))
    assert benchmark.pedantic(summarize, [ledger], rounds=5, warmup_rounds=1)["requests"] == 100_000
