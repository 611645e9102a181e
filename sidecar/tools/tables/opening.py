"""Opens a table of whichever kind."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from sidecar.core.errors import SetupError
from sidecar.tools.tables.delimited import Delimited
from sidecar.tools.tables.json_tables import JsonArray, JsonLines
from sidecar.tools.tables.rows import BOM, plain_name, read_lines

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
LINES_LOOKED_AT = 10  # a comment or a Markdown fence may stand above the first object

Table = JsonLines | Delimited
Record = tuple[str, dict[str, Any]]  # where it stands, and its fields by their plain names


def open_table(path: Path, names: Sequence[str]) -> Table:
    """The text is in the first of `names` that it has. Any fault is found now, before the work."""
    if path.exists() and not path.is_file():
        raise SetupError(f"{path} is not a file. It is read twice, so a pipe will not do.")
    if _opens_an_array(path):
        return JsonArray(path, names)
    top = list(
        islice(
            filter(None, (line.strip(BOM).strip() for line in read_lines(path))), LINES_LOOKED_AT
        )
    )
    if not top:
        raise SetupError(f"{path} is empty.")
    is_named_csv = path.suffix.lower() in (".csv", ".tsv")
    has_objects = any(line.startswith('{"') for line in top) and not is_named_csv
    if path.suffix.lower() in JSON_SUFFIXES or top[0].startswith("{") or has_objects:
        return JsonLines(path, names)
    return Delimited(path, names)


def read_records(path: Path, names: Sequence[str]) -> Iterator[Record]:
    """Every row that holds anything, but for a header that stands again where files were joined."""
    table = open_table(path, names)
    for row in table.rows():
        pairs = [(plain_name(name), value) for name, value in row.fields if name.strip()]
        if isinstance(table, Delimited):
            pairs = [(name, value.replace("\r\n", "\n").strip()) for name, value in pairs]
            if all(plain_name(value.strip(BOM)) in ("", name) for name, value in pairs):
                continue
        if row.role == "data":
            yield f"{path}, {row.where}", by_name(f"{path}, {row.where}", pairs)


def by_name(where: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    named = {plain_name(name): value for name, value in pairs}
    if len(named) < len(pairs):
        raise SetupError(f"{where}: two columns have the same name.")
    return named


def _opens_an_array(path: Path) -> bool:
    """Read apart from the lines, since the whole array may be one."""
    try:
        with path.open("rb") as file:
            return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]\[\d\"]", file.read(4096)))
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}).") from error
