"""HTML that needs no network. Every function escapes the text it is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

STYLE = """
:root { color-scheme: light dark; --line: #8884; --a: #2f6fde; --b: #e08a1e; --c: #c23b6e; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: auto; padding: 1rem; }
h2 { font-size: 1.1rem; margin-top: 2.2rem; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .8rem 0; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid var(--line); text-align: left; }
.n { text-align: right; white-space: nowrap; }
svg { max-width: 100%; height: auto; display: block; font-size: 12px; }
svg text { fill: currentColor; }
"""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def is_numeric(self, column: int) -> bool:
        cells = (row[column].strip("$%-").replace(",", "").replace(".", "") for row in self.rows)
        return column > 0 and all(cell == "" or cell.isdigit() for cell in cells)


def page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{STYLE}</style>'
        f"<h1>{escape(title)}</h1>{''.join(parts)}</html>\n"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(content: Table) -> str:
    classes = [' class="n"' * content.is_numeric(n) for n in range(len(content.header))]

    def line(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(classes, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{escape(cell)}</{tag}>' for kind, cell in pairs)}</tr>"

    body = "".join(line("td", row) for row in content.rows)
    return f"{heading(content.title)}<table>{line('th', content.header)}{body}</table>"
