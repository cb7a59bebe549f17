"""Fill missing values in the customary way, for the distances that reject them."""

from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.table import Field, Name, Table
from nearkin.table.columns import Column


def fill_missing(table: Table, fields: Sequence[Field], train: Ints) -> tuple[Table, list[Name]]:
    """Give each missing value the median or mode of the training rows.

    Returns:
        The table, which is the same object if it had no missing values, and the columns that have no value to give.
    """
    filled: dict[int, Column] = {}
    empty = []
    for field in fields:
        column = table.column(field.position)
        values = field.encode(column)
        missing = np.isnan(values)
        if not len(known := train[~missing[train]]):
            empty.append(field.name)
        elif missing.any():
            donor = known[_typical(values[known], field)]
            filled[field.position] = column.take(np.where(missing, donor, np.arange(len(table))))
    if not filled and not empty:
        return table, empty
    return Table(None, "python", table.names, len(table), lambda at: filled.get(at) or table.column(at)), empty


def _typical(values: Floats, field: Field) -> int:
    """Return the position of the mode, or of the lower median."""
    if field.is_category:
        return int(np.argmax(values == np.bincount(values.astype(np.int64)).argmax()))
    middle = (len(values) - 1) // 2
    return int(np.argpartition(values, middle)[middle])
