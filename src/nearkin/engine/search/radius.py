"""The results of a radius search: lists of any length, which each thread gathers in buffers of its own."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Floats1D, Ints, Ints1D
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks

_FEW_SLOTS = 1 << 18


class FlatLists(NamedTuple):
    """Lists of neighbours in flat arrays."""

    distances: Floats1D
    positions: Ints1D
    starts: Ints1D
    counts: Ints1D

    @classmethod
    def empty(cls, lists: int, slots: int) -> Self:
        """Allocate the memory."""
        return cls(np.empty(slots), np.empty(slots, np.int64), np.empty(lists, np.int64), np.empty(lists, np.int64))

    @classmethod
    def of(cls, distances: Floats, positions: Ints, offsets: Ints) -> Self:
        """Take the parts of a CSR matrix."""
        return cls(distances, positions, offsets[:-1], np.diff(offsets))

    def first(self, count: int) -> "FlatLists":
        """Return the first lists."""
        return self._replace(starts=self.starts[:count], counts=self.counts[:count])


NO_LISTS = FlatLists.empty(0, 0)


def in_query_order(parts: Sequence[tuple[Ints, FlatLists]], queries: int) -> tuple[Floats, Ints, Ints]:
    """Return the distances, positions and offsets of a CSR matrix, given the lists of some queries at a time."""
    counts = np.zeros(queries, np.int64)
    for ids, lists in parts:
        counts[ids] = lists.counts
    offsets = np.append(0, np.cumsum(counts))
    whole = FlatLists.empty(0, offsets[-1])

    def copy(some: Sequence[tuple[Ints, FlatLists]]) -> None:
        for ids, lists in some:
            kernels.copy_lists(lists, whole._replace(starts=offsets[ids]))

    run_blocks(copy, [[part] for part in parts] if offsets[-1] > _FEW_SLOTS else [parts])
    return whole.distances, whole.positions, offsets
