"""How alike the cases and their controls are, column by column."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.plan import Floats, Ints
from nearkin.matching.limits import DAY
from nearkin.table import Field, Schema, Table

_MEANS = {"number": None, "date": "days since 1970", "duration": "seconds", "time": "seconds since midnight"}


class _Sample(NamedTuple):
    rows: Ints | slice
    weights: Floats


def balance_columns(table: Table, schema: Schema, size: int, cases: Ints, controls: Ints) -> dict[str, NDArray[Any]]:
    """Return the balance table for a table of `size` cases and then the pool, and the pairs made of their rows.

    Each matched case counts once, and shares that weight among its controls.
    """
    matched, counts = np.unique(cases, return_counts=True)
    samples = [
        _Sample(slice(size), np.ones(size)),
        _Sample(slice(size, None), np.ones(len(table) - size)),
        _Sample(matched, np.ones(len(matched))),
        _Sample(size + controls, np.repeat(1 / counts, counts)),
    ]
    names, levels, means, variances = list[str](), list[str | None](), list[Floats](), list[Floats]()
    with np.errstate(invalid="ignore", divide="ignore"):
        for field, position in zip(schema.used, schema.locate(table, schema.used), strict=True):
            for lines, mean, variance in _summaries(field, table, position, samples):
                names += [str(field.name)] * len(lines)
                levels += lines
                means.append(mean)
                variances.append(variance)
        all_cases, pool, matched_cases, matches = np.hstack(means)
        spread = np.sqrt(np.hstack(variances)[:2].mean(axis=0))
        before, after = (np.where(gap == 0, 0.0, gap / spread) for gap in (all_cases - pool, matched_cases - matches))
    return {
        "column": np.array(names, object),
        "level": np.array(levels, object),
        "cases_before": all_cases,
        "pool_before": pool,
        "smd_before": before,
        "cases_after": matched_cases,
        "pool_after": matches,
        "smd_after": after,
    }


def _summaries(
    field: Field, table: Table, position: int, samples: list[_Sample]
) -> Iterator[tuple[list[str | None], Floats, Floats]]:
    """Yield some lines of the table for a column: their names, and their means and variances by sample."""
    values = field.encode(table.column(position))
    gaps = np.isnan(values)
    if field.is_quantity:
        values = values / DAY if field.unit == "date" else values
        means, variances = np.transpose([_moments(values[rows], weights) for rows, weights in samples])[:, :, None]
        yield [_MEANS[field.unit]], means, variances
    elif not gaps.all():
        # A frozen distance may not know every label, so the codes only put them in order.
        column = table.column(position).as_labels()
        code_of = np.full(len(column.labels) + 1, math.nan)
        code_of[column.codes] = values
        order = np.argsort(code_of)[: np.count_nonzero(code_of == code_of)]
        shares = _shares(column.codes, len(column.labels), samples)[:, order]
        yield [str(column.labels[code]) for code in order], shares, shares * (1 - shares)
    if gaps.any():
        shares = _shares(gaps.astype(np.int64), 2, samples)[:, 1:]
        yield ["(missing)"], shares, shares * (1 - shares)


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
