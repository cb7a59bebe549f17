"""Arrange features by row, as they are stored, or by column, as vectors need them."""

import math
from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.runtime.threads import run_blocks, slices, thread_count

VALUES_PER_BLOCK = 1 << 18  # for work that only passes over each feature
_FEWEST_ROWS = 1024


WIDTH = 16  # the lanes of a vector


def as_rows(features: Floats) -> Floats:
    """Return a C-contiguous array of float64, as kernels need it. That is usually the array itself."""
    return np.ascontiguousarray(features, np.float64)


def by_row(features: Sequence[Floats]) -> Floats:
    """Return rows, given the values of each feature."""
    rows = np.empty((len(features[0]), len(features)))

    def work(block: slice) -> None:
        for at, values in enumerate(features):
            rows[block, at] = values[block]

    run_blocks(work, slices(len(rows), max(_FEWEST_ROWS, VALUES_PER_BLOCK // 2 // len(features))))
    return rows


def all_within(rows: Floats, largest: float) -> bool:
    """Tell whether all features are present, and no larger than this either way."""

    def check(block: slice) -> bool:
        return -largest <= float(rows[block].min()) and float(rows[block].max()) <= largest

    return all(run_blocks(check, slices(len(rows), VALUES_PER_BLOCK // rows.shape[1])))


def by_column(rows: Floats, order: Ints | None = None) -> Floats:
    """Return the rows, in the given order, as features by rows, padded so that a vector may start at any row."""
    count = len(rows) if order is None else len(order)
    padded = np.zeros(count + WIDTH, np.int64)
    padded[:count] = np.arange(count) if order is None else order
    # An odd number of cache lines from feature to feature avoids cache conflict misses.
    columns = aligned((rows.shape[1], (count + 2 * WIDTH) // WIDTH * WIDTH + 8))
    blocks = slices(count, WIDTH * math.ceil(count / WIDTH / (thread_count() if rows.size > VALUES_PER_BLOCK else 1)))
    run_blocks(lambda block: kernels.transpose_rows(rows, padded, block.start, block.stop, columns), blocks)
    return columns
