"""The working memory of the float32 prefilter."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Float32s2D, Floats2D, Ints1D, Ints2D
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.search.tree import LEAF_SIZE
from nearkin.engine.search.tree32 import TAG_BITS


class Queries32(NamedTuple):
    """Sixteen queries in the coordinates of a `Tree32`, by feature and lane."""

    points: Float32s2D
    weights: Float32s2D  # 0 where the query's value is missing
    caps: Float32s2D  # two for each feature: its largest term, and the largest if the row's value is missing
    observed: Float32s2D  # the weight that the query has; this and the next three have one row
    needed: Float32s2D  # the weight that a row must share with it
    error: Float32s2D  # how far rounded coordinates can move a sum, or at p = 2 its root
    floor: Float32s2D  # what is added to that for underflow, and for the slack of a bound

    @classmethod
    def empty(cls, width: int) -> Self:
        """Allocate the memory."""
        lines = aligned((4 * width + 4, WIDTH), np.float32)
        return cls(lines[:width], lines[width : 2 * width], lines[2 * width : 4 * width], *lines[4 * width :, None])


MOST_PREFILTERED = 500  # neighbours. Merging a candidate into the sorted list takes time in proportion to k
RING = 2 * LEAF_SIZE


class Candidates(NamedTuple):
    """The prefilter's candidates, by lane."""

    queries32: Queries32
    bounds: Float32s2D  # of the nodes on the stack
    sums: Float32s2D  # of the rows of one leaf; with joint terms, then the weight that each shares
    recent: Float32s2D  # a `RING` of the latest sums within the threshold, each tagged with its number
    rows: Ints1D  # by that number
    least: Float32s2D  # the least sums, in order
    chosen: Ints2D  # their rows' positions
    distances: Floats2D  # of those rows, in order
    positions: Ints2D  # in that order
    ranks: Ints1D  # room for the ranks that go to the slots of one vector

    @classmethod
    def empty(cls, width: int, most_stacked: int, k: int) -> Self:
        """Allocate the memory."""
        ranks = k + 6 + k // 4  # some more than k, for rows that are as near as the last
        bounds, sums, recent, least = (
            aligned((n, WIDTH), np.float32) for n in (most_stacked, 2 * LEAF_SIZE, RING, ranks)
        )
        (chosen, positions), distances = aligned((2, ranks + WIDTH, WIDTH), np.int64), aligned((ranks + WIDTH, WIDTH))
        rows = np.zeros(1 << TAG_BITS, np.int64)
        queries32, order = Queries32.empty(width), np.zeros(WIDTH, np.int64)
        return cls(queries32, bounds, sums, recent, rows, least, chosen, distances, positions, order)


NO_CANDIDATES = Candidates.empty(0, 0, 0)  # for a search without the prefilter
