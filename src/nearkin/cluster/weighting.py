"""Weigh columns for clustering, from the table alone."""

from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import xlogy

from nearkin.engine.plan import Floats, Ints
from nearkin.features.summary import Observed, observe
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
    codes = np.column_stack([_binned(column)[rows] for column in columns])
    weights = _leading_shares(codes) * [_tail_factor(column) for column in columns]
    return {column.field.name: float(weight) for column, weight in zip(columns, weights / weights.mean(), strict=True)}


def _binned(column: Observed) -> Ints:
    """Return a code for each row, or -1 for a gap. Ordered values share a few bins of about equal size."""
    values, counts = column.distinct
    codes = np.arange(len(values))
    if not column.field.is_category and len(values) > _BINS:
        codes = (2 * np.cumsum(counts) - counts) * _BINS // (2 * counts.sum())
    return np.append(codes, -1)[np.searchsorted(values, column.values)]  # NaN sorts last


def _leading_shares(codes: Ints) -> Floats:
    """Return each column's squared loading on the leading factor, relative to the largest, for codes by row."""
    links = np.sqrt(_information(codes))  # grows as a correlation does
    np.fill_diagonal(links, 0)
    if not links.any():
        return np.ones(len(links))
    shares: Floats = np.linalg.eigh(links).eigenvectors[:, -1] ** 2
    return np.maximum(shares / shares.max(), _LEAST_SHARE)


def _information(codes: Ints) -> Floats:
    """Return the mutual information of each two columns beyond what chance gives. A gap in either adds none."""
    (rows, width), present = codes.shape, codes >= 0
    starts = np.append(0, np.cumsum(codes.max(axis=0) + 1))
    owners, offsets = np.repeat(np.arange(width), np.diff(starts)), np.append(0, np.cumsum(present.sum(axis=1)))
    one_hot = csr_array((np.ones(offsets[-1]), (codes + starts[:-1])[present], offsets), (rows, len(owners)))
    by_code = one_hot.T.tocsr()
    joints = ((by_code[start:stop] @ one_hot).tocoo() for start, stop in pairwise(starts))
    return np.array([_information_with(joint, owners, width) for joint in joints]) / rows


def _information_with(joint: coo_array, owners: Ints, width: int) -> Floats:
    """Return rows times information, given the counts of one column's codes (down) with those of all (across)."""
    columns = owners[joint.col]
    down = np.bincount(columns * joint.shape[0] + joint.row, joint.data, width * joint.shape[0])
    down = down.reshape(width, joint.shape[0])
    across, rows = np.bincount(joint.col, joint.data, len(owners)), down.sum(axis=1)
    together = np.bincount(columns, xlogy(joint.data, joint.data), width) + xlogy(rows, rows)
    apart = xlogy(down, down).sum(axis=1) + np.bincount(owners, xlogy(across, across), width)
    freedom = (np.count_nonzero(down, axis=1) - 1) * (np.bincount(owners, across > 0, width) - 1)
    return np.where(freedom > 0, np.maximum(together - apart - freedom / 2, 0.0), 0.0)


def _tail_factor(column: Observed) -> float:
    if column.field.is_category or not column.range:
        return 1.0
    spread = (column.present - column.low) / column.range  # no power of these overflows
    kurtosis = float(np.mean((spread - spread.mean()) ** 4) / spread.var() ** 2)
    return (_NEUTRAL_KURTOSIS / max(kurtosis, _FLAT_KURTOSIS)) ** 2
