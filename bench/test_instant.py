"""The speed of `instant`: one question, a table, and the first answer from an empty cache."""

import csv
import json
import statistics
import time

from bench.training.instant.examples import read_sets
from tests.support.serving import COMMAND, cli, free_port, launched

ROWS = 2000
QUESTIONS = {
    "team": {"type": "choice", "criteria": ["billing", "shipping", "technical", "sales"]},
    "refund": {"type": "noul", "instructions": "Does the customer want money back?"},
    "urgency": {"type": "score", "instructions": "How urgent?", "criteria": ["low", "mid", "high"]},
}


def short_texts():
    states = (row["state"] for each in read_sets(held_out=False) for row in each["rows"])
    texts = (state for state in states if isinstance(state, str) and state.isascii())
    return list(dict.fromkeys(text for text in texts if 8 <= len(text.split()) <= 20))


def server(small, *options):
    port = free_port()
    source = ("--checkpoint", f"english={small}")
    return launched([COMMAND, "serve", "--port", port, *source, *options], port)


def test_a_short_question(small):
    """Each text is new. Without the cache, so is the question."""
    with server(small) as (_, cached), server(small, "--no-cache") as (_, uncached):
        for name, question in QUESTIONS.items():
            seconds = {cached: [], uncached: []}
            for text in short_texts()[:101]:
                body = {"model": "instant", "state": f"{text} {name}", "questions": {"q": question}}
                for client, taken in seconds.items():
                    time.sleep(0.05)  # the other server's threads spin for a moment
                    started = time.perf_counter()
                    client.post("/decisions", json=body).raise_for_status()
                    taken.append(time.perf_counter() - started)
            known, new = (statistics.median(taken[1:]) * 1000 for taken in seconds.values())
            print(f"\n{name}: {known:.1f} ms; with a new question too, {new:.1f} ms; n = 100")


def test_a_table(small, tmp_path):
    """The whole command, start-up included."""
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in short_texts()[:ROWS])])
    (tmp_path / "q.json").write_text(json.dumps(QUESTIONS))
    command = ["classify", tmp_path / "in.csv", "--questions", tmp_path / "q.json"]
    command += ["--column", "text", "--out", tmp_path / "out.csv", "--model", "instant"]

    def rate(*options):
        started = time.perf_counter()
        assert f"Wrote {ROWS:,} rows" in cli(*command, *options).stdout
        return ROWS / (time.perf_counter() - started)

    print(f"\nin the process: {rate('--device', 'cpu'):.0f} rows a second")
    with server(small) as (_, client):
        print(f"through a service: {rate('--url', client.base_url):.0f} rows a second")


def test_the_first_answer_from_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    port, started = free_port(), time.perf_counter()
    body = {"state": "I was charged twice for my order.", "questions": QUESTIONS}
    with launched([COMMAND, "serve", "--port", port], port, "/healthz") as (_, client):
        while "retry-after" in (reply := client.post("/decisions", json=body)).headers:
            time.sleep(0.2)
    print(f"\n{reply.json()['model']} answered after {time.perf_counter() - started:.1f} s")
