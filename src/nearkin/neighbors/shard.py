"""Fitted rows with their index and their payload: the targets or the values that they give to queries."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.distances import Distance
from nearkin.engine.distinct import distinct_rows
from nearkin.engine.plan import Plan
from nearkin.engine.search.index import Groups, Index
from nearkin.engine.votes import SINGLE_ROWS
from nearkin.neighbors.ties import Neighbors, with_all_ties
from nearkin.rows import NeighborIndex, Parts, Rows
from nearkin.table.fields import require_rows


def index_rows(
    rows: Rows, distance: Distance, payload: Parts[NDArray[Any]] | None = None, averaged: bool = False
) -> NeighborIndex:
    """Index a table where it is, under a fitted distance."""
    require_rows(len(rows))
    return rows.index(distance.encode, partial(IndexedRows, distance.plan_, averaged), payload)


class IndexedRows:
    """A shard. For votes, equal rows share one *slot*, so that 200,000 ties cost no more than two.

    Attributes:
        voters: The index of the slots.
        values: The payload of each slot.
    """

    def __init__(self, plan: Plan, averaged: bool, start: int, features: Floats, payload: NDArray[Any] | None) -> None:
        """Index the rows. If the payload is `averaged`, equal rows share a slot even if their payloads differ."""
        self.start, self.features, self._averaged = start, features, averaged
        self._payload = payload = np.empty(0) if payload is None else payload
        self._distinct = distinct = distinct_rows(features, *[payload] * (not averaged)) if len(payload) else None
        self.voters = Index(plan, features[distinct.firsts] if distinct else features)
        self.values = payload[distinct.firsts] if distinct else payload
        if distinct and averaged:  # relative to the first, so that the mean of equal targets is exact
            self.values += np.bincount(distinct.inverse, payload - self.values[distinct.inverse]) / distinct.sizes

    def __sizeof__(self) -> int:
        return (
            self.voters.nbytes + self._payload.nbytes + self.features.nbytes * bool(self._distinct)
        )  # Dask spills by it

    @cached_property
    def index(self) -> Index:
        """The index of all rows."""
        return Index(self.voters.plan, self.features) if self._distinct else self.voters

    def positions(self, slots: Ints) -> Ints:
        """Return the position of each slot's first row in the whole table."""
        return self.start + (self._distinct.firsts[slots] if self._distinct else slots)

    def sizes_of(self, slots: Ints) -> Ints:
        """Return the number of rows in each of some slots."""
        return self._distinct.sizes.take(slots) if self._distinct else SINGLE_ROWS

    def voters_of(
        self,
        queries: Floats,
        k: int,
        min_overlap: float,
        own: Ints | None = None,
        give: Callable[[Ints], NDArray[Any]] | None = None,
        least_width: int = 1,
    ) -> Iterator[Neighbors]:
        """Yield the k nearest rows and their ties, in batches.

        Args:
            queries: Their features.
            k: The number of rows that vote.
            min_overlap: As for `NearestNeighbors`.
            own: The queries' positions, if they are rows of this shard, which then don't vote for themselves.
            give: Returns the payload of some slots. By default, that is `values`.
            least_width: As for `with_all_ties`.
        """

        def search(ids: Ints, width: int) -> Neighbors:
            features = queries if len(ids) == len(queries) else queries[ids]
            groups = None if own is None else self._without_lone_rows(own[ids])
            distances, slots = self.voters.nearest(features, width, min_overlap=min_overlap, groups=groups)
            found = Neighbors(ids, distances, (give or self.values.take)(slots), self.sizes_of(slots))
            if own is not None:
                self._leave_out(own[ids], slots, found)
            return found

        return with_all_ties(search, np.arange(len(queries)), k, len(self.voters.rows), least_width)

    def _without_lone_rows(self, rows: Ints) -> Groups:
        """Keep rows from finding their own slot, if they are alone in it."""
        if self._distinct:
            slots = self._distinct.inverse[rows]
            rows = np.where(self._distinct.sizes[slots] == 1, slots, -1)
        return Groups(rows, np.arange(len(self.voters.rows)))

    def _leave_out(self, rows: Ints, slots: Ints, found: Neighbors) -> None:
        """Take rows out of the slots that they share with others."""
        if self._distinct:
            at = np.nonzero(slots == self._distinct.inverse[rows, None])
            found.sizes[at] -= 1
            if self._averaged:
                found.values[at] += (found.values[at] - self._payload[rows[at[0]]]) / found.sizes[at]
