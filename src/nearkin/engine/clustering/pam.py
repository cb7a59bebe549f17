"""FasterPAM (Schubert and Rousseeuw, 2021): swap a medoid for another row as soon as that lowers the loss.

With each row's nearest and second nearest medoid at hand, one pass over a candidate's distances evaluates its swap
with every medoid at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Flags, Floats, Floats1D, Floats2D, Ints, Ints1D
from nearkin.engine.clustering.lloyd import Clustering
from nearkin.engine.clustering.seeds import Space, restarts, sample_rows
from nearkin.engine.distinct import ranks_among_equals
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices

_DISTANCES_AT_ONCE = 1 << 21
_NOISE = 1e-12  # of the loss: a gain this small may be rounding, and taking it could cycle
_CANDIDATES_PER_ROUND = 12_000  # rows that are evaluated on the sample in one round
_SWAPS_TRIED = 96
_LEAST_IMPROVEMENT = 2e-4  # of the loss
_PATIENCE = 2  # rounds


class MedoidState(NamedTuple):
    """The medoids, and each row's two nearest."""

    medoids: Ints1D
    found: Floats2D  # (medoid, row)
    weights: Floats1D
    labels: Ints1D  # each row's nearest medoid, the first on a tie
    nearest: Floats1D  # the distance to it
    second: Floats1D  # and to the next one
    losses: Floats1D  # room for what a swap with each medoid would add


class Medoids:
    """Medoids among the rows of a space, none of them without a row, and the search for better, `eligible` ones."""

    def __init__(self, space: Space, medoids: Ints, eligible: Flags | None = None) -> None:
        self._space, rows = space, len(space)
        self._eligible = np.arange(rows) if eligible is None else np.flatnonzero(eligible)
        labels, nearest, second = np.empty(rows, np.int64), np.empty(rows), np.empty(rows)
        self._state = MedoidState(
            medoids.copy(), space.from_rows(medoids), space.weights, labels, nearest, second, np.empty(len(medoids))
        )
        kernels.rank_medoids(self._state)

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
            kernels.rank_medoids(state)
        return Clustering(state.medoids, state.labels, state.nearest, iterations)

    def descend(self, matrix: Floats, max_iter: int) -> int:
        """Go round the eligible rows, given the distances from each, until none is worth a swap. Return the rounds."""
        ids, idle = self._eligible, 0
        blocks = slices(len(ids), min(_DISTANCES_AT_ONCE // len(self._space), len(ids) // 8))
        for rounds in range(1, max_iter + 1):
            for block in blocks:
                idle = 0 if kernels.try_swaps(self._state, ids[block], matrix[block], self.loss * _NOISE) else idle + 1
                if idle == len(blocks):
                    return rounds
        return max_iter

    def try_rows(self, candidates: Ints) -> bool:
        """Swap in each of some rows that lowers the loss, and tell whether any did."""
        swaps = 0
        for block in slices(len(candidates), max(8, _DISTANCES_AT_ONCE // len(self._space))):
            ids = candidates[block]
            swaps += kernels.try_swaps(self._state, ids, self._space.from_rows(ids), self.loss * _NOISE)
        return swaps > 0

    def refine(self, sample_size: int, rng: np.random.Generator, max_iter: int) -> int:
        """Try the rows that look best on a fresh sample each round, until that hardly helps. Return the rounds."""
        idle = 0
        for rounds in range(1, max_iter + 1):
            before = self.loss
            self.try_rows(self._promising(sample_size, rng))
            idle = idle + 1 if self.loss >= before * (1 - _LEAST_IMPROVEMENT) else 0
            if idle == _PATIENCE:
                return rounds
        return max_iter

    def _promising(self, sample_size: int, rng: np.random.Generator) -> Ints:
        """Return the rows whose swap would help a sample most: the best of all, and the best of each cluster."""
        space, state = self._space, self._state
        candidates, half = self._eligible, _CANDIDATES_PER_ROUND // 2
        if len(candidates) > _CANDIDATES_PER_ROUND:  # half at random, half from around the medoids
            closest = _first_of_each(state.labels[candidates], state.nearest[candidates], half // len(state.medoids))
            candidates = candidates[np.union1d(closest, rng.integers(len(candidates), size=half))]
        ids, weights = sample_rows(space, sample_size, rng)
        sample, changes = space.measured_on(ids), np.empty(len(candidates))
        part = state._replace(
            weights=weights, labels=state.labels[ids], nearest=state.nearest[ids], second=state.second[ids]
        )

        def work(block: slice) -> None:
            centres: Any = space.centres_at(candidates[block])  # features or positions, as the space has them
            found = sample.from_centres(centres)
            kernels.evaluate_swaps(part._replace(losses=state.losses.copy()), found, changes[block])

        run_blocks(work, slices(len(candidates), _DISTANCES_AT_ONCE // 8 // len(ids)))
        changes[np.isin(candidates, state.medoids)] = math.inf
        local = _first_of_each(state.labels[candidates], changes, max(4, _SWAPS_TRIED // len(state.medoids)))
        best = np.union1d(local, _first_of_each(np.zeros_like(candidates), changes, _SWAPS_TRIED))
        return candidates[best[np.argsort(changes[best], kind="stable")]]


def _first_of_each(groups: Ints, keys: Floats, count: int) -> Ints:
    """Return the positions of each group's `count` least keys. Equal keys, as copies of a row have, count once."""
    order = np.lexsort((keys, groups))
    groups, keys = groups[order], keys[order]
    new = np.append(True, (keys[1:] != keys[:-1]) | (groups[1:] != groups[:-1]))
    order, groups = order[new], groups[new]
    return order[ranks_among_equals(groups) < count]
