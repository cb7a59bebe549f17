"""The fitted rows of a predictor: each with its target, and perhaps a weight and the trend's value."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.plan import Plan
from nearkin.engine.search.filters import Allowed
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import ABSENT, Neighbors, with_all_ties
from nearkin.neighbors.trend import Trend
from nearkin.rows.targets import weighted_totals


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
        trend: Trend | None,
        start: int,
        features: Floats,
        payload: NDArray[Any] | None,
        alive: Flags | None = None,
        trend_values: Floats | None = None,
    ) -> None:
        """Index the rows, given a trend, its values at these rows, or both.

        The payload is the rows' targets. With weights or a trend, it is the columns that `payload_of` makes.
        """
        assert payload is not None
        targets, weights = payload.T[:2] if payload.ndim == 2 else (payload, np.ones(0))
        targets = np.ascontiguousarray(targets, np.float64 if numeric else np.int64)
        kept = None if weights.all() or not weights.any() else np.flatnonzero(weights)
        self._settings = {"plan": plan, "numeric": numeric, "trend": trend}
        self._fill(plan, start, features, payload, alive)
        self._index_slots(targets, averaged=numeric, kept=kept)
        self.targets, self.row_weights, self._numeric = targets, None if (weights == 1).all() else weights, numeric
        self.weights = ABSENT if self.row_weights is None else self.slot_means(weights, weighted=False)
        if self._distinct and numeric:  # relative to the first, so that the mean of equal targets is exact
            self.values += self.slot_means(targets - self.values[self._distinct.inverse])
        if trend:
            self._fields = payload[:, 2:]
            trend_values = trend(np.hstack([features, self._fields])) if trend_values is None else trend_values
        self.trends = ABSENT if trend_values is None else np.column_stack(list(map(self.slot_means, trend_values.T)))

    def _joined_payload(self, shards: Sequence[Any]) -> NDArray[Any]:
        payloads = [shard.payload for shard in shards]
        if len({payload.ndim for payload in payloads}) > 1:  # only some have weights
            payloads = [payload_of(payload, np.empty((len(payload), 0))) for payload in payloads]
        return np.concatenate(payloads)

    def totals(self, classes: int) -> Floats:
        """Return the `weighted_totals` of the rows that are not removed."""
        known = vars(self).get("_totals")
        if known is None or known[0] is not self.alive or len(known[1]) != max(classes, 1) + 1:
            weights = np.ones(len(self.targets)) if self.row_weights is None else self.row_weights
            weights = weights if self.alive is None else weights * self.alive
            known = self._totals = self.alive, weighted_totals(classes, self.targets, weights)
        return known[1]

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
            allowed = Allowed(None if own is None else self._lone_slots(own[ids]), mask=self.slot_mask)
            distances, slots = self.voters.nearest(features, width, min_overlap=min_overlap, allowed=allowed)
            given = (array.take(slots, axis=0) if len(array) else array for array in beside)
            found = Neighbors(ids, distances, (give or self.values.take)(slots), self.sizes_of(slots), *given)
            if own is not None:
                self._leave_out(own[ids], slots, found)
            return found

        least_width = max(least_width, k * self.trends.shape[1] // 4)
        asking = np.arange(len(queries)) if own is None or self.alive is None else np.flatnonzero(self.alive[own])
        return with_all_ties(search, asking, k, len(self.voters.rows), least_width)

    def _lone_slots(self, rows: Ints) -> Ints:
        """Return the slots that rows must not find, as they are alone in them, or -1."""
        if not self._distinct:
            return rows
        slots = self._distinct.inverse[rows]
        return np.where(self._distinct.sizes[slots] == 1, slots, -1)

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
