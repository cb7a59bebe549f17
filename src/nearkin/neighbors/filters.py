"""The columns that say which rows a query may have: `exact`, `caliper`, `before` and `group`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from nearkin.arrays import Flags, Floats
from nearkin.checks import as_list, check_positive
from nearkin.engine.runtime.layout import by_row
from nearkin.engine.search.filters import EARLIER, EQUAL
from nearkin.messages import NearkinError, Option, suggestion
from nearkin.rows import Rows
from nearkin.table import Field, Name, Schema, Table
from nearkin.table.columns import DAY, Numbers, to_quantity
from nearkin.table.kinds import Inferred
from nearkin.table.series import read_column

Names: TypeAlias = Name | Sequence[Name] | None
Caliper: TypeAlias = float | Mapping[Any, Any] | Sequence[float | Mapping[Any, Any]] | None

_ROUNDING = 4 * np.finfo(np.float64).eps  # so that 0.8 is within 0.1 of 0.7


@dataclass(frozen=True)
class Filters:
    """Columns whose values are the engine's keys, and last perhaps the one of the groups."""

    schema: Schema
    fields: tuple[Field, ...]
    limits: Floats  # (key, least and greatest difference from the query)
    radius: float

    @classmethod
    def fit(
        cls, rows: Rows, schema: Schema, exact: Names, caliper: Caliper, before: Name = None, group: Name = None
    ) -> Self:
        """Read the columns as a distance with this schema does, or else as labels and as quantities."""
        radius, widths = split_caliper(caliper)
        equal = [_labelled(rows, schema, "exact", name) for name in ([] if exact is None else as_list(exact))]
        near = [_ordered(rows, schema, "caliper", name) for name in widths]
        earlier = [] if before is None else [_ordered(rows, schema, "before", before)]
        grouped = [] if group is None else [_labelled(rows, schema, "group", group)]
        largest: Any = rows.map(partial(_largest, schema, near)).reduce(np.maximum.reduce) if near else []
        reaches = [
            _width(field, widths[field.name]) + _ROUNDING * own for field, own in zip(near, largest, strict=True)
        ]
        limits = [EQUAL] * len(equal) + [(-reach, reach) for reach in reaches] + [EARLIER] * len(earlier)
        return cls(schema, (*equal, *near, *earlier, *grouped), np.reshape(limits, (-1, 2)), radius)

    def values(self, table: Table) -> Floats:
        """Return the columns' values by (row, field)."""
        return _values(self.schema, self.fields, table)

    def after(self, encode: Callable[[Table], Floats], table: Table) -> Floats:
        """Return the rows' features, followed by their `values`."""
        return np.hstack([encode(table), self.values(table)])


def split_caliper(caliper: Caliper) -> tuple[float, dict[Name, Any]]:
    """Return the caliper that names no column, or infinity, and those by column."""
    number, by_column = math.inf, dict[Name, Any]()
    for part in [] if caliper is None else as_list(caliper):
        if isinstance(part, Mapping):
            by_column |= part
        else:
            number = min(number, check_positive("A caliper without a column", part, zero=True, infinity=True))
    return number, by_column


def position_of(what: str, name: Name, table: Table) -> int:
    """Return the position of the column that an option names."""
    if name not in table.names:
        raise NearkinError(Option(what), f" has the unknown column {name!r}. {suggestion(name, table.names)}")
    return table.names.index(name)


def read_mask(where: Any, rows: int) -> Flags:
    """Read a truth value for each fitted row. A missing one is false."""
    mask = where
    if not (isinstance(where, np.ndarray) and where.dtype == np.bool_):
        column = read_column(where).as_labels() if np.ndim(where) == 1 else None
        if column is None or not all(isinstance(label, bool) for label in column.labels):
            raise NearkinError("`where` takes true or false for each fitted row, such as table['age'] > 50.")
        mask = column.mapped(column.labels) > 0
    if mask.shape != (rows,):
        raise NearkinError(f"`where` has {mask.size:,} values, but there are {rows:,} fitted rows, with any removed.")
    return mask


def _values(schema: Schema, fields: Sequence[Field], table: Table) -> Floats:
    if not (fields and len(table)):
        return np.empty((len(table), len(fields)))
    return by_row([own.encode(table.column(at)) for own, at in zip(fields, schema.locate(table, fields), strict=True)])


def _largest(schema: Schema, fields: Sequence[Field], table: Table) -> Floats:
    return np.fmax.reduce(np.abs(_values(schema, fields, table)), axis=0, initial=0.0)


def _field_alone(rows: Rows, position: int, kind: str) -> Field:
    kinds = [kind if at == position else "ignore" for at in range(len(rows.head.names))]
    return rows.anew().fit_schema(kinds).fields[position]


def _labelled(rows: Rows, schema: Schema, what: str, name: Name) -> Field:
    position = position_of(what, name, rows.head)
    if field := next((field for field in schema.used if field.name == name), None):
        return field
    column = rows.head.column(position)
    is_number = isinstance(column, Numbers) and rows.in_memory and np.isfinite(column.values).any()
    return _field_alone(rows, position, "quantitative" if is_number else Inferred("nominal"))


def _ordered(rows: Rows, schema: Schema, what: str, name: Name) -> Field:
    position, field = position_of(what, name, rows.head), next((f for f in schema.used if f.name == name), None)
    if field is not None and field.is_category and field.labels:
        raise NearkinError(
            f"Column {name!r} is {field.kind}, so {'a caliper' if what == 'caliper' else what} can't measure it. Use ",
            Option("exact", [name]),
            ", or make it a quantity with ",
            Option("kinds", {name: "quantitative"}),
            ".",
        )
    if field is None or field.is_category or field.open_levels:
        is_ordered = getattr(rows.head.column(position), "ordered", False)
        field = _field_alone(rows, position, "ordinal" if is_ordered else "quantitative")
    return replace(field, cycle=None)


def _width(field: Field, given: Any) -> float:
    what = f"The caliper of column {field.name!r}"
    is_span = isinstance(given, np.timedelta64) or hasattr(given, "total_seconds")
    if is_span and field.unit != "number":
        return check_positive(what, to_quantity(given)[0], zero=True)
    if field.unit in ("time", "duration"):
        raise NearkinError(f"{what} must be a timedelta, as the column has {field.unit}s, not {given!r}.")
    return check_positive(what, given, zero=True, infinity=True) * (DAY if field.unit == "date" else 1)
