"""Predict one column from the others, as the predictors do: a best guess, or a draw from real donors."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import ndtri

from nearkin.arrays import Floats, Ints
from nearkin.distances import LearnedDistance
from nearkin.engine.runtime.layout import by_row
from nearkin.features.summary import Observed
from nearkin.impute.exclusions import Exclusion
from nearkin.impute.fillers import Filler, lower_medians, rounded
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.trend import FEWEST_ROWS, MOST_CLASSES, fit_trends
from nearkin.neighbors.tuning import held_out_folds
from nearkin.neighbors.voters import Voters, payload_of
from nearkin.neighbors.votes import Voting, Weighting, ballot_of
from nearkin.table import Schema, Target

# Less than a predictor spends, as there is a model for every column.
_LEARNED_ROWS, _TREND_ROWS, _HELD_OUT_ROWS, _LANDMARKS = 3000, 10_000, 1000, 150
_DONORS = 40
_FEW_VALUES = 20


class Settings(NamedTuple):
    """What all columns' models share."""

    schema: Schema
    k: int | None
    weights: Weighting
    wanted: Sequence[int]  # the columns to fill
    exclusions: Sequence[Exclusion]
    steps: int = 15  # of the descent for each distance


class ColumnModel(Protocol):
    """Takes the predictors' values by (row, predictor), and returns one for each row."""

    def guess(self, given: Floats) -> Floats:
        """Return the best guesses."""

    def draw(self, given: Floats, weights: np.random.Generator, picks: np.random.Generator) -> Floats:
        """Return random donors' values. `weights` resamples the fitted rows, so that draws differ as samples do."""


def column_model(settings: Settings, filler: Filler, predictors: Sequence[Observed], values: Floats) -> ColumnModel:
    """Learn from rows in random order, which all have a value."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) == 1 or not predictors:
        usual = _nearest(distinct, np.mean(values)) if filler.field.is_quantity else distinct[counts.argmax()]
        return _Marginal(values, usual)
    if not filler.field.is_quantity:
        donors = _Donors(settings, predictors, Target(codes, len(distinct)))
        return _Categories(donors, distinct, ordered=filler.field.kind == "ordinal")
    if 2 * counts.max() <= len(values):
        return _Numbers(_Donors(settings, predictors, Target(values, 0)), distinct, counts, filler)
    is_other = codes != counts.argmax()
    others = [replace(column, values=column.values[is_other]) for column in predictors]
    whether = _Categories(_Donors(settings, predictors, Target(is_other.astype(np.int64), 2)), np.arange(2.0), False)
    return _Hurdle(distinct[counts.argmax()], whether, column_model(settings, filler, others, values[is_other]))


class _Donors:
    """The rows that have a value, under a distance and a trend that were learned for it."""

    def __init__(self, settings: Settings, predictors: Sequence[Observed], target: Target) -> None:
        some = target.take(np.arange(min(len(target.values), _LEARNED_ROWS)))
        observed = [Observed(column.field, column.values[:_LEARNED_ROWS], some) for column in predictors]
        self._distance = LearnedDistance(n_steps=settings.steps).fit_columns(settings.schema, observed)
        self._inputs, self.target = self.inputs_of(by_row([column.values for column in predictors])), target
        self._settings = settings
        self._index()

    def inputs_of(self, given: Floats) -> Floats:
        columns = [Observed(field, own) for field, own in zip(self._distance.fields_, given.T, strict=True)]
        return np.hstack([self._distance.encode_columns(columns), given])

    def _index(self, rng: np.random.Generator | None = None) -> None:
        distance, target, count = self._distance, self.target, len(self._distance.plan_.terms)
        features, weights = np.ascontiguousarray(self._inputs[:, :count]), target.relative_weights
        base = (
            np.bincount(target.values, weights) / len(weights) if target.classes else np.mean(target.values * weights)
        )
        k = min(self._settings.k or _DONORS, len(features))
        self.voting, self.trend = Voting.untuned(k, self._settings.weights, distance, np.asarray(base)), None
        if target.classes <= MOST_CLASSES and len(features) >= FEWEST_ROWS:
            some = replace(target.take(np.arange(min(len(features), _TREND_ROWS))), groups=None)
            rows = slice(len(some.values))
            folds = held_out_folds(features[rows], some, _HELD_OUT_ROWS) if target.classes else []
            self.trend = fit_trends(distance, self._inputs[rows], some, folds, _LANDMARKS, rng)[0]
            self.voting = self.voting.adjusted(target, given_k=bool(self._settings.k))
        payload = payload_of(target.payload, self._inputs[:, count:])
        self.voters = Voters(distance.plan_, not target.classes, self.trend, 0, features, payload)

    def resampled(self, rng: np.random.Generator, scores: Floats | None = None) -> Self:
        """Return the donors under the weights of a Bayesian bootstrap (Rubin, 1981), with the trend fitted again.

        Numbers are given as `scores`, and their trend is a draw from its posterior.
        """
        twin, values = copy.copy(self), self.target.values if scores is None else scores
        twin.target = replace(self.target, values=values, weights=rng.exponential(size=len(values)))
        twin._index(None if scores is None else rng)
        return twin

    def of(self, given: Floats, slots: bool = False) -> Iterator[Neighbors]:
        """Yield the queries' neighbours, with their values or with their slots."""
        inputs, give = self.inputs_of(given), np.asarray if slots else None
        trends = self.trend(inputs) if self.trend else None
        for found in self.voters.voters_of(inputs, self.voting.k, 0.0, give=give, least_width=self.target.classes):
            yield found if trends is None else found.with_query_trends(trends)

    def pick(self, found: Neighbors, rng: np.random.Generator) -> Ints:
        """Pick a row for each query from neighbours that come with slots. Favouring the nearest would repeat a few."""
        ranks = _drawn(ballot_of(found, self.voting.k, "uniform").shares, rng)
        slots, order = found.values[np.arange(len(ranks)), ranks], np.argsort(self.voters.slots, kind="stable")
        totals, in_order = np.append(0, self.target.relative_weights[order].cumsum()), self.voters.slots[order]
        starts, stops = np.searchsorted(in_order, slots), np.searchsorted(in_order, slots, "right")
        return order[(np.searchsorted(totals, rng.uniform(totals[starts], totals[stops])) - 1).clip(starts, stops - 1)]

    def trend_at(self, rows: Ints) -> Floats:
        assert self.trend
        return self.trend(self._inputs[rows])[:, 0]


def _nearest(distinct: Floats, values: Any) -> Floats:
    return distinct[np.searchsorted(distinct[:-1] + np.diff(distinct) / 2, values)]


def _drawn(shares: Floats, rng: np.random.Generator) -> Ints:
    totals = shares.cumsum(axis=1)
    return np.asarray((totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(axis=1))


@dataclass
class _Marginal:
    """A column that nothing predicts."""

    values: Floats
    usual: float | Floats

    def guess(self, given: Floats) -> Floats:
        return np.full(len(given), self.usual)

    def draw(self, given: Floats, weights: np.random.Generator, picks: np.random.Generator) -> Floats:
        return picks.choice(self.values, len(given), p=weights.dirichlet(np.ones(len(self.values))))


@dataclass
class _Categories:
    """The likeliest label, or the median level."""

    donors: _Donors
    codes: Floats
    ordered: bool

    def guess(self, given: Floats) -> Floats:
        guesses = np.empty(len(given))
        for found in self.donors.of(given):
            shares = self.donors.voting.outcomes(found)
            if self.ordered:
                guesses[found.queries] = lower_medians(np.broadcast_to(self.codes, shares.shape), shares)
            else:
                guesses[found.queries] = self.codes[shares.argmax(axis=1)]
        return guesses

    def draw(self, given: Floats, weights: np.random.Generator, picks: np.random.Generator) -> Floats:
        donors, draws = self.donors.resampled(weights), np.empty(len(given))
        voting = donors.voting._replace(smoothing=0.0)  # so that only a donor's label is drawn
        for found in donors.of(given):
            draws[found.queries] = self.codes[_drawn(voting.outcomes(found), picks)]
        return draws


@dataclass
class _Numbers:
    """The mean of the donors' adjusted values, or one of these, moved to a value that the column could have."""

    donors: _Donors
    distinct: Floats
    counts: Ints
    filler: Filler

    def guess(self, given: Floats) -> Floats:
        means = np.empty(len(given))
        for found in self.donors.of(given):
            means[found.queries] = self.donors.voting.outcomes(found)
        if len(self.distinct) <= max(_FEW_VALUES, self.counts.sum() // 2):
            return _nearest(self.distinct, means)
        return rounded(means, self.filler.grain)

    def draw(self, given: Floats, weights: np.random.Generator, picks: np.random.Generator) -> Floats:
        """Adjust the donors' normal scores and not their values, which would pull in a long tail."""
        shares = self.counts.cumsum() / self.counts.sum()
        scores, bounds = ndtri(shares - self.counts / self.counts.sum() / 2), ndtri(shares[:-1])
        donors = self.donors.resampled(weights, scores[np.searchsorted(self.distinct, self.donors.target.values)])
        draws = np.empty(len(given))
        for found in donors.of(given, slots=True):
            rows = donors.pick(found, picks)
            shifts = found.query_trends[:, 0] - donors.trend_at(rows) if donors.trend else 0.0
            draws[found.queries] = self.distinct[np.searchsorted(bounds, donors.target.values[rows] + shifts)]
        return draws


@dataclass
class _Hurdle:
    """A quantity that mostly has one value, such as 0: first whether a row has another, and then which."""

    usual: float
    is_other: ColumnModel
    other: ColumnModel

    def guess(self, given: Floats) -> Floats:
        values, rows = np.full(len(given), self.usual), self.is_other.guess(given) > 0
        values[rows] = self.other.guess(given[rows])
        return values

    def draw(self, given: Floats, weights: np.random.Generator, picks: np.random.Generator) -> Floats:
        values, rows = np.full(len(given), self.usual), self.is_other.draw(given, weights, picks) > 0
        values[rows] = self.other.draw(given[rows], weights, picks)
        return values
