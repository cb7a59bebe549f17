"""A smooth regression of the target on the columns. It says how to adjust a neighbour for how it differs.

A trend has one outcome for a number, and one for each class: its probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from nearkin.arrays import Floats, Ints
from nearkin.distances import LearnedDistance
from nearkin.engine.distinct import distinct_rows
from nearkin.engine.runtime.blas import single_threaded_blas
from nearkin.engine.runtime.threads import run_blocks, slices, watching
from nearkin.neighbors.basis import Basis
from nearkin.table import Target

FEWEST_ROWS, MOST_CLASSES = 20, 32
LANDMARKS = 600
_SAMPLE = 40_000
_BLOCK = 1024  # rows, whose design matrix stays in the cache
_LOG_PENALTIES = -8.0, 9.0
_MOST_RAISES, _HEAP_STEPS = 10, 3
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Trend:
    """Coefficients for a basis, and the link from their scores to outcomes."""

    basis: Basis
    coefficients: Floats  # (outcome, function); the last is the intercept
    additive: Floats  # the coefficients of the purely additive function that is nearest to the trend
    bounds: tuple[float, float] | None  # of a numeric target; None for classes

    def __call__(self, inputs: Floats) -> Floats:
        """Return the trend by (row, outcome)."""
        return evaluate([self], inputs)[0]

    def effects(self, inputs: Floats) -> Floats:
        """Return about what each column adds to the scores, by (row, column, outcome)."""
        parts = np.hstack(self.basis.additive(inputs))[:, :, None] * self.additive.T
        return np.add.reduceat(parts, np.flatnonzero(np.diff(self.basis.owners, prepend=-1)), axis=1)

    def link(self, scores: Floats) -> Floats:
        """Keep numbers within the fitted range, and turn the classes' scores into probabilities."""
        return scores.clip(*self.bounds) if self.bounds else softmax(scores, axis=1).clip(_LEAST_PROBABILITY)


def evaluate(trends: Sequence[Trend], inputs: Floats) -> list[Floats]:
    """Return the values of several trends that share a basis."""
    if distinct := distinct_rows(inputs):
        return [values[distinct.inverse] for values in evaluate(trends, inputs[distinct.firsts])]
    basis, coefficients = trends[0].basis, np.vstack([trend.coefficients for trend in trends])
    scores = np.empty((len(inputs), len(coefficients)))

    def work(block: slice) -> None:
        scores[block] = basis.scores(inputs[block], coefficients)

    with watching(None):
        run_blocks(work, slices(len(inputs), 2 * _BLOCK))
    return [trend.link(own) for trend, own in zip(trends, np.split(scores, len(trends), axis=1), strict=True)]


class _Normal(NamedTuple):
    """The normal equations of some rows, with an intercept last."""

    gram: Floats
    products: Floats  # (function, outcome)
    squares: float

    @classmethod
    def of(cls, design: Floats, outcomes: Floats, weights: Floats) -> "_Normal":
        roots = np.sqrt(weights)[:, None]
        design, outcomes = design * roots, outcomes * roots
        return cls(design.T @ design, design.T @ outcomes, float(np.square(outcomes).sum()))

    def plus(self, other: "_Normal", sign: int = 1) -> "_Normal":
        return _Normal(
            self.gram + sign * other.gram, self.products + sign * other.products, self.squares + sign * other.squares
        )

    def factor(self, penalty: Floats) -> Floats:
        """Return the Cholesky factor of the posterior precision, in the upper triangle."""
        return np.asarray(cho_factor((self.gram + penalty).T, overwrite_a=True, check_finite=False)[0])

    def solved(self, factor: Floats) -> tuple[Floats, float]:
        """Return the ridge coefficients by (outcome, function), and the likeliest variance of the noise."""
        coefficients = cho_solve((factor, False), self.products, check_finite=False).T
        unexplained = max(self.squares - float((coefficients * self.products.T).sum()), 1e-9 * self.squares, 1e-300)
        return coefficients, unexplained / self.gram[-1, -1]

    def coefficients(self, penalty: Floats) -> Floats:
        return self.solved(self.factor(penalty))[0]

    def perturbed(self, penalty: Floats, rng: np.random.Generator) -> "_Normal":
        """Return equations whose solution is a draw from the posterior."""
        factor, normals = self.factor(penalty), rng.normal(size=self.products.shape)
        noise = self.solved(factor)[1] / self.products.shape[1]
        return self._replace(products=self.products + np.sqrt(noise) * np.triu(factor).T @ normals)

    def squared_error(self, coefficients: Floats) -> float:
        return self.squares + float((coefficients * (coefficients @ self.gram - 2 * self.products.T)).sum())

    def deviance(self, penalty: Floats, log_factor: float) -> float:
        """Return -2 times the log marginal likelihood, but for a constant, when the penalty is multiplied."""
        factor = self.factor(penalty * np.exp(log_factor))
        determinants = 2 * np.log(factor.diagonal()).sum() - (len(penalty) - 1) * log_factor
        return float(self.gram[-1, -1] * np.log(self.solved(factor)[1]) + determinants)


def fit_trends(
    distance: LearnedDistance,
    inputs: Floats,
    target: Target,
    folds: Sequence[Ints],
    landmarks: int,
    rng: np.random.Generator | None = None,
) -> tuple[Trend, list[Trend]]:
    """Return the trend of all rows, and for each fold the trend of the other rows.

    With `rng`, the first is a draw from the posterior, and not its mean.
    """
    rows = np.random.default_rng(0).permutation(len(inputs))[:_SAMPLE]
    basis = Basis(distance, distance.fields_, inputs[rows], landmarks)
    outcomes = (target.values[:, None] == np.arange(target.classes)) * 1.0 if target.classes else target.values[:, None]
    mean, weights = outcomes.mean(axis=0), target.relative_weights
    weights /= np.square(weights).mean()  # so that they add up to the effective number of rows

    def normal_of(rows: Ints) -> _Normal:
        def work(block: slice) -> _Normal:
            return _Normal.of(basis(inputs[rows[block]]), outcomes[rows[block]] - mean, weights[rows[block]])

        total, *others = run_blocks(work, slices(len(rows), 4 * _BLOCK))
        for other in others:
            total = total.plus(other)
        return total

    with single_threaded_blas(), watching(None):
        held, others = [normal_of(fold) for fold in folds], np.setdiff1d(rows, np.concatenate([rows[:0], *folds]))
        whole, *parts = [*held, normal_of(others)] if len(others) else held
        for part in parts:
            whole = whole.plus(part)
        rests = [whole.plus(part, -1) for part in held]
        penalty = _likeliest_penalty(basis, whole)
        if target.groups is not None:
            penalty = _raised_for_groups(penalty, rests, held)
        whole = whole.perturbed(penalty, rng) if rng else whole
        all_coefficients = run_blocks(lambda normal: normal.coefficients(penalty), [whole, *rests])
        additive = _nearest_additive(whole.gram, all_coefficients[0], len(basis.owners))

        for coefficients in all_coefficients:
            coefficients[:, -1] += mean
        bounds = None if target.classes else (float(outcomes.min()), float(outcomes.max()))
        trends = [Trend(basis, coefficients, additive, bounds) for coefficients in all_coefficients]
        if target.classes:
            trends = _calibrated(trends, inputs, outcomes * weights[:, None], folds)
    return trends[0], trends[1:]


def _likeliest_penalty(basis: Basis, whole: _Normal) -> Floats:
    """Scale the prior by marginal likelihood, and then that of the heaps, which often have no effect of their own."""
    prior = np.pad(basis.prior_precision(), (0, 1))
    found = minimize_scalar(lambda x: whole.deviance(prior, x), bounds=_LOG_PENALTIES, options={"xatol": 0.7})
    least = found.fun
    for tried in range(1, _HEAP_STEPS * bool(len(basis.heaps)) + 1):
        (other := prior.copy())[basis.heaps, basis.heaps] *= 10
        if (deviance := whole.deviance(other, found.x) - tried * len(basis.heaps) * np.log(10)) >= least:
            break
        prior, least = other, deviance
    return np.asarray(prior * np.exp(found.x))


def _raised_for_groups(penalty: Floats, rests: Sequence[_Normal], held: Sequence[_Normal]) -> Floats:
    """Raise the penalty while held-out groups gain by it. The likelihood took the rows for independent."""

    def error_of(penalty: Floats) -> float:
        return sum(part.squared_error(rest.coefficients(penalty)) for rest, part in zip(rests, held, strict=True))

    error = error_of(penalty)
    for _ in range(_MOST_RAISES):
        if (next_error := error_of(3 * penalty)) >= error:
            break
        penalty, error = 3 * penalty, next_error
    return penalty


def _nearest_additive(gram: Floats, coefficients: Floats, count: int) -> Floats:
    """Regress the fitted scores on the first `count` functions."""
    centred = gram[:count] - np.outer(gram[:count, -1], gram[-1]) / gram[-1, -1]
    return np.asarray(solve(centred[:, :count] + np.eye(count), centred @ coefficients.T, assume_a="pos").T)


def _calibrated(trends: Sequence[Trend], inputs: Floats, counts: Floats, folds: Sequence[Ints]) -> list[Trend]:
    """Make logits of least-squares scores, by a slope and an offset for each class that fit the held-out rows."""
    unbounded = [replace(trend, bounds=(-np.inf, np.inf)) for trend in trends[1:]]
    scores = np.vstack([trend(inputs[fold]) for trend, fold in zip(unbounded, folds, strict=True)])
    shares = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * counts.shape[1])
    scores, counts = scores - shares, counts[np.concatenate(folds)]
    start = np.array([np.minimum(1 / shares, 8.0), np.log(shares)])  # the tangent, where rare classes allow

    def loss(flat: Floats) -> tuple[float, Floats]:
        slopes, offsets = parameters = flat.reshape(start.shape)
        logs, away = log_softmax(scores * slopes + offsets, axis=1), parameters - start
        errors = np.exp(logs) * counts.sum(axis=1, keepdims=True) - counts
        gradient = np.array([(errors * scores).sum(axis=0), errors.sum(axis=0)]) + 0.1 * away
        return float(0.05 * np.square(away).sum() - (counts * logs).sum()), gradient.ravel()

    slopes, offsets = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-6).x.reshape(start.shape)
    intercepts = np.zeros(trends[0].coefficients.shape)
    intercepts[:, -1] = offsets - slopes * shares
    return [
        replace(
            trend,
            coefficients=slopes[:, None] * trend.coefficients + intercepts,
            additive=slopes[:, None] * trend.additive,
        )
        for trend in trends
    ]
