"""From neighbours to predictions.

If c rows are nearer than the k-th distance and t rows are at it, each of those t has (k - c) / t of a vote. That is
the mean over all orders of the table.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.distances import Distance
from nearkin.engine.plan import Floats, Ints
from nearkin.messages import NearkinError, check_choice
from nearkin.neighbors.ties import Neighbors

Weighting: TypeAlias = str | Callable[[Floats], Floats]

NEARLY = 1 - 1e-9  # shares that differ by less are tied, as their last bits depend on the order of the rows


def resolve_weighting(weights: Weighting, distance: Distance) -> Weighting:
    """Check the `weights` of an estimator, and replace "auto" by what suits the distance."""
    if not callable(weights):
        check_choice("weights", weights, ["auto", "uniform", "distance", "softmax"])
    return distance.weighting if weights == "auto" else weights


def row_sums(values: Floats) -> Floats:
    """Add up each row from left to right, so that empty slots at its end change no bit."""
    return values.cumsum(axis=1)[:, -1]


def vote_shares(found: Neighbors, k: int, weighting: Weighting) -> tuple[Neighbors, Floats]:
    """Return the slots that vote, and their shares. A query's add up to 1, or to 0 if nobody votes."""
    found, votes = _votes(found, k)
    distances, nearest = found.distances, found.distances[:, :1]
    if weighting == "uniform" and votes is None:
        return found, np.full(distances.shape, 1 / found.width)
    with np.errstate(divide="ignore", invalid="ignore"):
        if callable(weighting):
            weights = _weights_by_rank(found, k, weighting)
        elif weighting == "distance":  # exact matches, if there are any, share the whole vote
            weights = np.where(distances == nearest, 1.0, nearest / distances)
        elif weighting == "softmax":
            weights = np.where(distances == nearest, 1.0, np.exp(nearest - distances))
        else:
            weights = np.ones(distances.shape)
    if votes is not None and not callable(weighting):
        weights = np.where(votes > 0, weights * votes, 0.0)
    totals = row_sums(weights)[:, None]
    return found, np.asarray(weights / np.where(totals > 0, totals, 1.0))


def _votes(found: Neighbors, k: int) -> tuple[Neighbors, Floats | None]:
    """Cut the lists after the last slot that votes. Return each slot's number of votes, unless all have one."""
    distances = found.distances
    if found.sizes is None and (found.width <= k or not (distances[:, k - 1] == distances[:, k]).any()):
        found = found.first(k)
        return found, ~np.isnan(found.distances) * 1.0 if np.isnan(found.distances[:, -1]).any() else None
    within = found.within(k)
    width = max(1, int(within.any(axis=0).sum()))
    found, within = found.first(width), within[:, :width]
    rows = within * (1.0 if found.sizes is None else found.sizes)
    tied = rows * (found.distances == found.kth_distance(k)[:, None])
    count = tied.sum(axis=1, keepdims=True)
    room = k - rows.sum(axis=1, keepdims=True) + count
    return found, rows - tied + tied * room / np.maximum(count, 1)


def _weights_by_rank(found: Neighbors, k: int, function: Callable[[Floats], Floats]) -> Floats:
    """Show a user's function k distances for each query, as it may go by rank. Tied rows share their ranks' weights."""
    sizes = ~np.isnan(found.distances) * (1 if found.sizes is None else found.sizes)
    ranks = np.diff(np.minimum(sizes.cumsum(axis=1), k), prepend=0, append=k)  # the last count is of empty ranks
    distances = np.pad(found.distances, [(0, 0), (0, 1)], constant_values=np.nan)
    ties = np.cumsum(np.diff(distances, prepend=np.nan) != 0).reshape(distances.shape)
    by_rank = np.repeat(distances, ranks.ravel()).reshape(-1, k)
    listed, weights = ~np.isnan(by_rank), np.asarray(function(by_rank), np.float64)
    if weights.shape != listed.shape or not (weights[listed] >= 0).all():
        raise NearkinError("The function in `weights` must return a weight that is not negative for each distance.")
    infinite = np.isinf(weights) & listed
    weights = np.where(infinite.any(axis=1, keepdims=True), infinite, np.where(listed, weights, 0))
    totals = np.bincount(np.repeat(ties, ranks.ravel()), weights.ravel(), ties.size + 1)
    ties = ties[:, :-1]
    return totals[ties] * (sizes / np.maximum(np.bincount(ties.ravel(), sizes.ravel())[ties], 1))


def weighted_means(found: Neighbors, shares: Floats) -> Floats:
    """Average the values that vote. They are counted from the nearest, so that equal values give that very one."""
    return found.values[:, 0] + row_sums(shares * (found.values - found.values[:, :1]))


def winners(found: Neighbors, shares: Floats, commonness: Floats | Ints) -> Ints:
    """Return the code with most of the vote: of several, the one with the nearest row, the commoner, or the first."""
    codes, each = found.values.astype(np.int64), np.arange(len(shares))
    ballots = np.unique((codes + each[:, None] * len(commonness)).ravel(), return_inverse=True)[1]
    tallies = np.bincount(ballots, shares.ravel())[ballots].reshape(shares.shape)
    best = (tallies >= NEARLY * tallies.max(axis=1, keepdims=True)) & (shares > 0)
    best &= found.distances == found.distances[each, best.argmax(axis=1), None]
    common = np.where(best, commonness[codes], -1)
    return np.where(common == common.max(axis=1, keepdims=True), codes, len(commonness)).min(axis=1)


class Voting(NamedTuple):
    """How a predictor counts."""

    k: int
    weighting: Weighting
    base: Floats  # each class's share of the fitted rows, or their mean as a single number
    smoothing: float = 0.0  # the number of votes that are cast by `base`

    def outcomes(self, found: Neighbors) -> Floats:
        """Return each query's number, or its probability of each class."""
        return self.tally(*vote_shares(found, self.k, self.weighting))

    def tally(self, found: Neighbors, shares: Floats) -> Floats:
        """Add up the shares. A query for which nobody votes gets the base."""
        if not self.base.ndim:
            return np.where(shares.any(axis=1), weighted_means(found, shares), self.base)
        classes = len(self.base)
        cells = (np.arange(len(shares))[:, None] * classes + found.values).ravel()
        result: Any = np.bincount(cells, shares.ravel(), len(shares) * classes).reshape(-1, classes)
        if self.smoothing:
            result += self.base_shares(found, shares)[:, None] * (self.base - result)
        elif (silent := np.einsum("ij->i", result) == 0).any():
            result[silent] = self.base
        np.minimum(result, 1.0, out=result)
        self._break_ties(result, found, shares)
        return result

    def base_shares(self, found: Neighbors, shares: Floats) -> Floats:
        """Return the share of the vote that is cast by the base. It fades with the effective number of voters."""
        concentration = row_sums(shares * (shares if found.sizes is None else shares / found.sizes))
        return np.where(concentration > 0, 1 - 1 / (1 + self.smoothing * concentration), 1.0)

    def _break_ties(self, result: Floats, found: Neighbors, shares: Floats) -> None:
        """Give the winner of a tied vote the next float above the others, so that it is the argmax."""
        by_class = result.T.copy()  # NumPy is slow to reduce many short rows
        most = by_class.max(axis=0)
        tied = np.count_nonzero(by_class >= NEARLY * most, axis=0) > 1
        if tied.any():
            tied &= shares.any(axis=1)
            result[tied, winners(found.only(tied), shares[tied], self.base)] = np.nextafter(most[tied], 1)
