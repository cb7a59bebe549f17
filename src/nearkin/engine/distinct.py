"""Find equal rows by hashing, so that a table full of them is searched as its few distinct ones."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints

_FEW_ROWS = 512  # among which ties are cheap anyway
_LEAST_COPIES = 0.5  # that the average row must have, besides itself, for deduplication to pay


class Distinct(NamedTuple):
    """The distinct rows of a table, in the order in which they first appear."""

    firsts: Ints  # the position of each in the table
    sizes: Ints  # how many rows are equal to it
    inverse: Ints  # for each row of the table, which of them it is


@lru_cache
def _multipliers(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(0, 2**64, count, np.uint64)


def _bits(rows: NDArray[Any]) -> NDArray[np.uint32]:
    """View 64-bit values, one or several to a row, as rows of 32-bit words."""
    return np.ascontiguousarray(rows[:, None] if rows.ndim == 1 else rows).view(np.uint32)


def row_hashes(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a multilinear hash of each row of some arrays side by side."""
    words = list(map(_bits, columns))
    hashes, multipliers = np.zeros(len(words[0]), np.uint64), _multipliers(sum(own.shape[1] for own in words))
    for own in words:
        hashes += np.einsum("ij,j->i", own, multipliers[: own.shape[1]], dtype=np.uint64)
        multipliers = multipliers[own.shape[1] :]
    return hashes


def normalized_bits(values: Floats) -> Floats:
    """Return a copy in which equal values have equal bits, as there are two zeros and many NaNs."""
    return np.where(np.isnan(values), np.nan, values + 0.0)


def first_equal(rows: Floats, among: Floats) -> Ints:
    """Return for each row the position of the first of some others that is equal to it, or -1."""
    rows, among = normalized_bits(rows), normalized_bits(among)
    hashes, firsts = np.unique(row_hashes(among), return_index=True)
    found = firsts[np.searchsorted(hashes, row_hashes(rows)).clip(max=len(firsts) - 1)]
    return np.where((_bits(rows) == _bits(among[found])).all(axis=1), found, -1)


def ranks_among_equals(ordered: Ints) -> Ints:
    """Return for each of some sorted values how many equal ones come before it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _repeats_often(rows: NDArray[Any]) -> bool:
    """Estimate from a sample how many copies a row has. By the birthday paradox, a small one will do."""
    size = 8 * math.isqrt(len(rows))
    sample = np.unique(np.random.default_rng(0).integers(0, len(rows), size))
    counts = np.unique(row_hashes(rows[sample]), return_counts=True)[1]
    return bool((counts * (counts - 1)).sum() * len(rows) >= _LEAST_COPIES * len(sample) ** 2)


def distinct_rows(rows: NDArray[Any], *beside: NDArray[Any]) -> Distinct | None:
    """Return the distinct rows, which must also agree in what is beside them, or None if few rows repeat."""
    if len(rows) <= _FEW_ROWS or not _repeats_often(rows):
        return None
    # Sorting the positions in the hashes' low bits is several times as quick as a stable argsort.
    low = np.uint64(2 ** len(rows).bit_length() - 1)
    order = (np.sort(row_hashes(rows, *beside) & ~low | np.arange(len(rows), dtype=np.uint64)) & low).astype(np.int64)
    differs = np.zeros(len(rows), np.bool_)
    differs[0] = True
    for columns in rows, *beside:  # hashes may collide, so compare the rows' bits
        for column in _bits(columns).view(np.uint64).take(order, axis=0).T:
            differs[1:] |= column[1:] != column[:-1]
    is_first = np.zeros(len(rows), np.bool_)
    is_first[order[differs]] = True
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = (np.cumsum(is_first) - 1)[order[differs]][np.cumsum(differs) - 1]
    return Distinct(np.flatnonzero(is_first), np.bincount(inverse), inverse)
