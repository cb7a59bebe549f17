"""From neighbours to predictions. `engine/votes.py` has the rule for ties."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances import Distance
from nearkin.engine.votes import INVERSE, SOFTMAX, UNIFORM, Ballot, cast_votes, class_shares, weighted_means
from nearkin.messages import NearkinError, check_choice
from nearkin.neighbors.ties import Neighbors

Weighting: TypeAlias = str | Callable[[Floats], Floats]

_WEIGHTINGS = {"uniform": UNIFORM, "distance": INVERSE, "softmax": SOFTMAX}


def resolve_weighting(weights: Weighting, distance: Distance) -> Weighting:
    """Check the `weights` of an estimator, and replace "auto" by what suits the distance."""
    if not callable(weights):
        check_choice("weights", weights, ["auto", *_WEIGHTINGS])
    return distance.weighting if weights == "auto" else weights


def ballot_of(found: Neighbors, k: int, weighting: Weighting) -> Ballot:
    """Share out each query's vote among its k nearest rows and their ties."""
    if not callable(weighting):
        return cast_votes(found.distances, found.sizes, k, _WEIGHTINGS[weighting])
    weights = _weights_by_rank(found, k, weighting)
    totals = weights.cumsum(axis=1)[:, -1:]  # in order, so that empty slots change no bit
    lengths = np.where(totals[:, 0] > 0, np.count_nonzero(~np.isnan(found.distances), axis=1), 0)
    return Ballot(found.distances, found.sizes, weights / np.where(totals > 0, totals, 1.0), lengths)


def _weights_by_rank(found: Neighbors, k: int, function: Callable[[Floats], Floats]) -> Floats:
    """Show a user's function k distances for each query, as it may go by rank. Tied rows share their ranks' weights."""
    sizes = ~np.isnan(found.distances) * found.row_counts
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


class Voting(NamedTuple):
    """How a predictor counts."""

    k: int
    weighting: Weighting
    base: Floats  # each class's share of the fitted rows, or their mean as a single number
    smoothing: float = 0.0  # the number of votes that are cast by `base`

    def outcomes(self, found: Neighbors) -> Floats:
        """Return each query's number, or its probability of each class."""
        ballot = ballot_of(found, self.k, self.weighting)
        if self.base.ndim:
            return class_shares(ballot, found.values, self.base, self.smoothing)
        return weighted_means(ballot, found.values, float(self.base))
