"""Sums that depend neither on the order of the rows nor on their partitions."""

import math
from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats, Ints


def partial_sums(values: Floats) -> Floats:
    """Return a few rows whose exact sum is that of the rows of finite values.

    Each round adds up the leading bits of all values, which no addition has to round, and leaves the rest for the
    next (the error-free extraction of Rump, Ogita and Oishi, 2008).
    """
    sums, spare_bits = [np.zeros(values.shape[1:])], (len(values) + 2).bit_length()
    while (largest := np.abs(values).max(axis=0, initial=0)).any():
        shift = np.ldexp(1.0, np.frexp(largest)[1] + spare_bits)
        leading = (values + shift) - shift
        sums.append(leading.sum(axis=0))
        values = values - leading
    return np.array(sums)


def exact_mean(sums: Floats, counts: Ints | int) -> Floats:
    """Return the mean of each column, given its `partial_sums`."""
    totals = [math.fsum(column) for column in sums.reshape(len(sums), -1).T.tolist()]
    return np.reshape(totals, sums.shape[1:]) / np.maximum(counts, 1)


def joined_counts(parts: Sequence[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """Merge lists of distinct values and their counts."""
    values, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return values, np.bincount(codes, np.concatenate([part[1] for part in parts])).astype(np.int64)
