"""How alike the cases and their controls are, column by column."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.plan import Floats, Ints
from nearkin.table import Field, Name, Schema, Table
from nearkin.table.columns import DAY, Column

_UNITS = {"number": None, "date": "days since 1970", "duration": "seconds", "time": "seconds since midnight"}


class _Sample(NamedTuple):
    rows: Ints | slice
    weights: Floats


class _Lines(NamedTuple):
    column: Name
    levels: list[str | None]
    means: Floats  # (sample, level)
    variances: Floats


class Balance:
    """A table of `size` cases and then the pool, and the pairs made of their rows."""

    def __init__(self, table: Table, schema: Schema, size: int, cases: Ints, controls: Ints) -> None:
        self._columns = list(zip(schema.used, map(table.column, schema.locate(table, schema.used)), strict=True))
        self._rows, self._size, self._cases, self._controls = len(table), size, cases.copy(), size + controls

    def _samples(self) -> list[_Sample]:
        """Return the cases and the pool, before and after. Each matched case shares its weight among its controls."""
        matched, counts = np.unique(self._cases, return_counts=True)
        return [
            _Sample(slice(self._size), np.ones(self._size)),
            _Sample(slice(self._size, None), np.ones(self._rows - self._size)),
            _Sample(matched, np.ones(len(matched))),
            _Sample(self._controls, np.repeat(1 / counts, counts)),
        ]

    def summary(self) -> dict[str, NDArray[Any]]:
        """Return the columns of the balance table."""
        samples = self._samples()
        with np.errstate(invalid="ignore", divide="ignore"):
            parts = [lines for field, column in self._columns for lines in _summaries(field, column, samples)]
            all_cases, pool, matched, controls = np.hstack([lines.means for lines in parts])
            spread = np.sqrt(np.hstack([lines.variances for lines in parts])[:2].mean(axis=0))
            before, after = (np.where(gap == 0, 0.0, gap / spread) for gap in (all_cases - pool, matched - controls))
        return {
            "column": np.array([str(lines.column) for lines in parts for _ in lines.levels], object),
            "level": np.array([level for lines in parts for level in lines.levels], object),
            "cases_before": all_cases,
            "pool_before": pool,
            "smd_before": before,
            "cases_after": matched,
            "pool_after": controls,
            "smd_after": after,
        }


def _summaries(field: Field, column: Column, samples: list[_Sample]) -> Iterator[_Lines]:
    """Yield the lines for a column's values, and one for its gaps."""
    values = field.encode(column)
    gaps = np.isnan(values)
    if field.is_quantity:
        values = values / DAY if field.unit == "date" else values
        means, variances = np.transpose([_moments(values[rows], weights) for rows, weights in samples])[:, :, None]
        yield _Lines(field.name, [_UNITS[field.unit]], means, variances)
    elif not gaps.all():
        # A frozen distance may not know every label, so the codes only put them in order.
        column = column.as_labels()
        code_of = np.full(len(column.labels) + 1, math.nan)
        code_of[column.codes] = values
        order = np.argsort(code_of)[: np.count_nonzero(code_of == code_of)]
        shares = _shares(column.codes, len(column.labels), samples)[:, order]
        yield _Lines(field.name, [str(column.labels[code]) for code in order], shares, shares * (1 - shares))
    if gaps.any():
        shares = _shares(gaps.astype(np.int64), 2, samples)[:, 1:]
        yield _Lines(field.name, ["(missing)"], shares, shares * (1 - shares))


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean and the plain variance of the values that are not gaps."""
    present = ~np.isnan(values)
    if not present.any():
        return math.nan, math.nan
    values, origin = values[present], values[present.argmax()]  # a constant column must have no spread at all
    values = values - origin
    return origin + np.average(values, weights=weights[present]), values.var(ddof=min(1, len(values) - 1))


def _shares(codes: Ints, count: int, samples: list[_Sample]) -> Floats:
    """Return each sample's share of each code, among the rows that have one."""
    totals = np.array([np.bincount(codes[rows] + 1, weights, count + 1)[1:] for rows, weights in samples])
    return totals / totals.sum(axis=1, keepdims=True)
