"""A small JSON file in the data folder, with the version of its format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sidecar.core.errors import SetupError

T = TypeVar("T")


def read_entries(
    path: Path, version: int, name: str, parse: Callable[[Any], T], remedy: str
) -> dict[str, T]:
    """The object under `name`, with each value parsed. Empty if there is no file."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] != version:
            raise SetupError(f"{path} is from a newer laya-sidecar. Upgrade, or delete it.")
        return {key: parse(value) for key, value in content[name].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is damaged. Delete it, and {remedy}.") from error
