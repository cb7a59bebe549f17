"""FasterPAM (Schubert and Rousseeuw, 2021): swap a medoid for another row as soon as that lowers the loss.

With each row's nearest and second nearest medoid at hand, one pass over a candidate's distances prices its swap
with every medoid at once.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.clustering.lloyd import Clustering
from nearkin.engine.clustering.seeds import Space, restarts
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.threads import slices

_DISTANCES_AT_ONCE = 1 << 21
_NOISE = 1e-12  # of the loss: a gain this small may be rounding, and taking it could go round in circles
_NEIGHBOURS = 48


class _State(NamedTuple):
    medoids: Ints
    found: Floats  # (medoid, row)
    weights: Floats
    labels: Ints  # each row's nearest medoid, the first on a tie
    nearest: Floats  # the distance to it
    second: Floats  # and to the next one
    losses: Floats  # room for what a swap with each medoid would add


class Medoids:
    """Medoids among the rows of a space, none of them without a row, and the search for better ones."""

    def __init__(self, space: Space, medoids: Ints) -> None:
        self._space, rows = space, len(space)
        labels, nearest, second = np.empty(rows, np.int64), np.empty(rows), np.empty(rows)
        self._state = _State(
            medoids.copy(), space.from_rows(medoids), space.weights, labels, nearest, second, np.empty(len(medoids))
        )
        _rank_all(self._state)

    @property
    def positions(self) -> Ints:
        """The rows that are the medoids."""
        return self._state.medoids

    @property
    def loss(self) -> float:
        """The weighted sum of the distances from the rows to their medoids."""
        return float((self._state.nearest * self._state.weights).sum())

    def result(self, iterations: int) -> Clustering:
        """Restart the medoids that have no row, and return the clustering."""
        state = self._state
        while rows := restarts(self._space, state.labels, len(state.medoids), state.nearest):
            state.medoids[list(rows)] = ids = np.array(list(rows.values()))
            state.found[list(rows)] = self._space.from_rows(ids)
            _rank_all(state)
        return Clustering(state.medoids, state.labels, state.nearest, iterations)

    def descend(self, matrix: Floats, max_iter: int) -> int:
        """Go round all rows, given the distances from each, until none is worth a swap. Return the rounds begun."""
        ids, idle = np.arange(len(matrix)), 0
        blocks = slices(len(matrix), min(_DISTANCES_AT_ONCE // len(matrix), len(matrix) // 8))
        for rounds in range(1, max_iter + 1):
            for block in blocks:
                idle = 0 if _try_swaps(self._state, ids[block], matrix[block], self.loss * _NOISE) else idle + 1
                if idle == len(blocks):
                    return rounds
        return max_iter

    def refine(self, candidates: Ints, max_iter: int) -> int:
        """Try some rows, then those around each new medoid, until none is worth a swap. Return the rounds begun."""
        state, visited = self._state, np.zeros(len(self._space), np.bool_)
        for rounds in range(1, max_iter + 1):
            new = np.flatnonzero(~visited[state.medoids])
            visited[state.medoids] = True
            candidates = np.unique(np.concatenate([candidates, *map(self._around, new)]))
            swaps = 0
            for block in slices(len(candidates), max(8, _DISTANCES_AT_ONCE // len(self._space))):
                ids = candidates[block]
                swaps += _try_swaps(state, ids, self._space.from_rows(ids), self.loss * _NOISE)
            if not swaps:
                return rounds
            candidates = candidates[:0]
        return max_iter

    def _around(self, medoid: int) -> Ints:
        """Return the rows of a cluster that are nearest to its medoid: one for each distance, which skips copies."""
        members = np.flatnonzero(self._state.labels == medoid)
        return members[np.unique(self._state.nearest[members], return_index=True)[1][:_NEIGHBOURS]]


@inlined
def _rank_row(state: _State, row: int) -> None:
    label, nearest, second = 0, math.inf, math.inf
    for at in range(len(state.medoids)):
        found = state.found[at, row]
        label = at if found < nearest else label
        nearest, second = min(found, nearest), min(max(found, nearest), second)
    state.labels[row], state.nearest[row], state.second[row] = label, nearest, second


@kernel
def _rank_all(state: _State) -> None:
    for row in range(len(state.labels)):
        _rank_row(state, row)


@step
def _best_swap(state: _State, found: Floats) -> tuple[int, float]:
    """Return the medoid that a candidate at these distances had best replace, and the change in the loss."""
    losses, labels, weights, nearest, second = state.losses, state.labels, state.weights, state.nearest, state.second
    for at in range(len(losses)):
        losses[at] = 0.0
    change = 0.0
    for row in range(len(found)):
        if_kept = min(found[row], nearest[row])
        change += weights[row] * (if_kept - nearest[row])
        losses[np.uint64(labels[row])] += weights[row] * (min(found[row], second[row]) - if_kept)
    best = 0
    for at in range(len(losses)):
        if losses[at] < losses[best]:
            best = at
    return best, change + losses[best]


@kernel
def _try_swaps(state: _State, candidates: Ints, found: Floats, least_gain: float) -> int:
    swaps = 0
    for at, candidate in enumerate(candidates):
        medoid, change = _best_swap(state, found[at])
        if change < -least_gain:
            swaps += 1
            state.medoids[medoid] = candidate
            for row in range(found.shape[1]):
                nearer = min(state.found[medoid, row], found[at, row])
                state.found[medoid, row] = found[at, row]
                if nearer <= state.second[row]:
                    _rank_row(state, row)
    return swaps
