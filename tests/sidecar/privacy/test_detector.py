"""The built-in detector, on the real encoder."""

import inspect
import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.cli.options import PRELOADED
from sidecar.privacy.detector.segments import LONGEST, spans, tidy
from tests.support.routing import make_world, send
from tests.support.serving import metric, serving

CODE = inspect.getsource(textwrap)
PERSONAL = [
    "My sister was diagnosed with lupus last spring and can no longer work.",
    "Mr Okafor still owes 14,200 euros on his mortgage and has missed three payments.",
    "Meine Tochter Lena ist am 3. Mai 2014 geboren und wohnt in der Birkenstraße 12.",
]


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, make_world({}) as world:
        patch.setenv("LAYA_SIDECAR_HOME", str(tmp_path_factory.mktemp("home")))
        config = world.config(decision={"providers": {}})
        with serving({}, config=config, packs=True, preload=PRELOADED) as client:
            yield client


def where(client, *turns):
    return send(client, *turns, path="/route").json()["private_where"]


def tool(text):
    return {"role": "tool", "content": text}


@given(st.lists(st.sampled_from(["word ", ". ", "\n", "。", "字", "x" * 150]), max_size=200))
def test_segments_cover_every_byte_and_fit_a_row(parts):
    data, reached = tidy("".join(parts)), 0
    for start, end in spans(data):
        assert start <= reached < end <= start + LONGEST
        reached = end
    assert reached == len(data)


@pytest.mark.parametrize("text", PERSONAL)
def test_a_personal_sentence_is_found_alone_deep_in_code_and_escaped(router, text):
    buried = CODE.replace("    def fill(", f"    # {text}\n    def fill(")
    assert where(router, "Tidy this.", tool(CODE)) is None
    assert where(router, text) == "messages.0 (user)"
    assert where(router, "Tidy this.", tool(buried)) == "messages.1 (tool)"
    assert where(router, "Tidy this.", tool(json.dumps({"note": text}))) == "messages.1 (tool)"


def test_general_questions_are_not_personal(router):
    for text in ("What are the early signs of lupus?", "How does a mortgage's interest work?"):
        assert where(router, text) is None


def test_the_model_reads_little_of_a_session_and_only_what_is_new(router):
    def tokens_read(*turns):
        before = metric(router, 'laya_real_tokens_total{checkpoint="privacy"}')
        assert where(router, *turns) is None
        return metric(router, 'laya_real_tokens_total{checkpoint="privacy"}') - before

    source = inspect.getsource(json.decoder) + inspect.getsource(json.encoder)
    assert tokens_read("Explain.", tool(source)) < len(source) / 4 / 5
    assert 0 < tokens_read("Explain.", tool(source), "Shorter, and in French.") < 20
