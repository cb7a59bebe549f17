"""Read a table as if some of its cells were missing: those with a code for it, or some that are hidden for a test."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.arrays import Flags
from nearkin.checks import as_list
from nearkin.table import Table, per_column
from nearkin.table.columns import Column, Numbers, plain_label


def without_cells(table: Table, hidden: Callable[[int, Column], Flags | None]) -> Table:
    """Return the table with missing values where a function of a column's position and cells says so."""

    def read(at: int) -> Column:
        column = table.column(at)
        if (rows := hidden(at, column)) is None:
            return column
        if isinstance(column, Numbers):
            return replace(column, values=np.where(rows, np.nan, column.values))
        return replace(column, codes=np.where(rows, -1, column.codes)).take(np.arange(len(rows)))

    return Table(table.native, table.library, table.names, len(table), read)


def codes_by_column(missing_values: Any, table: Table) -> dict[Any, list[Any]]:
    """Return the further codes for a missing value that each column has. None and NaN always are."""
    if isinstance(missing_values, Mapping):
        given = per_column("missing_values", missing_values, table.names)
    else:
        given = dict.fromkeys(table.names, missing_values)
    codes = {name: [code for code in as_list(own) if plain_label(code) is not None] for name, own in given.items()}
    return {name: own for name, own in codes.items() if own}


def without_codes(table: Table, codes: Mapping[Any, list[Any]]) -> Table:
    """Return the table with missing values in place of the codes."""

    def hidden(at: int, column: Column) -> Flags | None:
        if not (own := codes.get(table.names[at])):
            return None
        labels, spellings = column.as_labels(), {*own, *(str(code).removesuffix(".0") for code in own)}
        return np.array([*(label in spellings for label in labels.labels), False])[labels.codes]

    return without_cells(table, hidden)
