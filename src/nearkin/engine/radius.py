"""A radius search is a search for ever more neighbours, until a query's list has room to spare."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearkin.engine.jit import kernel
from nearkin.engine.lanes import natural
from nearkin.engine.memory import require_memory
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.shortlist import SHORT
from nearkin.engine.threads import slices

Nearest = Callable[[Ints, int], tuple[Floats, Ints]]  # some queries' k nearest rows within the radius

_SLOTS_AT_ONCE = 1 << 20
_SAMPLE = 128  # queries


class _Lists(NamedTuple):
    """Lists of neighbours in flat arrays."""

    distances: Floats
    positions: Ints
    starts: Ints
    counts: Ints

    @classmethod
    def with_room(cls, counts: Ints) -> "_Lists":
        return cls(np.empty(counts.sum()), np.empty(counts.sum(), np.int64), np.cumsum(counts) - counts, counts)


def gather_within(nearest: Nearest, queries: Ints, rows: int) -> tuple[Floats, Ints, Ints]:
    """Return the distances, positions and offsets of a CSR matrix, given the order in which to ask the queries."""
    # A sample shows how long the lists should be, and whether they can all be held.
    sampled = np.arange(len(queries)) % max(1, len(queries) // _SAMPLE) == 0
    parts = list(_complete_lists(nearest, queries[sampled], SHORT - 1, rows))
    if not sampled.all():
        seen = np.concatenate([lists.counts for _, lists in parts])
        expected = int(seen.mean() * len(queries))
        require_memory(32 * expected, f"About {expected:,} neighbours", "Use a smaller radius, or kneighbors.")
        parts += _complete_lists(nearest, queries[~sampled], max(SHORT - 1, 2 * int(np.quantile(seen, 0.8))), rows)

    counts = np.zeros(len(queries), np.int64)
    for ids, lists in parts:
        counts[ids] = lists.counts
    whole = _Lists.with_room(counts)
    for ids, lists in parts:
        _copy(lists, whole._replace(starts=whole.starts[ids]))
    return whole.distances, whole.positions, np.append(whole.starts, len(whole.distances))


def _complete_lists(nearest: Nearest, pending: Ints, k: int, rows: int) -> Iterator[tuple[Ints, _Lists]]:
    while len(pending):
        k, full = min(k, rows), []
        for ids in (pending[block] for block in slices(len(pending), _SLOTS_AT_ONCE // k)):
            distances, positions = nearest(ids, k)
            counts = np.where(positions[:, -1] < 0, (positions < 0).argmax(axis=1), k)
            done = (counts < k) | (k == rows)
            packed = _Lists.with_room(counts[done])
            _copy(_Lists(distances.ravel(), positions.ravel(), np.flatnonzero(done) * k, counts[done]), packed)
            full.append(ids[~done])
            yield ids[done], packed
        pending, k = np.concatenate(full), 4 * k


@kernel
def _copy(source: _Lists, target: _Lists) -> None:
    for at in range(len(source.counts)):
        for rank in range(source.counts[at]):
            here, there = natural(source.starts[at] + rank), natural(target.starts[at] + rank)
            target.distances[there], target.positions[there] = source.distances[here], source.positions[here]
