"""Tables on standard output, and progress on standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table as RichTable

from sidecar.api.pages.page import Table

BAR_WIDTH = 30


def print_table(content: Table) -> None:
    table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(content.header):
        table.add_column(
            name, justify="right" if content.is_numeric(column) else "left", overflow="fold"
        )
    for row in content.rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print("\n".join(filter(None, (content.title, content.note))), table)


def print_bars(shares: Mapping[str, float]) -> None:
    grid = RichTable.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(justify="right")
    for name, share in shares.items():
        grid.add_row(name, f"{share:.0%}", "█" * round(share * BAR_WIDTH))
    Console(markup=False, emoji=False, highlight=False).print(grid)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar."""
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
