"""The search for the donors of each missing value."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.search.filters import Allowed
from nearkin.impute.fillers import Filler
from nearkin.neighbors.questions import Question
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import Neighbors, merged, with_all_ties
from nearkin.neighbors.votes import Weighting, ballot_of
from nearkin.rows import Queries

_WIDEST_SHARED = 256


@dataclass
class Donation(Question):
    """The values of each column, with the missing ones filled. A query is its features, followed by its values."""

    by_features_alone: ClassVar[bool] = True

    width: int  # the number of donors
    weighting: Weighting
    fillers: Sequence[Filler]
    wanted: Flags  # which columns are to be filled

    def ask(self, shard: IndexedRows, queries: Queries) -> Iterator[Iterable[Neighbors]]:
        """Yield the donors for each column. One search with neighbours to spare serves most missing values."""
        features, missing = queries.features[:, : -len(self.fillers)], self._missing(queries)
        incomplete = np.flatnonzero(missing.any(axis=1))
        width = min(self._shared_width(missing), len(shard.values))
        distances, slots = shard.voters.nearest(features[incomplete], width, min_overlap=self.min_overlap)
        for at, wanted in enumerate(missing.T):
            column, own = _Column(shard, shard.values[:, at], features, self), wanted[incomplete]
            yield column.donors(incomplete[own], distances[own], slots[own]) if own.any() else []

    def merge(self, answers: Sequence[Iterable[Iterable[Neighbors]]]) -> list[list[Neighbors]]:
        return [merged(column, self.width) for column in zip(*answers, strict=True)]

    def finish(self, answer: Iterable[Iterable[Neighbors]], queries: Queries) -> Floats:
        values = queries.features[:, -len(self.fillers) :].copy()
        for filler, column, missing, batches in zip(
            self.fillers, values.T, self._missing(queries).T, answer, strict=True
        ):
            column[missing] = filler.overall
            for found in batches:
                column[found.queries] = filler.fill(ballot_of(found, self.width, self.weighting), found.values)
        return values

    def _missing(self, queries: Queries) -> Flags:
        """Return the missing values that can be filled, by (query, column)."""
        fillable = self.wanted & [filler.share > 0 for filler in self.fillers]
        return np.isnan(queries.features[:, -len(self.fillers) :]) & fillable

    def _shared_width(self, missing: Flags) -> int:
        """Return how many neighbours have about twice the donors that are needed, in all but the emptiest columns."""
        shares = sorted(self.fillers[at].share for at in np.flatnonzero(missing.any(axis=0)).tolist())
        least = 2 * self.width + 2
        return max(least, min(math.floor(least / shares[len(shares) // 4]), _WIDEST_SHARED)) if shares else 1


@dataclass
class _Column:
    """One column of a shard."""

    shard: IndexedRows
    values: Floats
    queries: Floats
    donation: Donation

    def donors(self, ids: Ints, distances: Floats, slots: Ints) -> Iterator[Neighbors]:
        """Pick the donors among the queries' nearest rows, and search among the donors alone where they are too few."""
        k, has_value = self.donation.width, ~np.isnan(self.values[slots])
        first = np.argsort(~has_value, axis=1, kind="stable")[:, : 2 * k + 2]
        nearest = np.take_along_axis(np.where(has_value, distances, np.nan), first, axis=1)
        found = self._neighbors(ids, nearest, np.take_along_axis(slots, first, axis=1))
        complete = found.is_complete(k, np.fmin(nearest[:, -1], distances[:, -1]))
        if complete.any():
            yield found.only(complete)
        if not complete.all() and (donors := np.count_nonzero(~np.isnan(self.values))):
            yield from with_all_ties(self._search, ids[~complete], k, int(donors), spare=4 * k + 8)

    def _search(self, ids: Ints, width: int) -> Neighbors:
        """Search past the rows that lack the value."""
        queries, allowed = self.queries[ids], Allowed(mask=~np.isnan(self.values))
        found = self.shard.voters.nearest(queries, width, min_overlap=self.donation.min_overlap, allowed=allowed)
        return self._neighbors(ids, *found)

    def _neighbors(self, ids: Ints, distances: Floats, slots: Ints) -> Neighbors:
        values = np.where(np.isnan(distances), 0.0, self.values[slots])
        return Neighbors(ids, distances, values, self.shard.sizes_of(slots))
