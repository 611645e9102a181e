"""Tables of JSON objects: one a line, or one array of them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sidecar.core.errors import RequestError, SetupError
from sidecar.core.textfile import LARGEST_FILE, read_text
from sidecar.tools.tables.rows import BOM, Cell, Row, as_state, find_column, read_lines
from sidecar.wire import exact
from sidecar.wire.parsing import parse_json


class JsonLines:
    kind = "JSONL"

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path, self._names = path, names
        self.count = 0
        self.columns: set[str] = set()
        for row in self.rows():
            self.count += row.role == "data"
            self.columns.update(name for name, _ in row.fields)
        present = sorted(self.columns)
        if (index := find_column(present, names)) is None:
            raise SetupError(f"{path}: no row has a field {' or '.join(names)} (--column).")
        self.column = present[index]

    def rows(self) -> Iterator[Row]:
        for number, raw in enumerate(read_lines(self.path), start=1):
            yield self._row(f"line {number}", raw) if raw.strip(BOM).strip() else Row("", raw)

    def extended(self, row: Row, added: Mapping[str, Cell]) -> str:
        if row.role != "data":
            return row.raw
        before, brace, after = row.raw.rpartition("}")
        fields = json.dumps(added, ensure_ascii=False)[1:-1]
        return f"{before}{', ' if row.fields else ''}{fields}{brace}{after}"

    def _row(self, where: str, raw: str) -> Row:
        hint = " JSONL has one object a line." * (self.kind == "JSONL")
        try:
            fields = parse_json(raw.encode(), LARGEST_FILE, any_value=True)
        except RequestError as error:
            problem = error.problem.replace("the body", "this").replace(" line 1,", "")
            raise SetupError(f"{self.path}, {where}: {problem}.{hint}") from error
        if not isinstance(fields, dict):
            raise SetupError(f"{self.path}, {where}: must be an object.{hint}")
        pairs = list(fields.items())
        index = find_column(list(fields), self._names)
        return Row(where, raw, "data", pairs, None if index is None else as_state(pairs[index][1]))


class JsonArray(JsonLines):
    """It is written back with one entry a line."""

    kind = "JSON"

    def rows(self) -> Iterator[Row]:
        yield Row("", "[")
        for number, entry in enumerate(self._entries(), start=1):
            yield Row("", ",\n" if number > 1 else "\n")
            yield self._row(f"entry {number}", exact.dumps(entry))
        yield Row("", "\n]\n")

    def _entries(self) -> Any:
        try:
            content = read_text(self.path).encode()
            return parse_json(content, LARGEST_FILE, exact_numbers=True, any_value=True)
        except RequestError as error:
            raise SetupError(
                f"{self.path}: {error.problem.replace('the body', 'this')}."
            ) from error
