"""Evaluate and make the swaps of FasterPAM (Schubert and Rousseeuw, 2021)."""

import math

import numpy as np

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints1D
from nearkin.engine.clustering.pam import MedoidState
from nearkin.engine.compile.decorators import inlined, kernel, step


@inlined
def _rank_row(state: MedoidState, row: int) -> None:
    label, nearest, second = 0, math.inf, math.inf
    for at in range(len(state.medoids)):
        found = state.found[at, row]
        label = at if found < nearest else label
        nearest, second = min(found, nearest), min(max(found, nearest), second)
    state.labels[row], state.nearest[row], state.second[row] = label, nearest, second


@kernel
def rank_medoids(state: MedoidState) -> None:
    """Find each row's two nearest medoids."""
    for row in range(len(state.labels)):
        _rank_row(state, row)


@step
def _best_swap(state: MedoidState, found: Floats) -> tuple[int, float]:
    """Return the medoid that a candidate at these distances best replaces, and the change in the loss."""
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
def evaluate_swaps(state: MedoidState, found: Floats2D, changes: Floats1D) -> None:
    """Write the change in the loss from the best swap of each candidate, given its distances."""
    for at in range(len(found)):
        changes[at] = _best_swap(state, found[at])[1]


@kernel
def try_swaps(state: MedoidState, candidates: Ints1D, found: Floats2D, least_gain: float) -> int:
    """Swap in each candidate that lowers the loss by more than `least_gain`. Return the number of swaps."""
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
