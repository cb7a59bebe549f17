"""Show the start of a table on a terminal."""

import polars as pl
from rich.cells import cell_len
from rich.console import Console

from nearkin.cli.notes import ROWS_ON_SCREEN, printable, say
from nearkin.messages import counted
from nearkin.report.cells import shown_columns
from nearkin.report.terminal import terminal_table

_LONGEST_CELL = 40
_BETWEEN_COLUMNS = 2
_LAST_KEPT = 2  # columns


def show_table(table: pl.DataFrame, rows: int | None = None, *, stderr: bool = False) -> None:
    """Print a table of so many rows in all, or as much as fits. Results come last, so middle columns give way."""
    console = Console(stderr=stderr, highlight=False)
    rows = table.height if rows is None else rows
    first, others = table.columns[: console.width], table.columns[console.width :]  # no more can fit
    start = table.head(ROWS_ON_SCREEN)[first + others[-_LAST_KEPT:]]
    start = pl.DataFrame([_readable(column) for column in start])
    widths = {c.name: max(map(cell_len, [c.name, *c.cells])) + _BETWEEN_COLUMNS for c in shown_columns(start)}
    while len(widths) > 2 and sum(widths.values()) > console.width + _BETWEEN_COLUMNS:
        del widths[list(widths)[max(1, len(widths) - _LAST_KEPT - 1)]]
    console.print(terminal_table({name: start[name].to_list() for name in widths}))
    hidden = [(rows - start.height, "more row"), (table.width - len(widths), "more column")]
    if more := [counted(count, noun) for count, noun in hidden if count]:
        say(f"... and {' and '.join(more)}." + " For all, use -o FILE or a pipe." * (not stderr))


def _readable(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column.alias(printable(column.name))
    texts = (None if cell is None else printable(str(cell)) for cell in column.to_list())
    short = [text if text is None or len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…" for text in texts]
    return pl.Series(printable(column.name), short, pl.String)
