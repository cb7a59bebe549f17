"""Which pairs are allowed: agreement on some columns, and calipers."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.neighbors.filters import Filters, Names
from nearkin.sources import rows_of
from nearkin.table import Name, Schema, Table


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


def read_limits(
    table: Table, schema: Schema, exact: Names, radius: float, by_column: dict[Name, Any], scores: Floats | None
) -> Limits:
    """Read the columns that the limits name. If there are scores, the radius is in their standard deviations."""
    filters = Filters.fit(rows_of(table), schema, exact, by_column)
    values, count = filters.values(table), len(filters.fields) - len(by_column)
    caliper_values, widths = values[:, count:].copy(), filters.limits[count:, 1].copy()
    if scores is not None and radius < math.inf:
        caliper_values = np.column_stack([caliper_values, scores])
        widths, radius = np.append(widths, radius * scores.std(ddof=1)), math.inf

    strata = np.zeros(len(table), np.int64)
    for own in values.T[:count]:
        levels, codes = np.unique(own, return_inverse=True)
        strata = np.unique(strata * len(levels) + codes, return_inverse=True)[1]
    return Limits(np.where(np.isnan(values).any(axis=1), -1, strata), caliper_values, None, widths, radius)
