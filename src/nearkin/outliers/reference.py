"""The fitted rows by which all rows are judged."""

import numpy as np

from nearkin.arrays import Ints
from nearkin.engine.clustering.canonical import Canonical

CALIBRATED_ROWS = 4000  # the first reference rows, from which it is learned what is ordinary
_MOST_ROWS = 20_000
_BEYOND_CHANCE = 20  # times as many copies as independent columns would give


def reference_rows(distinct: Canonical) -> Ints:
    """Return which distinct rows stand for the table, in a random order that doesn't depend on the table's.

    A row is repeated only as far as chance explains its copies. So a table of categories keeps its frequencies, while
    a record that was entered thirty times neither hides itself nor becomes the norm.
    """
    sizes = distinct.sizes
    if sizes.max() > 1:
        expected = np.full(len(sizes), float(sizes.sum()))
        for column in distinct.rows.T:
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            expected *= counts[codes] / len(sizes)
        sizes = np.clip(np.round(_BEYOND_CHANCE * expected), 1, sizes).astype(np.int64)
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))[:_MOST_ROWS]
