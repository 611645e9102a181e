"""Reading config.yaml, and the API keys that it points to."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from pydantic import ValidationError

from sidecar.core.config import Config, Keyed
from sidecar.core.errors import SetupError
from sidecar.core.home import clean_key, home, read_key

log = logging.getLogger(__name__)

LARGEST_FILE = 1 << 20


class _Loader(yaml.SafeLoader):
    """A repeated key would silently replace the first, which might be a privacy setting."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} appears twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: Path | None) -> Config:
    """`path`, or else config.yaml in the data folder if there is one."""
    if path is None:
        path = home() / "config.yaml"
        if not path.exists():
            return Config()
    try:
        with path.expanduser().open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
        if len(raw) > LARGEST_FILE:
            raise SetupError(f"{path} is over {LARGEST_FILE:,} bytes.")
        config = Config.model_validate(yaml.load(raw, _Loader) or {})
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}).") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SetupError(f"{path}, line {line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SetupError(
            f"{path} is not YAML text ({type(error).__name__}). Save it as UTF-8."
        ) from error
    except ValidationError as error:
        raise SetupError(f"{path}: {'; '.join(map(_problem, error.errors()))}") from error
    for warning in _warnings(config):
        log.warning("%s: %s", path, warning)
    return config


class Keys:
    """Every key that the config points to, read once."""

    def __init__(self, config: Config) -> None:
        self._upstream = config.upstream
        self._keys = {_source(section): api_key(section) for section in keyed_sections(config)}

    def of(self, section: Keyed, url: str) -> str | None:
        """Its own, or the upstream's if it is on the upstream's host."""
        if section.api_key_env or section.api_key_file:
            return self._keys[_source(section)]
        same_host = urlsplit(url)[:2] == urlsplit(self._upstream.base_url or "")[:2]
        return self._keys[_source(self._upstream)] if same_host else None


def _source(section: Keyed) -> tuple[str | None, str | None]:
    return section.api_key_env, section.api_key_file


def keyed_sections(config: Config) -> list[Keyed]:
    return [config.upstream, *config.models, *config.decision.providers.values()]


def api_key(section: Keyed) -> str | None:
    if section.api_key_file:
        return read_key(home() / Path(section.api_key_file).expanduser())
    if section.api_key_env and (key := os.environ.get(section.api_key_env)):
        return clean_key(key, section.api_key_env)
    return None


def _problem(error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"{where}: unknown key"
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        message += f", not {error['input']!r}"
    return f"{where}: {message}" if where else str(message)


def _warnings(config: Config) -> Iterator[str]:
    if config.listen:
        yield "listen is ignored; use --host and --port"
    if config.log_path:
        yield "log_path is ignored; the log is a database, and `laya-sidecar export` writes JSONL"
    if config.upstream.refresh_prices:
        yield "upstream.refresh_prices is ignored; the prices in this file are used"
    if config.routing.explore:
        yield "routing.explore is ignored"
    if config.decision.private == "prefer_local":
        yield "decision.private: prefer_local acts as local_only"
    if config.decision.private == "ignore":
        yield "decision.private is ignore: only text that you force to be private stays local"
    unset = {s.api_key_env for s in keyed_sections(config) if not api_key(s) and s.api_key_env}
    for name in sorted(unset):
        yield f"{name} is not set, so calls go without a key"
