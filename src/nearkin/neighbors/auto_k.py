"""Choose the number of neighbours from one leave-one-out search."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearkin.engine.plan import Floats, Ints
from nearkin.neighbors.votes import Weighting, class_probabilities, vote_shares, weighted_means
from nearkin.table import Target

_CANDIDATES = 1, 2, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255
_TRIED_ROWS = 2000
_FOLDS = 5
_AS_GOOD = 1.02


class HeldOut(NamedTuple):
    """Some fitted rows, and their nearest among the others."""

    rows: Ints
    distances: Floats
    positions: Ints


def most_neighbours(rows: int) -> int:
    """Return how many neighbours the largest candidate needs."""
    return max(1, min(_CANDIDATES[-1], rows // 2))


def held_out_rows(target: Target, in_folds: bool) -> list[Ints]:
    """Return the rows to try: all at once, or in folds of whole groups that leave most rows to learn from."""
    rows = len(target.values)
    if not in_folds:
        return [np.random.default_rng(0).permutation(rows)[:_TRIED_ROWS]]
    count = max(_FOLDS, rows // _TRIED_ROWS)
    folds = target.folds(count)
    parts = [np.flatnonzero(folds == fold) for fold in range(min(count, max(1, round(count * _TRIED_ROWS / rows))))]
    return [part for part in parts if 0 < len(part) < rows]


def best_k(parts: Iterable[HeldOut], target: Target, weighting: Weighting) -> int:
    """Return the k whose predictions, or class probabilities, have the least squared error."""
    candidates = [k for k in _CANDIDATES if k <= most_neighbours(len(target.values))]
    errors = np.zeros(len(candidates))
    for part in parts:
        errors += [_squared_error(part, k, target, weighting) for k in candidates]
    if weighting == "softmax":  # far rows fade out by themselves, and keep rare classes from a probability of 0
        return candidates[np.flatnonzero(errors <= errors.min() * _AS_GOOD)[-1]]
    return candidates[errors.argmin()]


def _squared_error(part: HeldOut, k: int, target: Target, weighting: Weighting) -> float:
    shares, positions = vote_shares(part.distances[:, :k], weighting), part.positions[:, :k]
    truth = target.values[part.rows]
    if not target.classes:
        return float(np.square(weighted_means(shares, positions, target.values) - truth).sum())
    errors = class_probabilities(shares, positions, target.values, target.classes)
    errors[np.arange(len(truth)), truth] -= 1
    return float(np.square(errors).sum())
