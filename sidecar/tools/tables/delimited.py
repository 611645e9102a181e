"""A CSV, TSV or JSONL file, read a row at a time, that can be written back with more columns.

Each row keeps its own text, so that what comes back differs only by what was added.
"""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal, TextIO

from sidecar.core.errors import RequestError, SetupError
from sidecar.wire.parsing import parse_json

LONGEST_ROW = 4_000_000  # characters
ROWS_ABOVE_HEADER = 20
DELIMITERS = ",;\t|"
JSON_SUFFIXES, TSV_SUFFIXES = (".jsonl", ".ndjson", ".json"), (".tsv", ".tab")
BOM = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")

Cell = str | float | bool | None


@dataclass(frozen=True)
class Row:
    line: int  # where it starts
    raw: str  # as in the file, with its line ending
    role: Literal["header", "data", "other"] = "other"  # other: a title, or a blank line
    cells: Sequence[str] = ()
    state: object = None  # None if the text is blank


def open_table(path: Path, names: Sequence[str]) -> "JsonLines | Delimited":
    """The text is in the first of `names` that it has. Any fault is found now, before the work."""
    if path.exists() and not path.is_file():
        raise SetupError(f"{path} is not a file. It is read twice, so a pipe will not do.")
    first = next((line.strip(BOM + " \t") for line in _lines(path) if line.strip(BOM).strip()), "")
    if not first:
        raise SetupError(f"{path} is empty.")
    if path.suffix.lower() in JSON_SUFFIXES or first.startswith("{"):
        return JsonLines(path, names)
    return Delimited(path, names)


def same_name(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


class JsonLines:
    kind = "JSONL"

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path, self._names = path, names
        self.count = 0
        self.columns: set[str] = set()
        for row in self.rows():
            self.count += row.role == "data"
            self.columns.update(row.cells)
        present = sorted(self.columns)
        if (index := _find(present, names)) is None:
            raise SetupError(f"{path}: no line has a field {' or '.join(names)} (--column).")
        self.column = present[index]

    def rows(self) -> Iterator[Row]:
        for number, raw in enumerate(_lines(self.path), start=1):
            if not raw.strip(BOM).strip():
                yield Row(number, raw)
                continue
            where = f"{self.path}, line {number}"
            try:
                fields = parse_json(raw.encode(), 4 * LONGEST_ROW, any_value=True)
            except RequestError as error:
                problem = error.problem.replace("the body", "this").replace(" line 1,", "")
                raise SetupError(f"{where}: {problem}. JSONL has one object a line.") from error
            if not isinstance(fields, dict):
                raise SetupError(f"{where}: must be an object. JSONL has one object a line.")
            names = list(fields)
            index = _find(names, self._names)
            value = None if index is None else fields[names[index]]
            yield Row(number, raw, "data", names, _state(value))

    def extended(self, row: Row, added: Mapping[str, Cell]) -> str:
        if row.role != "data":
            return row.raw
        before, brace, after = row.raw.rpartition("}")
        fields = json.dumps(added, ensure_ascii=False)[1:-1]
        return f"{before}{', ' if row.cells else ''}{fields}{brace}{after}"


class Delimited:
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path, self._quotes = path, True
        self._delimiter, self._header, self._index = self._find_header(names)
        self.column = self._header.cells[self._index]
        self.columns = set(self._header.cells)
        self.kind = "TSV" if self._delimiter == "\t" else "CSV"
        try:
            self.count = sum(row.role == "data" for row in self.rows())
        except SetupError:
            if not self._is_plain_tsv():
                raise
            self._quotes = False
            self.count = sum(row.role == "data" for row in self.rows())

    def rows(self) -> Iterator[Row]:
        width = len(self._header.cells)
        for row in self._records(self._delimiter):
            if row.line == self._header.line:
                yield replace(row, role="header")
            elif row.line < self._header.line or not (row.raw.strip("\r\n ") or width == 1):
                yield row
            else:
                self._check(row, width)
                text = row.cells[self._index] if self._index < len(row.cells) else ""
                yield replace(row, role="data", state=_state(text))

    def extended(self, row: Row, added: Mapping[str, Cell]) -> str:
        if row.role == "other":
            return row.raw
        text = row.raw.rstrip("\r\n")
        ending = row.raw[len(text) :]
        # Under the header's last column, however many cells this row has.
        missing = len(self._header.cells) - max(1, len(row.cells))
        text = text + self._delimiter * missing if missing >= 0 else text[:missing]
        cells = map(_cell, added if row.role == "header" else added.values())
        return self._delimiter.join((text, *cells)) + self._delimiter * -missing + ending

    def _check(self, row: Row, width: int) -> None:
        where, extra = f"{self.path}, line {row.line}", len(row.cells) - width
        if extra > 0 and not row.raw.rstrip("\r\n").endswith(self._delimiter * extra):
            problem = f"more cells than the header. Quote text that holds {self._delimiter!r}"
            raise SetupError(f"{where}: {problem}.")
        if self._delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row.cells):
            raise SetupError(f"{where}: a quotation mark swallows the rows below. Double it.")

    def _is_plain_tsv(self) -> bool:
        """Many programs quote nothing in a TSV. Then every line has the header's tabs."""
        tabs = len(self._header.cells) - 1
        body = islice(_lines(self.path), self._header.line, None)
        return self.kind == "TSV" and all(line.count("\t") == tabs for line in body if line.strip())

    def _find_header(self, names: Sequence[str]) -> tuple[str, Row, int]:
        """The widest row near the top that names the column, under any delimiter."""
        found = []
        usual = "\t" if self.path.suffix.lower() in TSV_SUFFIXES else ","
        for delimiter in dict.fromkeys(usual + DELIMITERS):
            with suppress(_QuotingError):  # as happens under the wrong delimiter
                for row in islice(self._records(delimiter), ROWS_ABOVE_HEADER):
                    if (index := _find(row.cells, names)) is not None:
                        found.append((delimiter, row, index))
                        if len(row.cells) > 1:  # else it may be a title
                            break
        if not found:
            wanted = " or ".join(names)
            raise SetupError(f"{self.path} has no header row with a column {wanted} (--column).")
        delimiter, row, index = max(found, key=lambda each: (len(each[1].cells) > 1, -each[1].line))
        if row.cells.count(column := row.cells[index]) > 1:
            raise SetupError(f"{self.path}, line {row.line}: two columns are named {column}.")
        return delimiter, row, index

    def _records(self, delimiter: str) -> Iterator[Row]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for number, line in enumerate(_lines(self.path)):
                taken.append(line)
                yield line if number else line.removeprefix(BOM)

        csv.field_size_limit(LONGEST_ROW)
        reader = csv.reader(
            lines(),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE,
            skipinitialspace=delimiter != "\t",
            strict=True,
        )
        start = 1
        try:
            for cells in reader:
                yield Row(start, "".join(taken), cells=cells)
                start += len(taken)
                taken.clear()
        except csv.Error as error:
            raise _QuotingError(
                f"{self.path}, line {start}: a quoted cell is not closed where it ends ({error}). "
                "Double each quotation mark inside a quoted cell."
            ) from error


class _QuotingError(SetupError):
    pass


def _lines(path: Path) -> Iterator[str]:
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


def _find(cells: Sequence[str], names: Sequence[str]) -> int | None:
    for name in names:
        if name in cells:
            return cells.index(name)
        if alike := [index for index, cell in enumerate(cells) if same_name(cell, name)]:
            return alike[0]
    return None


def _state(value: object) -> object:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, int | float):
        return json.dumps(value)
    return value or None


def _cell(value: Cell) -> str:
    """Text that a spreadsheet shows as it is, and never runs."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = f"'{value}" if _FORMULA.match(value) else value
    if any(char in text for char in DELIMITERS + '"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
