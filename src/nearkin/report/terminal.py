"""A table for a terminal."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

from nearkin.report.cells import shown_columns
from nearkin.table import TableLike


def terminal_table(table: TableLike) -> Table:
    """Lay out a frame, or a mapping of names to columns, for Rich. No text in it is read as markup."""
    columns = shown_columns(table)
    headers = (Column(Text(c.name), justify="right" if c.numeric else "left", overflow="fold") for c in columns)
    result = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in zip(*(column.cells for column in columns), strict=True):
        result.add_row(*map(Text, row))
    return result
