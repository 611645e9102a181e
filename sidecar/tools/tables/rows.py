"""What the kinds of table share: rows, lines and the names of columns."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO

from sidecar.core.errors import SetupError

LONGEST_ROW = 4_000_000  # characters
BOM = "\ufeff"
_UNDECODED = re.compile("[\x00\udc80-\udcff]")

Cell = str | float | bool | None


@dataclass(frozen=True)
class Row:
    where: str  # such as "line 3"
    raw: str  # as in the file, with its line ending
    role: Literal["header", "data", "other"] = "other"  # other: a title, or a blank line
    fields: Sequence[tuple[str, Any]] = ()  # each column's name, with this row's value
    state: object = None  # None if the text is blank
    cell_count: int = 0


def plain_name(column: str) -> str:
    """Makes one column of "Primary Topic" and "primary_topic"."""
    return "_".join(column.casefold().replace("-", " ").split())


def same_name(one: str, other: str) -> bool:
    return plain_name(one) == plain_name(other)


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            yield from _checked_lines(path, file)
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}).") from error


def _checked_lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_ROW + 1), ""), start=1):
        if _UNDECODED.search(line):
            raise SetupError(
                f"{path}, line {number} is not UTF-8 text. "
                "Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
            )
        if len(line) > LONGEST_ROW:
            raise SetupError(f"{path}, line {number} is over {LONGEST_ROW:,} characters.")
        yield line


def find_column(cells: Sequence[str], names: Sequence[str]) -> int | None:
    for name in names:
        if name in cells:
            return cells.index(name)
        if alike := [index for index, cell in enumerate(cells) if same_name(cell, name)]:
            return alike[0]
    return None


def as_state(value: object) -> object:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, int | float):
        return json.dumps(value)
    return value or None
