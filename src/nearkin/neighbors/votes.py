"""From neighbours to predictions. `engine/votes.py` has the rule for ties."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances import Distance
from nearkin.engine.votes import (
    INVERSE,
    SOFTMAX,
    UNIFORM,
    Ballot,
    base_shares,
    cast_votes,
    class_shares,
    weighted_means,
)
from nearkin.messages import NearkinError, check_choice
from nearkin.neighbors.ties import Neighbors
from nearkin.table import Target

Weighting: TypeAlias = Literal["auto", "uniform", "distance", "softmax"] | Callable[[Floats], Floats]

_SMOOTHING = 0.1  # votes, unless they are chosen along with k
_TREND_VOTES = 3.0
_WEIGHTINGS = {"uniform": UNIFORM, "distance": INVERSE, "softmax": SOFTMAX}


def resolve_weighting(weights: Weighting, distance: Distance) -> Weighting:
    """Check the `weights` of an estimator, and replace "auto" by what suits the distance."""
    if not callable(weights):
        check_choice("weights", weights, ["auto", *_WEIGHTINGS])
    return distance.weighting if weights == "auto" else weights


def ballot_of(found: Neighbors, k: int, weighting: Weighting) -> Ballot:
    """Share out each query's vote among its k nearest rows and their ties."""
    if callable(weighting):
        weights = _weights_by_rank(found, k, weighting)
    else:
        ballot = cast_votes(found.distances, found.sizes, k, _WEIGHTINGS[weighting])
        if not len(found.weights):
            return ballot
        weights = ballot.shares
    if len(found.weights):
        weights *= found.weights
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


class Tally(NamedTuple):
    """A counted vote, and what it takes to show each neighbour's part in it."""

    ballot: Ballot
    outcomes: Floats  # each query's number, or its probability of each class
    prior_shares: Floats  # of each query's vote, which go to the prior
    prior: Floats  # the base, or the trend by (query, outcome)
    factors: Floats | float = 1.0  # for the votes, by (query, class)
    adjustment: float = 0.0
    clipped: Floats | float = 0.0  # what was added to keep a number within the targets' range

    def mean(self, values: Floats) -> Floats:
        """Return the neighbours' mean of values by (query, rank)."""
        return weighted_means(self.ballot, np.ascontiguousarray(values), 0.0)

    def adjusted(self, found: Neighbors) -> Floats:
        """Return each neighbour's number as it would be if the neighbour were like its query."""
        if not self.adjustment:
            return found.values
        return found.values + self.adjustment * (self.prior - found.trends[..., 0]) + np.reshape(self.clipped, (-1, 1))


class Voting(NamedTuple):
    """How a predictor counts."""

    k: int
    weighting: Weighting
    base: Floats  # each class's share of the fitted rows, or their mean as a single number
    smoothing: float = 0.0  # the number of votes that go by the prior: the base, or with an adjustment the trend
    adjustment: float = 0.0  # the part of the trend's difference from query to neighbour that is made up for
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of adjusted numbers
    class_weights: Floats | None = None

    @classmethod
    def untuned(
        cls, k: int, weights: Weighting, distance: Distance, base: Floats, class_weights: Floats | None = None
    ) -> "Voting":
        """Return the plain voting that an estimator's parameters stand for."""
        weighting = resolve_weighting(weights, distance)
        smoothed = base.ndim and weights == "auto" and weighting == "softmax"
        return cls(k, weighting, base, _SMOOTHING if smoothed else 0.0, class_weights=class_weights)

    def adjusted(self, target: Target, given_k: bool = False) -> "Voting":
        """Return the voting in which neighbours are adjusted. The trend also gets votes, unless k was given."""
        bounds = self.bounds if target.classes else (float(target.values.min()), float(target.values.max()))
        return self._replace(adjustment=1.0, smoothing=self.smoothing if given_k else _TREND_VOTES, bounds=bounds)

    @property
    def unaided(self) -> Floats:
        """The outcome of a query without any neighbour."""
        return (
            self.base
            if self.class_weights is None
            else self.base * self.class_weights / (self.base @ self.class_weights)
        )

    def outcomes(self, found: Neighbors) -> Floats:
        """Return each query's number, or its probability of each class."""
        return self.tally(found).outcomes

    def tally(self, found: Neighbors) -> Tally:
        """Count the vote."""
        ballot = ballot_of(found, self.k, self.weighting)
        prior_shares = base_shares(ballot, self.smoothing)
        if self.adjustment:
            tally = self._adjusted(ballot, found, prior_shares)
        elif self.base.ndim:
            tally = Tally(
                ballot, class_shares(ballot, found.values, self.base, self.smoothing), prior_shares, self.base
            )
        else:
            tally = Tally(ballot, weighted_means(ballot, found.values, float(self.base)), prior_shares, self.base)
        return tally if self.class_weights is None else _reweighted(tally, self.class_weights)

    def _adjusted(self, ballot: Ballot, found: Neighbors, prior_shares: Floats) -> Tally:
        """Move the neighbours' mean by the trend's difference, or their classes' shares by the trend's ratio."""
        trend, rest = found.query_trends, 1 - prior_shares[:, None]
        theirs = np.stack([weighted_means(ballot, own.copy(), 0.0) for own in np.moveaxis(found.trends, 2, 0)], axis=1)
        if self.base.ndim:
            votes = class_shares(ballot, found.values, self.base, 0.0)
            tally = Tally(ballot, trend + rest * (votes - trend), prior_shares, trend, adjustment=self.adjustment)
            return _reweighted(tally, (trend / (trend + rest * (theirs - trend))) ** self.adjustment)
        mean = weighted_means(ballot, found.values, 0.0)
        raw = (trend + rest * (mean[:, None] + self.adjustment * (trend - theirs) - trend))[:, 0]
        outcomes = raw.clip(np.minimum(mean, self.bounds[0]), np.maximum(mean, self.bounds[1]))
        return Tally(ballot, outcomes, prior_shares, trend, adjustment=self.adjustment, clipped=outcomes - raw)


def _reweighted(tally: Tally, factors: Floats) -> Tally:
    """Multiply each class's votes, and make the shares add up to 1 again."""
    totals = (tally.outcomes * factors).sum(axis=1, keepdims=True)
    factors = np.divide(factors, totals, out=np.ones(tally.outcomes.shape), where=totals > 0)
    return tally._replace(outcomes=tally.outcomes * factors, factors=tally.factors * factors)
