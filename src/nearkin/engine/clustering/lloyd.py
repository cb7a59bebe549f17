"""Lloyd's iteration: assign the rows to centres, move the centres to the rows, and repeat."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.centres import Centring, RunningStats
from nearkin.engine.clustering.points import Assignment, Points
from nearkin.engine.clustering.seeds import restarts

_ROUND_UP = 1 + 1e-12


class Clustering(NamedTuple):
    """The result of one start."""

    centres: NDArray[Any]  # rows of features; for medoids, their positions
    labels: Ints
    distances: Floats  # from each row to its centre
    iterations: int


def lloyd(points: Points, centring: Centring, centres: Floats, max_iter: int, tolerance: float = 0.0) -> Clustering:
    """Iterate until no label changes, or the p-th powers of the centres' moves add up to less than the tolerance."""
    assignment, stats = Assignment.empty(len(points), len(centres)), RunningStats(centring, len(centres))
    labels, iterations = assignment.labels, 0
    centres = assign_nonempty(points, centres, assignment)
    while iterations < max_iter and stats.move_to(labels):
        updated = points.filled(centring.centres(stats.close(), labels, centres))
        moves = _drift(points, assignment, centres, updated)
        centres, iterations = assign_nonempty(points, updated, assignment), iterations + 1
        if tolerance and centres is updated and cost_of(moves, 1.0, points.plan.p) < tolerance:
            break
    return Clustering(centres, labels, points.to_own(centres, labels), iterations)


def assign_nonempty(points: Points, centres: Floats, assignment: Assignment) -> Floats:
    """Assign the rows, restarting any centre that gets none. Return the centres."""
    labels = assignment.labels
    while True:
        points.assign(centres, assignment)
        if any(np.bincount(some, minlength=len(centres)).all() for some in (labels[::64], labels)):
            return centres
        rows = restarts(points, labels, len(centres), points.to_own(centres, labels))
        centres = centres.copy()
        centres[list(rows)] = points.centres_at(np.array(list(rows.values())))
        assignment.expiries.fill(-math.inf)


def cost_of(distances: Floats, weights: Floats | float, p: float) -> float:
    """Return the weighted sum of the distances' p-th powers, or at p = inf of the distances."""
    with np.errstate(over="ignore"):
        return float((distances ** (p if p < math.inf else 1) * weights).sum())


def _drift(points: Points, assignment: Assignment, before: Floats, after: Floats) -> Floats:
    """Add the centres' moves to the assignment's drifts, and return them."""
    plan = points.plan
    moves = Points(plan, before, np.ones(len(before))).to_own(after, np.arange(len(after)))
    bounds = moves ** min(plan.p, 1.0)
    order = np.argsort(bounds)
    others = np.full(len(bounds), bounds[order[-1]])
    others[order[-1]] = bounds[order[-2:][0]]
    assignment.drifts[:] = (assignment.drifts + bounds + others) * _ROUND_UP
    if not plan.obeys_triangle:
        assignment.drifts.fill(math.inf)
    return moves
