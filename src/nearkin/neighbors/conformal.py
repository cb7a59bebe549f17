"""Intervals and sets of classes that cover the truth as often as they did for held-out rows.

This is cross-conformal prediction (Vovk, 2015), with errors that are scaled by how much the neighbours disagree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags, Floats
from nearkin.engine.votes import base_shares
from nearkin.messages import NearkinError
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.votes import Tally, Voting
from nearkin.table import Target

_PRIOR_VOTES = 4.0  # that go to the error of all rows, as a few neighbours may agree by chance
_LEAST_PRIOR = 0.02


class Calibration(NamedTuple):
    """How far off a voting was on held-out rows."""

    voting: Voting
    scores: Floats  # each row's error over its spread, or minus the probability of its class
    weights: Floats
    mean_square: float = 0.0  # of the errors
    lowest: float = -np.inf  # 0, if no target is negative

    def quantile(self, level: float, sign: int = 1) -> float:
        """Return what a new row's score, times the sign, stays below with this probability."""
        level = min(1.0, level * (1 + 1 / len(self.scores)))
        return float(np.quantile(sign * self.scores, level, weights=self.weights, method="inverted_cdf"))

    def limits(self, coverage: float) -> Floats:
        """Return the least probability of a class in a set, or the two ends of an interval in units of the spread."""
        if not len(self.scores):
            raise NearkinError("No fitted row could be predicted from others, so the errors are unknown.")
        if self.voting.base.ndim:
            return np.array(-self.quantile(coverage))
        return np.array([-self.quantile((1 + coverage) / 2, -1), self.quantile((1 + coverage) / 2)])

    def around(self, limits: Floats, outcomes: Floats, spreads: Floats) -> Floats | Flags:
        """Return intervals by (query, end), or sets by (query, class). A set always has the likeliest class."""
        if self.voting.base.ndim:
            return outcomes >= np.minimum(limits, outcomes.max(axis=1, keepdims=True))
        return np.maximum(outcomes[:, None] + spreads[:, None] * limits, self.lowest)

    def predict(self, limits: Floats, found: Neighbors) -> Floats | Flags:
        """Return the intervals or sets of some queries."""
        tally = self.voting.tally(found)
        spreads = np.empty(0) if self.voting.base.ndim else _spreads(tally, found, self.mean_square)
        return self.around(limits, tally.outcomes, spreads)


def calibrate(voting: Voting, batches: Sequence[Neighbors], target: Target) -> Calibration:
    """Score a voting on the neighbours of held-out rows."""
    if not batches:
        return Calibration(voting, np.empty(0), np.empty(0))
    rows, tallies = np.concatenate([found.queries for found in batches]), list(map(voting.tally, batches))
    truth, weights = target.values[rows], target.relative_weights[rows]
    outcomes = np.concatenate([tally.outcomes for tally in tallies])
    if target.classes:
        return Calibration(voting, -outcomes[np.arange(len(rows)), truth], weights)
    mean_square = max(float(np.square(truth - outcomes).mean()), 1e-300)
    spreads = np.concatenate([_spreads(*pair, mean_square) for pair in zip(tallies, batches, strict=True)])
    lowest = 0.0 if target.values.min() >= 0 else -np.inf
    return Calibration(voting, (truth - outcomes) / spreads, weights, mean_square, lowest)


def _spreads(tally: Tally, found: Neighbors, mean_square: float) -> Floats:
    """Return how far the neighbours' adjusted targets lie from each prediction, drawn toward the usual error."""
    squares = np.square(tally.adjusted(found) - tally.outcomes[:, None]) + found.variances
    prior = np.maximum(base_shares(tally.ballot, _PRIOR_VOTES), _LEAST_PRIOR)
    return np.sqrt((1 - prior) * tally.mean(squares) + prior * mean_square)
