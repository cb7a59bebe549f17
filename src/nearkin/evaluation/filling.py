"""Fill missing values in the customary way, for the distances that reject them."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.table import Field, Name, Schema, Table
from nearkin.table.columns import Column


def fill_missing(table: Table, schema: Schema, train: Ints) -> tuple[Table, list[Name]]:
    """Give each missing value the median or mode of the training rows.

    Returns:
        The table, which is the same object if it had no missing values, and the columns that have no value to give.
    """
    filled: dict[int, Column] = {}
    empty = []
    intervals = [own.members for own in schema.compounds if own.kind == "interval"]  # whose ends must stay in order
    for fields in [*intervals, *((field,) for field in schema.used if not any(field in own for own in intervals))]:
        values = np.sum([field.encode(table.column(field.position)) for field in fields], axis=0)
        missing = np.isnan(values)
        if not len(known := train[~missing[train]]):
            empty += [field.name for field in fields]
        elif missing.any():
            rows = np.where(missing, known[_typical(values[known], fields[0])], np.arange(len(table)))
            filled |= {field.position: table.column(field.position).take(rows) for field in fields}
    if not filled and not empty:
        return table, empty
    return Table(None, "python", table.names, len(table), lambda at: filled.get(at) or table.column(at)), empty


def _typical(values: Floats, field: Field) -> int:
    """Return the position of the mode, or of the lower median."""
    if field.is_category:
        return int(np.argmax(values == np.bincount(values.astype(np.int64)).argmax()))
    middle = (len(values) - 1) // 2
    return int(np.argpartition(values, middle)[middle])
