"""A table for a terminal."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

from nearkin.report.cells import Shown, shown_columns
from nearkin.table import TableLike

_SHORT = 20  # characters


def terminal_table(table: TableLike) -> Table:
    """Lay out a frame, or a mapping of names to columns, for Rich. No text in it is read as markup."""
    columns = shown_columns(table)
    result = Table(*map(_header, columns), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in zip(*(column.cells for column in columns), strict=True):
        result.add_row(*map(Text, row))
    return result


def _header(column: Shown) -> Column:
    """Where room is short, headers and long texts wrap before short texts do."""
    short = not column.numeric and max(map(len, [column.name, *column.cells])) <= _SHORT
    return Column(Text(column.name), justify="right" if column.numeric else "left", overflow="fold", no_wrap=short)
