"""Lists of neighbours that include every row that ties with the k-th, so that no answer depends on the rows' order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.runtime.threads import slices
from nearkin.engine.votes import kth_distances

ABSENT = np.empty((0, 0))  # in place of what the neighbours don't have
_SLOTS_AT_ONCE = 1 << 22  # each takes about 40 bytes while its vote is counted


class Neighbors(NamedTuple):
    """The nearest rows of some queries, by (query, rank). Where a query has too few, the distance is NaN."""

    queries: Ints  # their positions among all queries
    distances: Floats
    values: NDArray[Any]  # the rows' payload: their targets, or a column's values
    sizes: Ints  # the number of equal rows that each slot stands for, or `SINGLE_ROWS`
    weights: Floats = ABSENT  # the mean sample weight of those rows
    variances: Floats = ABSENT  # of their targets
    trends: Floats = ABSENT  # by (query, rank, outcome)
    query_trends: Floats = ABSENT  # by (query, outcome)

    def with_query_trends(self, of_all_queries: Floats) -> "Neighbors":
        """Add the trend's values at these queries."""
        return self._replace(query_trends=of_all_queries[self.queries])

    @property
    def row_counts(self) -> Ints:
        """The number of rows in each slot."""
        return self.sizes if len(self.sizes) else np.ones(self.distances.shape, np.int64)

    def only(self, chosen: Flags) -> "Neighbors":
        """Return the lists of some of the queries."""
        if chosen.all():
            return self
        kept = np.flatnonzero(chosen)
        return Neighbors._make(array.take(kept, axis=0) if len(array) else array for array in self)

    def is_complete(self, k: int, horizon: Floats) -> Flags:
        """Tell which lists have all their ties, if they have every row nearer than the horizon (at NaN, every row)."""
        return (kth_distances(self.distances, self.sizes, k) < horizon) | np.isnan(horizon)

    def within(self, k: int) -> Flags:
        """Tell which slots are no farther than the k-th row."""
        return (
            self.distances
            <= np.nan_to_num(kth_distances(self.distances, self.sizes, k), nan=np.inf, posinf=np.inf)[:, None]
        )


def with_all_ties(
    search: Callable[[Ints, int], Neighbors], queries: Ints, k: int, slots: int, least_width: int = 1, spare: int = 1
) -> Iterator[Neighbors]:
    """Yield complete lists in batches. Queries whose tie reaches the end of their list ask again for a longer one.

    Args:
        search: Returns so many nearest slots for some of the queries.
        queries: The positions of all queries.
        k: The number of rows that vote.
        slots: How many there are to find.
        least_width: What a query counts for in the size of a batch, if its result is wider than its list.
        spare: How many slots beyond the k-th to ask for at first.
    """
    spare += k // 32
    while len(queries):
        width, again = min(k + spare, slots), []
        for block in slices(len(queries), _SLOTS_AT_ONCE // max(width, least_width)):
            found = search(queries[block], width)
            if width < slots and not (complete := found.is_complete(k, found.distances[:, -1])).all():
                again.append(found.queries[~complete])
                found = found.only(complete)
            if len(found.queries):
                yield found
        queries, spare = np.concatenate(again) if again else queries[:0], 4 * spare + 8 + k // 8


def merged(answers: Sequence[Iterable[Neighbors]], k: int) -> list[Neighbors]:
    """Merge the lists of several shards. A query without any neighbour is left out."""
    flat = [_flattened(found, k) for answer in answers for found in answer]
    if not flat:
        return []
    queries, distances, values, sizes, weights, *others = (
        own[0] if own[0] is ABSENT else np.concatenate(own) for own in zip(*flat, strict=True)
    )
    others = [values, sizes, ABSENT if (weights == 1).all() else weights, *others]
    order = np.lexsort((distances, queries))
    ids, starts, lengths = np.unique(queries[order], return_index=True, return_counts=True)
    batches, powers = [], np.ceil(np.log2(lengths))
    for power in np.unique(powers):  # lists of about one length share a batch
        own = powers == power
        ranks = np.arange(lengths[own].max())
        at, listed = order.take(starts[own, None] + ranks, mode="clip"), ranks < lengths[own, None]
        given: list[Any] = [array if array is ABSENT else array[at] for array in others]
        batches.append(Neighbors(ids[own], np.where(listed, distances[at], np.nan), *given))
    return batches


def _flattened(found: Neighbors, k: int) -> list[NDArray[Any]]:
    voting = found.within(k)
    weights = found.weights if len(found.weights) else np.ones(voting.shape)  # another shard may have some
    by_slot = found.distances, found.values, found.row_counts, weights, found.variances, found.trends
    return [np.repeat(found.queries, voting.sum(axis=1)), *(own[voting] if len(own) else ABSENT for own in by_slot)]
