"""CSV and TSV, as spreadsheets and people save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from sidecar.core.errors import SetupError
from sidecar.tools.tables.rows import BOM, LONGEST_ROW, Cell, Row, as_state, find_column, read_lines

ROWS_ABOVE_HEADER = 20
DELIMITERS = ",;\t|"
TSV_SUFFIXES = (".tsv", ".tab")
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")


@dataclass(frozen=True)
class _Record:
    line: int  # where it starts
    raw: str
    cells: Sequence[str]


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
        for record in self._records(self._delimiter):
            row = Row(f"line {record.line}", record.raw, cell_count=len(record.cells))
            if record.line == self._header.line:
                yield replace(row, role="header")
            elif record.line < self._header.line or not (row.raw.strip("\r\n ") or width == 1):
                yield row
            else:
                self._check(record, width)
                text = record.cells[self._index] if self._index < len(record.cells) else ""
                fields = list(zip(self._header.cells, record.cells, strict=False))
                yield replace(row, role="data", fields=fields, state=as_state(text))

    def extended(self, row: Row, added: Mapping[str, Cell]) -> str:
        if row.role == "other":
            return row.raw
        text = row.raw.rstrip("\r\n")
        ending = row.raw[len(text) :]
        # Under the header's last column, however many cells this row has.
        missing = len(self._header.cells) - max(1, row.cell_count)
        text = text + self._delimiter * missing if missing >= 0 else text[:missing]
        cells = map(_cell, added if row.role == "header" else added.values())
        return self._delimiter.join((text, *cells)) + self._delimiter * -missing + ending

    def _check(self, row: _Record, width: int) -> None:
        where, extra = f"{self.path}, line {row.line}", len(row.cells) - width
        if extra > 0 and not row.raw.rstrip("\r\n").endswith(self._delimiter * extra):
            problem = f"more cells than the header. Quote text that holds {self._delimiter!r}"
            raise SetupError(f"{where}: {problem}.")
        if self._delimiter == "\t" and any(_swallows_rows(cell, width) for cell in row.cells):
            raise SetupError(f"{where}: a quotation mark swallows the rows below. Double it.")

    def _is_plain_tsv(self) -> bool:
        """Many programs quote nothing in a TSV. Then every line has the header's tabs."""
        tabs = len(self._header.cells) - 1
        body = islice(read_lines(self.path), self._header.line, None)
        return self.kind == "TSV" and all(line.count("\t") == tabs for line in body if line.strip())

    def _find_header(self, names: Sequence[str]) -> tuple[str, _Record, int]:
        """The widest row near the top that names the column, under any delimiter."""
        found = []
        usual = "\t" if self.path.suffix.lower() in TSV_SUFFIXES else ","
        for delimiter in dict.fromkeys(usual + DELIMITERS):
            with suppress(_QuotingError):  # as happens under the wrong delimiter
                for row in islice(self._records(delimiter), ROWS_ABOVE_HEADER):
                    if (index := find_column(row.cells, names)) is not None:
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

    def _records(self, delimiter: str) -> Iterator[_Record]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for number, line in enumerate(read_lines(self.path)):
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
                yield _Record(start, "".join(taken), cells)
                start += len(taken)
                taken.clear()
        except csv.Error as error:
            raise _QuotingError(
                f"{self.path}, line {start}: a quoted cell is not closed where it ends ({error}). "
                "Double each quotation mark inside a quoted cell."
            ) from error


def _swallows_rows(cell: str, width: int) -> bool:
    return "\n" in cell and ("\t" in cell or width == 1)


class _QuotingError(SetupError):
    pass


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
