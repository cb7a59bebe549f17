"""Choose rows for clusters to start from, and to restart from when they are empty."""

import math
from typing import TypeAlias

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.points import Points
from nearkin.engine.clustering.precomputed import Precomputed
from nearkin.messages import NearkinError, Option, counted

Space: TypeAlias = Points | Precomputed


class TooFewRowsError(NearkinError):
    """There are more clusters than distinct rows."""


def draw(rng: np.random.Generator, running: Floats, count: int) -> Ints:
    """Draw positions with replacement, given the running sum of their chances."""
    return np.minimum(np.searchsorted(running, rng.random(count) * running[-1], side="right"), len(running) - 1)


def random_rows(space: Space, count: int, rng: np.random.Generator) -> Ints:
    """Draw different rows in proportion to their weights."""
    arrivals = rng.standard_exponential(len(space)) / space.weights
    first = np.argpartition(arrivals, count - 1)[:count]
    return first[np.argsort(arrivals[first])]


def sample_rows(
    space: Space, count: int, rng: np.random.Generator, included: Ints | None = None
) -> tuple[Ints, Floats]:
    """Return the ascending positions of a sample, and weights with which it stands for all rows.

    This is the priority sampling of Duffield, Lund and Thorup (2007): heavy rows are almost sure to be in it.
    """
    priorities = space.weights / (1 - rng.random(len(space)))
    if included is not None:
        priorities[included] = math.inf
    order = np.argpartition(-priorities, count)
    ids = np.sort(order[:count])
    return ids, np.maximum(space.weights[ids], priorities[order[count]])


def spread_rows(space: Space, count: int, rng: np.random.Generator, p: float) -> Ints:
    """Choose rows by greedy k-means++: each is the best of a few, drawn in proportion to what they cost so far."""
    p, trials = min(p, 2.0), 2 + int(math.log(count))  # higher powers would only draw outliers, and overflow
    chosen, floors = draw(rng, np.cumsum(space.weights), count), space.floors**p
    costs = space.from_rows(chosen[:1])[0] ** p
    for at in range(1, count):
        candidates = draw(rng, np.cumsum(np.maximum(costs - floors, 0) * space.weights), trials)
        after = space.from_rows(candidates)
        after **= p
        np.minimum(after, costs, out=after)
        best = np.einsum("ij,j->i", after, space.weights).argmin()
        chosen[at], costs = candidates[best], after[best]
    return chosen


def restarts(space: Space, labels: Ints, clusters: int, found: Floats) -> dict[int, int]:
    """Return rows for empty clusters to restart at: those `found` farthest from any centre.

    A restart can empty another cluster, but lowers the cost, so repeating them ends.
    If no row can be brought nearer, there are too few distinct ones.
    """
    empty = np.flatnonzero(np.bincount(labels, minlength=clusters) == 0).tolist()
    rows = {}
    for cluster in empty:
        row = int(np.argmax(found - space.floors))
        if found[row] <= space.floors[row]:
            break
        rows[cluster] = row
        found = np.minimum(found, space.from_rows(np.array([row]))[0])
    if empty and not rows:
        raise TooFewRowsError(
            Option("n_clusters", clusters),
            f" is too many: the table has only {counted(clusters - len(empty), 'distinct row')}, "
            "as far as the distance can tell. Ask for fewer clusters.",
        )
    return rows
