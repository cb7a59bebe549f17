"""The fitted rows of a predictor: each with its target, and perhaps a weight and the trend's value."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan
from nearkin.engine.search.index import Groups
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import ABSENT, Neighbors, with_all_ties
from nearkin.neighbors.trend import Trend


def payload_of(targets: NDArray[Any], fields: Floats) -> Floats:
    """Return the rows' targets, their weights and the values of the trend's fields, given the first or the two."""
    return np.column_stack([targets, *[np.ones(len(targets))] * (targets.ndim == 1), fields])


class Voters(IndexedRows):
    """A shard whose rows vote. Equal rows share a slot: for each class apart, or with their mean number.

    Attributes:
        weights: The mean weight of each slot's rows, or `ABSENT`.
        trends: The trend by (slot, outcome), or `ABSENT`.
    """

    def __init__(
        self,
        plan: Plan,
        numeric: bool,
        trend: Trend | Floats | None,
        start: int,
        features: Floats,
        payload: NDArray[Any] | None,
    ) -> None:
        """Index the rows, given a trend or its values.

        The payload is the rows' targets. With weights or a trend, it is the columns that `payload_of` makes.
        """
        assert payload is not None
        targets, weights = payload.T[:2] if payload.ndim == 2 else (payload, np.ones(0))
        targets = np.ascontiguousarray(targets, np.float64 if numeric else np.int64)
        kept = None if weights.all() or not weights.any() else np.flatnonzero(weights)
        super().__init__(plan, start, features, targets, averaged=numeric, kept=kept)
        self.targets, self.row_weights, self._numeric = targets, None if (weights == 1).all() else weights, numeric
        self.weights = ABSENT if self.row_weights is None else self.slot_means(weights, weighted=False)
        if self._distinct and numeric:  # relative to the first, so that the mean of equal targets is exact
            self.values += self.slot_means(targets - self.values[self._distinct.inverse])
        if isinstance(trend, Trend):
            self._fields, trend = payload[:, 2:], trend(np.hstack([features, payload[:, 2:]]))
        self.trends = ABSENT if trend is None else np.column_stack(list(map(self.slot_means, trend.T)))

    def inputs(self, slots: Ints) -> Floats:
        """Return the trend's inputs for the first row of some slots."""
        return np.hstack([self.voters.rows[slots], self._fields[self.positions(slots) - self.start]])

    def slot_means(self, values: Floats, weighted: bool = True) -> Floats:
        """Return each slot's mean of a number that comes for each row."""
        if not self._distinct:
            return np.ascontiguousarray(values)
        slots, weights = self._distinct.inverse + 1, self.row_weights if weighted else None
        totals = np.bincount(slots, values if weights is None else values * weights)[1:]
        return totals / np.maximum(np.bincount(slots, weights)[1:], np.finfo(float).tiny)

    @cached_property
    def _variances(self) -> Floats:
        return self.slot_means(np.square(self.targets - self.values[self.slots])) if self._numeric else ABSENT

    def voters_of(
        self,
        queries: Floats,
        k: int,
        min_overlap: float,
        own: Ints | None = None,
        give: Callable[[Ints], NDArray[Any]] | None = None,
        least_width: int = 1,
        with_variances: bool = False,
    ) -> Iterator[Neighbors]:
        """Yield the k nearest rows and their ties, in batches.

        Args:
            queries: Their features, perhaps followed by the trend's other inputs.
            k: The number of rows that vote.
            min_overlap: As for `NearestNeighbors`.
            own: The queries' positions, if they are rows of this shard, which then don't vote for themselves.
            give: Returns the payload of some slots. By default, that is `values`.
            least_width: As for `with_all_ties`.
            with_variances: Whether to say how much the targets within each slot differ.
        """
        queries = np.ascontiguousarray(queries[:, : self.features.shape[1]])
        beside = self.weights, self._variances if with_variances else ABSENT, self.trends

        def search(ids: Ints, width: int) -> Neighbors:
            features = queries if len(ids) == len(queries) else queries[ids]
            groups = None if own is None else self._without_lone_rows(own[ids])
            distances, slots = self.voters.nearest(features, width, min_overlap=min_overlap, groups=groups)
            given = (array.take(slots, axis=0) if len(array) else array for array in beside)
            found = Neighbors(ids, distances, (give or self.values.take)(slots), self.sizes_of(slots), *given)
            if own is not None:
                self._leave_out(own[ids], slots, found)
            return found

        least_width = max(least_width, k * self.trends.shape[1] // 4)
        return with_all_ties(search, np.arange(len(queries)), k, len(self.voters.rows), least_width)

    def _without_lone_rows(self, rows: Ints) -> Groups:
        """Keep rows from finding their own slot, if they are alone in it."""
        if self._distinct:
            slots = self._distinct.inverse[rows]
            rows = np.where(self._distinct.sizes[slots] == 1, slots, -1)
        return Groups(rows, np.arange(len(self.voters.rows)))

    def _leave_out(self, rows: Ints, slots: Ints, found: Neighbors) -> None:
        """Take rows out of the slots that they share with others."""
        if not self._distinct:
            return
        at = np.nonzero((slots == self._distinct.inverse[rows, None]) & (slots >= 0))
        own, others = np.ones(1), found.sizes[at] - 1.0
        if self.row_weights is not None:
            own = self.row_weights[rows[at[0]]]
            others = np.maximum(found.weights[at] * found.sizes[at] - own, np.finfo(float).eps * own)
            found.weights[at] = others / (found.sizes[at] - 1)
        found.sizes[at] -= 1
        if self._numeric:
            found.values[at] += (found.values[at] - self.targets[rows[at[0]]]) * own / others
