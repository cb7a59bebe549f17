"""Lloyd's iteration: assign the rows to centres, move the centres to the rows, and repeat."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.clustering.centres import Centring, Ledger
from nearkin.engine.clustering.cloud import Assignment, Cloud
from nearkin.engine.clustering.seeds import restarts
from nearkin.engine.plan import SCALED, Floats, Ints

_ROUND_UP = 1 + 1e-12


class Clustering(NamedTuple):
    """The result of one start."""

    centres: NDArray[Any]  # rows of cells; for medoids, their positions
    labels: Ints
    distances: Floats  # from each row to its centre
    iterations: int


def lloyd(cloud: Cloud, centring: Centring, centres: Floats, max_iter: int, tolerance: float = 0.0) -> Clustering:
    """Iterate until no label changes, or the p-th powers of the centres' moves add up to less than the tolerance."""
    assignment, ledger = Assignment.empty(len(cloud), len(centres)), Ledger(centring, len(centres))
    labels, iterations = assignment.labels, 0
    centres = settle(cloud, centres, assignment)
    while iterations < max_iter and ledger.move_to(labels, cloud.n_jobs):
        updated = cloud.filled(centring.centres(ledger.close(), labels, centres, cloud.n_jobs))
        moves = _drift(cloud, assignment, centres, updated)
        centres, iterations = settle(cloud, updated, assignment), iterations + 1
        if tolerance and centres is updated and cost_of(moves, 1.0, cloud.plan.p) < tolerance:
            break
    return Clustering(centres, labels, cloud.to_own(centres, labels), iterations)


def settle(cloud: Cloud, centres: Floats, assignment: Assignment) -> Floats:
    """Assign the rows, restarting any centre that gets none. Return the centres."""
    labels = assignment.labels
    while True:
        cloud.assign(centres, assignment)
        if any(np.bincount(some, minlength=len(centres)).all() for some in (labels[::64], labels)):
            return centres
        rows = restarts(cloud, labels, len(centres), cloud.to_own(centres, labels))
        centres = centres.copy()
        centres[list(rows)] = cloud.centres_at(np.array(list(rows.values())))
        assignment.expiries.fill(-math.inf)


def cost_of(distances: Floats, weights: Floats | float, p: float) -> float:
    """Return the weighted sum of the distances' p-th powers, or at p = inf of the distances."""
    with np.errstate(over="ignore"):
        return float((distances ** (p if p < math.inf else 1) * weights).sum())


def _drift(cloud: Cloud, assignment: Assignment, before: Floats, after: Floats) -> Floats:
    """Note in the assignment that the centres have moved, and return how far."""
    plan = cloud.plan
    moves = Cloud(plan, before, np.ones(len(before)), 1).to_own(after, np.arange(len(after)))
    bounds = moves ** min(plan.p, 1.0)
    order = np.argsort(bounds)
    others = np.full(len(bounds), bounds[order[-1]])
    others[order[-1]] = bounds[order[-2:][0]]
    assignment.drifts[:] = (assignment.drifts + bounds + others) * _ROUND_UP
    if (plan.terms["form"] != SCALED).any():  # the other forms break the triangle inequality
        assignment.drifts.fill(math.inf)
    return moves
