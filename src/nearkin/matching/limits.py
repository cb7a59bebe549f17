"""Which pairs are allowed: agreement on some columns, and calipers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.checks import as_list, check_positive
from nearkin.matching.arms import Names
from nearkin.matching.inputs import position_of
from nearkin.messages import NearkinError, Option
from nearkin.table import Field, Name, Schema, Table
from nearkin.table.columns import DAY, to_quantity
from nearkin.table.fields import as_numbers
from nearkin.table.infer import Inferred

Caliper: TypeAlias = float | Mapping[Any, Any] | Sequence[float | Mapping[Any, Any]] | None

_ROUNDING = 4 * np.finfo(np.float64).eps  # so that 0.8 is within 0.1 of 0.7


class Limits(NamedTuple):
    """The limits on pairs of the rows of one table."""

    strata: Ints  # rows must have the same number; -1 lacks a value that a limit needs, and matches nothing
    caliper_values: Floats  # (row, column with a caliper)
    persons: Ints | None  # the rows that have the same number count as one; None if each row is a person
    widths: Floats
    radius: float

    def take(self, rows: Ints) -> "Limits":
        """Return the limits of some of the rows."""
        persons = None if self.persons is None else self.persons[rows]
        return self._replace(
            strata=self.strata[rows], caliper_values=self.caliper_values.take(rows, 0), persons=persons
        )


def split_caliper(caliper: Caliper) -> tuple[float, dict[Name, Any]]:
    """Return the caliper that names no column, or infinity, and those by column."""
    number, by_column = math.inf, dict[Name, Any]()
    for part in [] if caliper is None else as_list(caliper):
        if isinstance(part, Mapping):
            by_column |= part
        else:
            number = min(number, check_positive("A caliper without a column", part, zero=True, infinity=True))
    return number, by_column


def read_limits(
    table: Table, schema: Schema, exact: Names, radius: float, by_column: dict[Name, Any], scores: Floats | None
) -> Limits:
    """Read the columns that the limits name. If there are scores, the radius is in their standard deviations."""
    caliper_values, widths = np.empty((len(table), len(by_column))), np.empty(len(by_column))
    for at, (name, width) in enumerate(by_column.items()):
        caliper_values[:, at], widths[at] = _read_caliper(table, schema, name, width)
    if scores is not None and radius < math.inf:
        caliper_values = np.column_stack([caliper_values, scores])
        widths, radius = np.append(widths, radius * scores.std(ddof=1)), math.inf

    strata, usable = np.zeros(len(table), np.int64), ~np.isnan(caliper_values).any(axis=1)
    for name in [] if exact is None else as_list(exact):
        values = _exact_values(table, schema, name)
        levels, codes = np.unique(values, return_inverse=True)
        strata = np.unique(strata * len(levels) + codes, return_inverse=True)[1]
        usable &= ~np.isnan(values)
    return Limits(np.where(usable, strata, -1), caliper_values, None, widths, radius)


def _exact_values(table: Table, schema: Schema, name: Name) -> Floats:
    """Read a column as the distance does, or as it would read a category."""
    column = table.column(position_of("exact", name, table))
    field = next((field for field in schema.used if field.name == name), None)
    if field is None:
        alone = Table(None, table.library, [name], len(table), lambda _: column)
        field = Schema.fit(alone, [Inferred("nominal")]).fields[0]
    return field.encode(column)


def _read_caliper(table: Table, schema: Schema, name: Name, width: Any) -> tuple[Floats, float]:
    """Return the values of a column that has a caliper, and the caliper in their unit."""
    column = table.column(position := position_of("caliper", name, table))
    field = next((field for field in schema.used if field.name == name), None)
    if field is not None and field.is_category and field.labels:
        raise NearkinError(
            f"Column {name!r} is {field.kind}, so a caliper can't measure it. Use ",
            Option("exact", [name]),
            ", or make it a quantity with ",
            Option("kinds", {name: "quantitative"}),
            ".",
        )
    if field is None or field.is_category or field.open_levels:
        field = Field(name, position, "quantitative", unit=as_numbers(name, column).unit)
    values = field.encode(column)
    width = _width(field, width)
    return values, width + _ROUNDING * np.fmax.reduce(np.abs(values), initial=0.0)


def _width(field: Field, given: Any) -> float:
    what = f"The caliper of column {field.name!r}"
    is_span = isinstance(given, np.timedelta64) or hasattr(given, "total_seconds")
    if is_span and field.unit != "number":
        return check_positive(what, to_quantity(given)[0], zero=True)
    if field.unit in ("time", "duration"):
        raise NearkinError(f"{what} must be a timedelta, as the column has {field.unit}s, not {given!r}.")
    return check_positive(what, given, zero=True, infinity=True) * (DAY if field.unit == "date" else 1)
