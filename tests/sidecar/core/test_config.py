import pytest

from sidecar.core.config_file import load_config
from sidecar.core.errors import SetupError
from tests.support.shared import ROOT

GATEWAY_STYLE = """
listen: 127.0.0.1:8787
log_path: data/decisions.jsonl
upstream: {base_url: "https://remote.example/v1", api_key_env: UNSET_KEY, refresh_prices: true}
decision:
  provider: jev
  shadow: off
  private: prefer_local
  risk_offset: -0.3
  providers:
    jev: {url: "https://remote.example/d", model: jev, max_state_chars: 6000, timeout: 3s}
    laya: {url: "http://127.0.0.1:8788/decisions", local: true, timeout: 500ms}
routing:
  sticky_ttl: 1h30m
  explore: 0.1
  reasoning_effort: [low, low, medium, high]
  fallback_model: a/b
topics: {chat: Small talk., law: Contracts.}
models:
  - {id: a/b, price: {in: 2, out: 10}, skills: {law: 0.9}}
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "config.yaml")


def test_the_gateways_keys_load_and_the_unused_are_warned_of(tmp_path, caplog):
    config = load(tmp_path, GATEWAY_STYLE)
    assert (config.routing.sticky_ttl, config.decision.providers["laya"].timeout) == (5400, 0.5)
    for word in ("listen", "log_path", "refresh_prices", "explore", "prefer_local", "UNSET_KEY"):
        assert word in caplog.text
    for encoding in ("utf-8-sig", "utf-16"):
        assert load(tmp_path, GATEWAY_STYLE.replace("\n", "\r\n\r\n"), encoding) == config


def test_the_example_and_an_empty_file_load(tmp_path):
    assert [model.local for model in load_config(ROOT / "config.example.yaml").models] == [
        True,
        False,
        False,
    ]
    assert load(tmp_path, "# nothing\nmodels:\n").decision.private == "local_only"


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("modles: []", "modles: unknown key"),
        ("decision: {private: local}", "decision.private.*not 'local'"),
        ("decision: {provider: jve}", "jve"),
        ("decision: {private: local_only}\ndecision: {}", "line 2: decision appears twice"),
        ("routing: {sticky_ttl: 2 hours}", "routing.sticky_ttl"),
        ("routing: {min_skill: [0.4]}", "routing.min_skill"),
        ("routing: {fallback_model: x}", "fallback_model"),
        ("models: [{id: a}]", "needs a base_url"),
        ("models: [{id: a, base_url: 'http://u@localhost'}]", "models.0.base_url"),
        ("models: [{id: a, base_url: 'http://localhost', skills: {codegen: 1}}]", "skills.codegen"),
        ("privacy: {patterns: ['(?=x)']}", "privacy.patterns.0"),
        ("upstream: {api_key_file: absent}", "absent cannot be read"),
        ("decision: {private: ignore}\nlog: {store_prompts: true}", "store_prompts"),
        ("a:\n\tb", "line 2"),
        ("- a list", "dictionary"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, mention):
    with pytest.raises(SetupError, match=mention):
        load(tmp_path, text)


def test_the_gateways_nesting_efforts_and_zeros_mean_what_they_mean_there(tmp_path):
    text = """
decision: {confidence_threshold: 0, providers: {laya: {max_state_chars: 0, timeout: 0s}}}
routing:
  sticky_ttl: 0
  reasoning_effort: [low, low, high, max]
  check: {enabled: true, threshold: 0, max_answer_chars: 0, min_complexity: 2}
"""
    config = load(tmp_path, text)
    assert (config.decision.confidence_threshold, config.routing.sticky_ttl) == (0.8, 7200)
    assert config.decision.providers["laya"].max_state_chars == 4000
    assert list(config.check.model_dump().values()) == [True, 0.5, 3000, 2]
