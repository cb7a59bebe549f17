"""Find copies of real rows, whichever types they were stored in."""

import datetime as dt
import math
from contextlib import suppress
from typing import Any

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.distinct import first_equal
from nearkin.spellings import truth_of
from nearkin.table import Field, Schema, Table
from nearkin.table.columns import Column, Labels, Numbers, from_quantity, to_quantity

_AS_TEXT = 1e-11  # relative: what a number may lose on its way through a text file


def respelled(table: Table, schema: Schema) -> Table:
    """Return a table in which cells that mean the same as the fitted ones, such as "1.0" and 1, are also spelled so."""
    fields = dict(zip(schema.locate(table, schema.used), schema.used, strict=True))

    def read(at: int) -> Column:
        return _respelled(table.column(at), fields[at]) if at in fields else table.column(at)

    return Table(None, table.library, table.names, len(table), read)


def _respelled(column: Column, field: Field) -> Column:
    if field.is_quantity or field.open_levels:
        if isinstance(column, Numbers):
            return column
        return Labels.of(column.codes, (_parsed(label) if isinstance(label, str) else label for label in column.labels))
    column, known = column.as_labels(), set(field.labels)
    if known.issuperset(column.labels):
        return column
    by_meaning = {_meaning(label): label for label in reversed(field.labels)}
    labels = (label if label in known else by_meaning.get(_meaning(label), label) for label in column.labels)
    return Labels.of(column.codes, labels)


def _parsed(text: str) -> Any:
    """Return the number, date or time that a text spells, None for a missing value, or else the text."""
    with suppress(ValueError):
        value, unit = to_quantity(text if (truth := truth_of(text)) is None else truth)
        return None if math.isnan(value) else from_quantity(value, unit)
    with suppress(ValueError):
        return dt.time.fromisoformat(text.strip())
    return text


def _meaning(label: Any) -> Any:
    label = _parsed(label) if isinstance(label, str) else label
    return float(_coarse(np.array(label), "number")) if isinstance(label, float) else label


def find_originals(synthetic: Table, real: Table, schema: Schema, fields: list[Field]) -> Ints:
    """Return the first real row that each synthetic row is a copy of, or -1.

    A distance of 0 would not do: missing values are skipped or charged for, and distinct values can be 0 apart.
    """
    ours, theirs = (schema.values(table, fields) for table in (synthetic, real))
    measured = [at for at, field in enumerate(fields) if field.is_quantity or field.open_levels]
    coarse_ours, coarse_theirs = (
        [_coarse(values, fields[at].unit) if at in measured else values for at, values in enumerate(columns)]
        for columns in (ours, theirs)
    )
    rows = first_equal(np.column_stack(coarse_ours), np.column_stack(coarse_theirs))
    near = np.flatnonzero(rows >= 0)
    near = near[np.any([own[near] != other[rows[near]] for own, other in zip(ours, theirs, strict=True)], axis=0)]
    if not len(near):
        return rows
    equal = first_equal(np.column_stack([values[near] for values in ours]), np.column_stack(theirs))
    rows[near[equal >= 0]], near = equal[equal >= 0], near[equal < 0]
    for at in measured:
        same = _one_is_rounded(ours[at][near], theirs[at][rows[near]], fields[at].unit)
        rows[near[~same]], near = -1, near[same]
    return rows


def _coarse(values: Floats, unit: str) -> Floats:
    """Round as the coarsest usual type does: numbers to float32, and times down to the second."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64) if unit == "number" else np.floor(values)


def _one_is_rounded(a: Floats, b: Floats, unit: str) -> Flags:
    """Tell whether values that are equal when coarse differ only by how one of them was stored."""
    coarse = _coarse(a, unit)
    if unit != "number":
        return ~(np.abs(a - b) >= 1e-3) | (a == coarse) | (b == coarse)
    with np.errstate(over="ignore"):
        printed = a.astype(np.float32).astype(str).astype(np.float64)
    slack = _AS_TEXT * np.abs(a) * ((a % 1 > 0) | (b % 1 > 0) | (np.abs(a) >= 1e15))
    rounded = [np.abs(value - stored) <= slack for value in (a, b) for stored in (coarse, printed)]
    return np.asarray(~(np.abs(a - b) > slack) | np.any(rounded, axis=0))
