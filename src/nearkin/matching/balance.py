"""How alike the cases and their controls are, column by column."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.messages import Option, listing, warn
from nearkin.table import Field, Name, Schema, Table
from nearkin.table.columns import DAY, Column

_UNITS = {"number": None, "date": "days since 1970", "duration": "seconds", "time": "seconds since midnight"}
_MOST_SMD = 0.1  # the usual limit of a standardised difference that can be neglected


class _Sample(NamedTuple):
    rows: Ints | slice
    weights: Floats


class _Lines(NamedTuple):
    column: Name
    levels: list[str | None]
    means: Floats  # (sample, level)
    variances: Floats


def balance_of(table: Table, schema: Schema, matched: Ints, pool_weights: Floats) -> dict[str, NDArray[Any]]:
    """Return the columns of the balance table, for a table of the cases and then the pool."""
    size, controls = len(table) - len(pool_weights), np.flatnonzero(pool_weights)
    samples = [
        _Sample(slice(size), np.ones(size)),
        _Sample(slice(size, None), np.ones(len(table) - size)),
        _Sample(matched, np.ones(len(matched))),
        _Sample(size + controls, pool_weights[controls]),
    ]
    columns = zip(schema.used, schema.locate(table, schema.used), schema.values(table, schema.used), strict=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [part for field, at, values in columns for part in _summaries(field, table.column(at), values, samples)]
        means = np.hstack([lines.means for lines in parts])
        spread = np.sqrt(np.hstack([lines.variances for lines in parts])[:2].mean(axis=0))
        before, after = (np.where(diff == 0, 0.0, diff / spread) for diff in means[::2] - means[1::2])
    return {
        "column": np.array([str(lines.column) for lines in parts for _ in lines.levels], object),
        "level": np.array([level for lines in parts for level in lines.levels], object),
        "cases_before": means[0],
        "pool_before": means[1],
        "smd_before": before,
        "cases_after": means[2],
        "pool_after": means[3],
        "smd_after": after,
        "imbalanced": np.abs(after) > _MOST_SMD,
    }


def flag_imbalances(balance: dict[str, NDArray[Any]]) -> list[str]:
    """Warn of the imbalanced columns, and return them, worst first."""
    sizes, worst = np.abs(balance["smd_after"]), dict[str, float]()
    for line in np.argsort(-sizes, kind="stable")[: balance["imbalanced"].sum()]:
        worst.setdefault(balance["column"][line], float(sizes[line]))
    if worst:
        columns = listing((f"{name!r} ({smd:.2f})" for name, smd in worst.items()), str)
        problem = f"After matching, the standardised difference is still over {_MOST_SMD} in {columns}."
        warn(problem, " For closer pairs, use ", Option("caliper"), " or ", Option("exact"), ".")
    return list(worst)


def _summaries(field: Field, column: Column, values: Floats, samples: list[_Sample]) -> Iterator[_Lines]:
    """Yield the lines for a column's values, and one for its missing values."""
    missing = np.isnan(values)
    if field.is_quantity:
        values = values / DAY if field.unit == "date" else values
        means, variances = np.transpose([_moments(values[rows], weights) for rows, weights in samples])[:, :, None]
        yield _Lines(field.name, [_UNITS[field.unit]], means, variances)
    elif not missing.all():
        # A frozen distance may not know every label, so some are named as the table spells them.
        levels = np.unique(values[~missing])
        codes, examples = np.where(missing, -1, np.searchsorted(levels, values)), np.empty(len(levels) + 1, np.int64)
        examples[codes] = np.arange(len(codes))
        spelled, shares = column.take(examples[:-1]).as_labels(), _shares(codes, len(levels), samples)
        names = [
            str(spelled.labels[code] if label is None or field.open_levels else label)
            for label, code in zip(field.decode(levels), spelled.codes, strict=True)
        ]
        yield _Lines(field.name, list(names), shares, shares * (1 - shares))
    if missing.any():
        shares = _shares(missing.astype(np.int64), 2, samples)[:, 1:]
        yield _Lines(field.name, ["(missing)"], shares, shares * (1 - shares))


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean and the unweighted variance of the values that are not missing."""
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
