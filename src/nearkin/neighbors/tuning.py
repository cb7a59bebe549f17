"""Choose how neighbours vote, by predicting some fitted rows from the others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances import Distance, LearnedDistance
from nearkin.engine.distinct import row_hashes
from nearkin.engine.votes import NEARLY
from nearkin.features.summary import Observed
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.trend import FEWEST_ROWS, LANDMARKS, Trend, evaluate, fit_trends
from nearkin.neighbors.voters import Voters
from nearkin.neighbors.votes import Voting
from nearkin.table import Target

_CANDIDATES = 1, 2, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255
_SMOOTHINGS = 0.03, 0.1, 0.3, 1.0
_OTHER_ADJUSTMENTS = (1.0, 0.3), (1.0, 30.0), (0.5, 0.3), (0.5, 3.0), (0.1, 0.03)  # with the trend's own votes
_FOLDS, _TRIED_ROWS = 5, 2000
_ERROR_TOLERANCE = 1.02
_LARGE, _LEAST_CUT, _CUT_TOLERANCE = 100_000, 31, 1.005  # rows, neighbours, and a ratio of errors


def held_out_folds(features: Floats, target: Target, tried_rows: int) -> list[Ints]:
    """Return folds with about as many rows as are tried. They go by the rows' contents, not their order."""
    keys, groups, rows = row_hashes(features, target.values), target.groups, len(features)
    if groups is not None:
        groups, by_row = np.unique(groups, return_inverse=True)[1], keys
        np.add.at(keys := np.zeros(groups.max() + 1, np.uint64), groups, by_row)
    count = max(_FOLDS, rows // tried_rows)
    folds = np.empty(len(keys), np.int64)
    folds[np.argsort(keys)] = np.random.default_rng(0).permutation(len(keys)) % count
    folds = folds if groups is None else folds[groups]
    tried = min(count, max(1, round(count * tried_rows / rows)))
    return [own for fold in range(tried) if 0 < len(own := np.flatnonzero(folds == fold)) < rows]


@dataclass
class Validation:
    """Cross-validation on rows in memory, in folds of whole groups."""

    distance: Distance
    features: Floats
    target: Target
    columns: Sequence[Observed] | None = None  # if the distance has learned from these rows' targets
    min_overlap: float = 0.0

    @cached_property
    def folds(self) -> list[Ints]:
        """The rows that are held out, in turn."""
        return held_out_folds(self.features, self.target, _TRIED_ROWS)

    def candidates(self) -> list[int]:
        """Return the values of k that are worth trying."""
        return [k for k in _CANDIDATES if k <= max(1, len(self.features) // 2)]

    def trends(self, fields: Floats) -> tuple[Trend | None, list[Floats]]:
        """Return the trend, and the values at all rows: its own, and for each fold those of one fitted without it."""
        if not (self.folds and len(fields) >= FEWEST_ROWS and isinstance(self.distance, LearnedDistance)):
            return None, []
        inputs = np.hstack([self.features, fields])
        trend, without_folds = fit_trends(self.distance, inputs, self.target, self.folds, LANDMARKS)
        return trend, evaluate([trend, *without_folds], inputs)

    def neighbors(self, k: int, trends: Sequence[Floats] = (), whole: Voters | None = None) -> Iterator[Neighbors]:
        """Search for each fold's rows among the others, under a distance that doesn't know the fold's targets."""
        numeric = not self.target.classes
        for at, rows in enumerate(self.folds):
            fair = self.distance.unaware_of(rows, self.columns) if self.columns else self.distance
            if fair is self.distance and self.target.groups is None and not trends:  # a row only has to skip itself
                rows = np.concatenate(self.folds)
                whole = whole or Voters(fair.plan_, numeric, None, 0, self.features, self.target.payload)
                for found in whole.voters_of(self.features[rows], k, self.min_overlap, rows, with_variances=True):
                    yield found._replace(queries=rows[found.queries])
                return
            features = (
                fair.encode_columns(self.columns) if self.columns and fair is not self.distance else self.features
            )
            others = np.delete(np.arange(len(features)), rows)
            trend, payload = trends[at][others] if trends else None, self.target.payload[others]
            rest = Voters(fair.plan_, numeric, None, 0, features[others], payload, trend_values=trend)
            for found in rest.voters_of(features[rows], k, self.min_overlap, with_variances=True):
                found = found._replace(queries=rows[found.queries])
                yield found.with_query_trends(trends[at]) if trends else found


class Tuned(NamedTuple):
    """How to vote, and the neighbours of the held-out rows by which that was chosen."""

    voting: Voting
    plain: Voting  # without the adjustment
    held_out: list[Neighbors]


def tune(
    validation: Validation, voting: Voting, ks: Sequence[int], trends: Sequence[Floats], whole: Voters | None = None
) -> Tuned:
    """Choose among some k, and then the smoothing and the adjustment. `trends` are those of the folds, if any."""
    batches, target = list(validation.neighbors(ks[-1], trends, whole)), validation.target
    class_weights, voting = voting.class_weights, voting._replace(k=ks[0], class_weights=None)
    plain = _best_smoothing(_best_k(voting, ks, batches, target), batches, target) if len(ks) > 1 else voting
    best = plain
    if trends:
        best = _best_adjustment(plain, batches, target) if len(ks) > 1 else plain.adjusted(target, given_k=True)
        if len(ks) > 1 and len(validation.features) >= _LARGE:
            best = _fewest_that_do(best, ks, batches, target)
    return Tuned(best._replace(class_weights=class_weights), plain._replace(class_weights=class_weights), batches)


def _best_k(voting: Voting, candidates: Sequence[int], batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the voting with the k of least squared error."""
    errors = np.array([_loss(voting._replace(k=k), batches, target, _squared_errors) for k in candidates])
    if voting.weighting == "softmax":  # distant rows weigh little, and a larger k lowers the variance
        return voting._replace(k=candidates[np.flatnonzero(errors <= errors.min() * _ERROR_TOLERANCE)[-1]])
    return voting._replace(k=candidates[int(np.argmax(errors * NEARLY <= errors.min()))])


def _fewest_that_do(voting: Voting, ks: Sequence[int], batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the voting with the least k that is about as good. A long list costs a large table most of its time."""
    choices = [voting._replace(k=k) for k in ks if _LEAST_CUT <= k < voting.k] + [voting]
    errors = np.array([_loss(choice, batches, target, _squared_errors) for choice in choices])
    return choices[int(np.argmax(errors <= errors[-1] * _CUT_TOLERANCE))]


def _best_smoothing(voting: Voting, batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the voting with the smoothing of least log loss, if it is smoothed at all."""
    choices = [voting._replace(smoothing=smoothing) for smoothing in _SMOOTHINGS if voting.smoothing and batches]
    return min(choices, key=lambda choice: _loss(choice, batches, target, _log_losses), default=voting)


def _best_adjustment(voting: Voting, batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the usual adjusted voting, unless another has clearly less squared error. A narrow lead is mostly luck."""
    usual, margin = voting.adjusted(target), 1 - sum(len(found.queries) for found in batches) ** -0.5
    choices = [usual._replace(adjustment=part, smoothing=votes) for part, votes in _OTHER_ADJUSTMENTS]
    errors = [_loss(choice, batches, target, _squared_errors) for choice in choices]
    return (
        choices[np.argmin(errors)] if min(errors) < margin * _loss(usual, batches, target, _squared_errors) else usual
    )


def _loss(voting: Voting, batches: Sequence[Neighbors], target: Target, loss: Callable[[Floats, Any], Floats]) -> float:
    weights = target.relative_weights
    return sum(
        float((loss(voting.outcomes(found), target.values[found.queries]) * weights[found.queries]).sum())
        for found in batches
    )


def _squared_errors(outcomes: Floats, truth: Floats | Ints) -> Floats:
    if outcomes.ndim == 1:
        return np.square(outcomes - truth)
    outcomes[np.arange(len(truth)), truth.astype(np.int64)] -= 1
    return np.einsum("qc,qc->q", outcomes, outcomes)


def _log_losses(probabilities: Floats, truth: Ints) -> Floats:
    return -np.log(probabilities[np.arange(len(truth)), truth])
