"""Weigh columns for clustering, from the table alone."""

from itertools import combinations

import numpy as np

from nearkin.distances.observed import Observed, observe
from nearkin.engine.plan import Floats, Ints
from nearkin.table import Kinds, Name, Schema, TableLike, as_table

_BINS = 5
_MOST_ROWS = 20_000  # of a longer table, a sample shows which columns go together
_LEAST_SHARE = 1e-3  # of the largest, so that every column still tells rows apart
_FLAT_KURTOSIS = 1.8  # of evenly spread numbers; a column of two values gains nothing by going below it
_NEUTRAL_KURTOSIS = 2.0  # of numbers that count as much as a category


def cluster_weights(X: TableLike, *, kinds: Kinds = None) -> dict[Name, float]:
    """Return `weights` for `HEOM(scale="std")` that favour the columns in which groups are likely to show.

    Groups make columns depend on each other, so a column counts by its squared loading on the leading factor of
    their mutual information. Numbers and levels are also divided by their squared kurtosis, since a long tail would
    get a cluster of its own. The weights are positive and average 1.

    Args:
        X: The table to be clustered, without its classes.
        kinds: The kind, or the list of levels, of some columns. Give the distance the same.
    """
    table = as_table(X)
    schema = Schema.fit(table, kinds)
    columns = [column.on_its_scale() for column in observe(schema, table, None)]
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    weights = _shares([_binned(column)[rows] for column in columns]) * [_tail_factor(column) for column in columns]
    return {column.field.name: float(weight) for column, weight in zip(columns, weights / weights.mean(), strict=True)}


def _binned(column: Observed) -> Ints:
    """Return a code for each row, or -1 for a gap. Ordered values share a few bins of about equal size."""
    values, counts = column.distinct
    codes = np.arange(len(values))
    if not column.field.is_category and len(values) > _BINS:
        codes = (2 * np.cumsum(counts) - counts) * _BINS // (2 * counts.sum())
    return np.append(codes, -1)[np.searchsorted(values, column.values)]  # NaN sorts last


def _shares(codes: list[Ints]) -> Floats:
    """Return each column's squared loading on the leading factor, relative to the largest."""
    links = np.zeros((len(codes), len(codes)))
    for a, b in combinations(range(len(codes)), 2):
        links[a, b] = links[b, a] = np.sqrt(_information(codes[a], codes[b]))  # grows as a correlation does
    if not links.any():
        return np.ones(len(codes))
    shares: Floats = np.linalg.eigh(links).eigenvectors[:, -1] ** 2
    return np.maximum(shares / shares.max(), _LEAST_SHARE)


def _information(a: Ints, b: Ints) -> float:
    """Return the mutual information beyond what chance gives. A row with a gap in either column adds none."""
    both = (a >= 0) & (b >= 0)
    if not both.any():
        return 0.0
    a, b = a[both], b[both]
    left, right, joint = (np.unique(codes, return_counts=True)[1] for codes in (a, b, a * (b.max() + 1) + b))
    if min(len(left), len(right)) < 2:
        return 0.0
    chance = (len(left) - 1) * (len(right) - 1) / (2 * len(a))
    return max(0.0, _entropy(left) + _entropy(right) - _entropy(joint) - chance) * float(both.mean())


def _entropy(counts: Ints) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def _tail_factor(column: Observed) -> float:
    if column.field.is_category or not column.range:
        return 1.0
    spread = (column.present - column.low) / column.range  # no power of these overflows
    kurtosis = float(np.mean((spread - spread.mean()) ** 4) / spread.var() ** 2)
    return (_NEUTRAL_KURTOSIS / max(kurtosis, _FLAT_KURTOSIS)) ** 2
