"""A router between scripted upstreams."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.serving import serving
from tests.support.upstreams import Upstream, upstream


@dataclass
class World:
    folders: dict
    remote: Upstream
    local: Upstream
    judge: Upstream

    def config(self, **sections):
        able = {"tools": True, "vision": True}
        near = {"local": True, "base_url": f"{self.local.url}/v1", "anthropic": True}
        providers = {
            "laya": {"url": f"{self.judge.url}/decisions", "local": True, "timeout": "3s"},
            "jev": {"url": f"{self.remote.url}/decisions", "model": "jev"},
        }
        config = {
            "upstream": {"base_url": f"{self.remote.url}/v1"},
            "decision": {"provider": "laya", "providers": providers},
            "routing": {"retries": 3, "fallback_model": "dear"},
            "models": [
                {"id": "cheap", "price": {"in": 1, "out": 2}, "default_skill": 0.6, **able},
                {"id": "dear", "price": {"in": 10, "out": 20}, "default_skill": 0.9, **able},
                {"id": "local", "default_skill": 0.1, **able, **near},
            ],
        }
        for name, value in sections.items():
            config[name] = config.get(name, {}) | value if isinstance(value, dict) else value
        return config

    def router(self, offline=False, access=None, **sections):
        config = self.config(**sections)
        return serving(self.folders, config=config, access=access, offline=offline, on_demand=True)


@contextmanager
def make_world(folders):
    with upstream() as remote, upstream() as local, upstream() as judge:
        yield World(folders, remote, local, judge)


def chat(*turns, **fields):
    """Strings alternate between user and assistant."""
    messages = [
        turn if isinstance(turn, dict) else {"role": ("user", "assistant")[n % 2], "content": turn}
        for n, turn in enumerate(turns)
    ]
    return {"model": "auto", "messages": messages, **fields}


def send(client, *turns, path="/v1/chat/completions", headers=None, **fields):
    return client.post(path, json=chat(*turns, **fields), headers=headers)


def model_of(response):
    assert response.status_code == 200, response.text
    return response.headers["x-router-model"]
