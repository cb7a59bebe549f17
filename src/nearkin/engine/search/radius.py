"""A radius search is a top-k search with a growing k, until a query's list has room to spare."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Floats1D, Ints, Ints1D
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import slices
from nearkin.engine.topk import IN_REGISTERS

Nearest = Callable[[Ints, int], tuple[Floats, Ints]]  # some queries' k nearest rows within the radius

_SLOTS_AT_ONCE = 1 << 20
_SAMPLE = 128  # queries


class FlatLists(NamedTuple):
    """Lists of neighbours in flat arrays."""

    distances: Floats1D
    positions: Ints1D
    starts: Ints1D
    counts: Ints1D

    @classmethod
    def with_room(cls, counts: Ints) -> Self:
        """Allocate lists of these lengths."""
        return cls(np.empty(counts.sum()), np.empty(counts.sum(), np.int64), np.cumsum(counts) - counts, counts)


def gather_within(nearest: Nearest, queries: Ints, rows: int) -> tuple[Floats, Ints, Ints]:
    """Return the distances, positions and offsets of a CSR matrix, given the order in which to ask the queries."""
    # A sample shows how long the lists should be, and whether they can all be held.
    sampled = np.arange(len(queries)) % max(1, len(queries) // _SAMPLE) == 0
    parts = list(_complete_lists(nearest, queries[sampled], IN_REGISTERS - 1, rows))
    if not sampled.all():
        seen = np.concatenate([lists.counts for _, lists in parts])
        expected = int(seen.mean() * len(queries))
        require_memory(32 * expected, f"About {expected:,} neighbours", "Use a smaller radius, or kneighbors.")
        parts += _complete_lists(
            nearest, queries[~sampled], max(IN_REGISTERS - 1, 2 * int(np.quantile(seen, 0.8))), rows
        )

    counts = np.zeros(len(queries), np.int64)
    for ids, lists in parts:
        counts[ids] = lists.counts
    whole = FlatLists.with_room(counts)
    for ids, lists in parts:
        kernels.copy_lists(lists, whole._replace(starts=whole.starts[ids]))
    return whole.distances, whole.positions, np.append(whole.starts, len(whole.distances))


def _complete_lists(nearest: Nearest, pending: Ints, k: int, rows: int) -> Iterator[tuple[Ints, FlatLists]]:
    while len(pending):
        k, full = min(k, rows), []
        for ids in (pending[block] for block in slices(len(pending), _SLOTS_AT_ONCE // k)):
            distances, positions = nearest(ids, k)
            counts = np.where(positions[:, -1] < 0, (positions < 0).argmax(axis=1), k)
            done = (counts < k) | (k == rows)
            packed = FlatLists.with_room(counts[done])
            kernels.copy_lists(
                FlatLists(distances.ravel(), positions.ravel(), np.flatnonzero(done) * k, counts[done]), packed
            )
            full.append(ids[~done])
            yield ids[done], packed
        pending, k = np.concatenate(full), 4 * k
