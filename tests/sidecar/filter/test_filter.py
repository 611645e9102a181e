import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.filter import operations, trimming
from tests.support.evaluation import payload
from tests.support.serving import metric, serving

NOISE = {
    f"hook{n}_url": f"https://api.example.com/v1/hooks/{n}/deliveries{{/id}}" for n in range(12)
}
RUTHLESS = {"threshold": 1, "scorer": "embedding", "budget_ms": 60_000}


def trim(client, content, request="Is it paid?", **fields):
    response = client.post("/v1/filter", json={"request": request, "payload": content, **fields})
    assert response.status_code == 200, response.text
    return response.json()


def without_marker(content):
    return {key: value for key, value in content.items() if key != "_trimmed"}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda schema: {"type": "function", "function": {"name": "credit", "parameters": schema}},
        lambda schema: {"name": "credit", "input_schema": schema},
        lambda schema: {"name": "credit", "inputSchema": schema},
    ],
)
def test_account_id_survives_beside_a_look_alike(packed, wrap):
    ids = {"account": {"id": "acc_7", "tier": "gold"}, "metadata": {"account_id": "acc_7"}}
    content = {"customer": {"id": "cus_7"}, "ok": True, **ids, **NOISE}
    tool = wrap({"type": "object", "properties": {"account_id": {"type": "string"}}})
    kept = trim(packed, content, tools=[tool], **RUTHLESS)["payload"]
    assert (kept["account"], kept["metadata"]) == ({"id": "acc_7"}, {"account_id": "acc_7"})
    assert "account" not in trim(packed, content, **RUTHLESS)["payload"]


def test_what_gives_a_value_its_meaning_stays_and_positions_hold(packed):
    lines = [{"id": 1, "amount": 5, "currency": "eur", "colour": "red"}, 7, {"colour": "blue"}]
    always = {"errors": [{"reason": "late"}], "paging": {"after": "abc"}, "nextPageToken": "x"}
    reply = trim(
        packed, {"lines": lines, "shelf": 4, **always, **NOISE}, keep=["lines.*.amount"], **RUTHLESS
    )
    assert without_marker(reply["payload"]) == {
        "lines": [{"id": 1, "amount": 5, "currency": "eur"}, 7, {}],
        **always,
    }
    assert {"lines.*.colour", "shelf"} <= set(reply["dropped"])
    assert reply["payload"]["_trimmed"]["handle"] == reply["handle"]
    part = packed.post(
        "/v1/filter/restore", json={"handle": reply["handle"], "paths": ["lines.0.colour"]}
    )
    assert part.json() == {"payload": {"lines": [{"colour": "red"}, 7, {"colour": "blue"}]}}


@pytest.mark.parametrize("as_text", [False, True])
def test_numbers_stay_as_written(packed, as_text):
    numbers = '"n":[12345678901234567890123,0.10,1E400,-0,3.141592653589793238462643]'
    content = f"{{{numbers},{json.dumps(NOISE)[1:]}"
    body = f'{{"request":"","payload":{json.dumps(content) if as_text else content}}}'
    reply = packed.post("/v1/filter", content=body)
    restored = packed.post("/v1/filter/restore", json={"handle": reply.json()["handle"]})
    assert all(numbers in each.text.replace("\\", "") for each in (reply, restored))
    assert 'hook9_url":' not in reply.text


def test_a_payloads_own_marker_is_not_damaged(packed):
    kept = trim(packed, {"_trimmed": {"mine": 1}, **NOISE}, **RUTHLESS)["payload"]
    assert (kept["_trimmed"], kept["_trimmed_"]["dropped"]) == ({"mine": 1}, 12)


@pytest.mark.parametrize(
    "content",
    [{"url": "https://api.example.com/{a}"}, "text " * 500, "{broken" * 99, 7, None, NOISE],
)
def test_small_payloads_non_json_and_all_or_nothing_pass_through(packed, content):
    reply = trim(packed, content)
    assert (reply["payload"], reply["dropped"], reply["handle"]) == (content, [], None)


def test_what_is_unscored_when_time_runs_out_stays(packed):
    reply = trim(packed, {"ok": True, **NOISE}, "a request not seen before", budget_ms=0)
    assert (reply["payload"], reply["unscored"]) == ({"ok": True, **NOISE}, 12)


def test_the_embedding_scorer_follows_the_request(packed):
    order = payload("payloads/shop-order.json")
    replies = [
        trim(packed, order, r, budget_ms=60_000)
        for r in ("What is the shipping address?", "How much tax?")
    ]
    assert replies[0]["payload"]["order"]["shipping_address"]["city"]
    assert replies[0]["dropped"] != replies[1]["dropped"]
    assert replies[0]["bytes_after"] < trim(packed, order, scorer="rules")["bytes_after"]


def test_the_last_turn_only_adds_to_what_is_kept(packed):
    order, history = payload("payloads/shop-order.json"), ["Shall I check the delivery address?"]
    alone, after = (
        trim(packed, order, "How much tax?", history=turns, threshold=0.01, budget_ms=60_000)
        for turns in ([], history)
    )
    assert "city" not in alone["payload"]["order"].get("shipping_address", {})
    assert after["payload"]["order"]["shipping_address"]["city"]
    assert after["payload"]["order"]["total_tax"] == order["order"]["total_tax"]


def test_the_rules_keep_file_paths_commit_hashes_and_paging(packed):
    wanted = {
        "mount": "/var/lib/data",
        "commit": {"hash": "9f2c1e7"},
        "links": {"pages": {"next": "https://api.example.com/v2/items?page=2"}},
    }
    reply = trim(packed, {"self": "/v2/items/7", **wanted, **NOISE}, scorer="rules")
    assert without_marker(reply["payload"]) == wanted


def test_the_laya_scorer_asks_once_for_each_distinct_path(client):

    before = metric(client, "laya_rows_total")
    content = {"ok": True, "rows": [{"colour": f"shade {n}", "size": n} for n in range(50)]}
    reply = trim(client, content, "Which sizes?", scorer="laya", threshold=1, budget_ms=60_000)
    assert (reply["dropped"], metric(client, "laya_rows_total") - before) == (["rows"], 2)


def test_without_the_encoder_auto_says_that_it_used_the_rules(english, tmp_path):
    content = {"ok": True, "shelf": 4, **NOISE}
    with serving(english, encoder_folder=tmp_path) as client:
        assert trim(client, content)["scorer"] == "rules"
        named = client.post(
            "/v1/filter", json={"request": "x", "payload": content, "scorer": "embedding"}
        )
    assert named.status_code == 503


def test_the_store_is_bounded_and_says_what_expired(packed, monkeypatch):
    monkeypatch.setattr(operations, "KEPT_PAYLOADS", 1)
    first, _ = (trim(packed, {"ok": n, **NOISE})["handle"] for n in range(2))
    gone = packed.post("/v1/filter/restore", json={"handle": first})
    assert (gone.status_code, "expired" in gone.text) == (410, True)


@pytest.mark.parametrize(
    "bad",
    [
        {"request": None},
        {"keep": "a"},
        {"tools": [1]},
        {"threshold": 2},
        {"budget_ms": "1"},
        {"scorer": "x"},
    ],
)
def test_a_bad_field_is_named(packed, bad):
    assert (
        packed.post("/v1/filter", json={"request": "", "payload": 1} | bad).json()["error"]["param"]
        in bad
    )


keys = st.sampled_from(["id", "a", "a.b", "*", "", "_trimmed", "é", "url", "0"])
scalars = (
    st.none()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["x", NOISE["hook1_url"] * 9])
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner), max_leaves=25
)


def is_part_of(part, whole):
    if isinstance(part, dict):
        return all(
            is_part_of(v, whole[k]) if k in whole else "handle" in v for k, v in part.items()
        )
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_part_of, part, whole))
    return part == whole


@settings(max_examples=150)
@given(values, st.booleans())
def test_filter_then_restore_gives_the_original(packed, value, in_array):
    content = [value, NOISE] if in_array else {"ok": True, "value": value, **NOISE}
    reply = trim(packed, content, scorer="rules")
    assert is_part_of(reply["payload"], content)
    assert reply["bytes_after"] <= reply["bytes_before"]
    restored = (
        packed.post("/v1/filter/restore", json={"handle": reply["handle"]}).json()
        if reply["handle"]
        else reply
    )
    assert restored["payload"] == content


def test_complaints_status_and_records_under_their_ids_stay(packed):
    always = {
        "run": {"exit_code": 0, "stderr": "du: cannot read directory", "timedOut": False},
        "job": {"step": {"status": "queued"}},
        "variants": {"9612497925": {"colour": "red"}},
    }
    kept = trim(packed, {"size": "4.1G", **always, **NOISE}, **RUTHLESS)["payload"]
    assert without_marker(kept) == always


def test_a_record_cut_to_size_for_agents_is_left_whole(packed):
    address = {"street": "1 Mill Lane", "city": "Leeds", "zip": "LS1", "country": "UK"}
    items = [{"title": f"Lamp {n}", "price": n, "options": {"colour": "red"}} for n in range(30)]
    order = {"address": address, "items": items, "born": "1980-02-03", "tier": "gold"}
    assert trim(packed, order, "Where does it ship to?", budget_ms=60_000)["payload"] == order


@pytest.mark.parametrize("tool", ["read_file", "readTextFile", "get_file_contents", "git_show"])
def test_a_files_content_passes_byte_for_byte(packed, tool):
    text = json.dumps({"name": "x", **NOISE}, indent=3)
    assert trim(packed, text, tool=tool, **RUTHLESS)["payload"] == text
    assert trim(packed, text, tool="list_files", keep=["name"])["handle"]


def test_half_an_emoji_is_mended_also_within_json_text(packed):
    content = {"title": "cut here \ud83d", "ok": True, **NOISE}
    for sent in (content, json.dumps(content)):
        body = json.dumps({"request": "", "payload": sent})
        assert "cut here \ufffd" in packed.post("/v1/filter", content=body).text


def test_the_budget_also_stops_the_survey(packed, monkeypatch):
    monkeypatch.setattr(trimming, "protected", None)  # which a finished walk would call
    content = {f"key_{n:x}_url": NOISE["hook1_url"] for n in range(5000)}
    reply = trim(packed, content, budget_ms=0)
    assert (reply["payload"], reply["unscored"] > 0) == (content, True)
