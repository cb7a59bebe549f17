"""Find the scales and curves under which rows are best predicted from each other, by stochastic gradient descent."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nearkin.arrays import Floats, Ints
from nearkin.distances.learned.profiles import outcomes
from nearkin.distances.learned.warps import Warps
from nearkin.engine.learning import Sample, loss_gradient
from nearkin.engine.plan import Plan, Term
from nearkin.engine.runtime.layout import WIDTH
from nearkin.table import Target

# These constants, and those of the prior, come from experiments on the benchmark's tuning tables.
_BATCH = 128
_RATE = 0.25
_FIRST_SCALE = 8.0
_FIRST_ROWS = 1024  # the neighbours of the first steps, which only need to find the approximate shape


class TrainingSet(NamedTuple):
    """The features to learn on: first the warped ones, then the fixed ones. The rows must be in random order."""

    warps: Warps
    fixed: Floats  # (fold, feature, padded row): as they are when that fold's targets are unknown
    mismatches: list[bool]  # for each feature, of both sorts
    evidence: list[float]  # how well the feature's column alone predicts the target, in standard errors
    folds: Ints
    target: Target


def padded(rows: int) -> int:
    """Return the length of a column with room for whole vectors."""
    return -(-rows // WIDTH) * WIDTH


class _Adam:
    """The Adam optimiser (Kingma and Ba, 2015). `averaged` is the mean of the last iterates."""

    def __init__(self, values: Floats, steps: int) -> None:
        self.values, self.averaged, self._averaged_from = values, values.copy(), 0.6 * steps
        self._mean, self._square, self._steps = np.zeros(values.shape), np.zeros(values.shape), 0

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        self._mean += (gradient - self._mean) * max(0.3, 1 / self._steps)
        self._square += (gradient**2 - self._square) * max(0.05, 1 / self._steps)
        self.values -= rate * self._mean / (np.sqrt(self._square) + 1e-12)
        self.averaged += (self.values - self.averaged) / max(1, self._steps - self._averaged_from)


def _prior_gradient(log_scales: Floats, trust: Floats) -> Floats:
    """Draw trusted features toward a common, modest scale, and the others toward 0, which enough data can overrule."""
    scales = np.exp(log_scales)
    alike = 3 * (log_scales - np.average(log_scales, weights=trust)) + 0.05 * scales**2
    return 0.5 * scales + trust * alike + (1 - trust) * 3 * scales / (scales + 0.4)


def descend(training: TrainingSet, steps: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the scale of each feature, and the parameters of the curves."""
    target, warped, rows = training.target, training.warps.shape[0], len(training.folds)
    columns, groups = np.empty((len(training.mismatches), padded(rows))), np.full((1, padded(rows)), math.nan)
    targets = np.resize(target.values if target.classes else outcomes(target), groups.shape).astype(np.float64)
    groups[0, :rows] = target.groups
    plan = Plan.of([Term()] * len(columns), 1).with_missing(False)
    members = [np.flatnonzero(training.folds == fold) for fold in range(len(training.fixed))]

    trust = expit(1.5 * (np.maximum(training.evidence, -9) - 2.5))
    first = (trust + 0.5) / 1.5
    log_scales = _Adam(np.log(_FIRST_SCALE * first / np.sqrt(first.sum())), steps)
    curves = _Adam(np.zeros(training.warps.shape), steps)
    variance = 1.0  # of the errors in a numeric target

    for step in range(steps):
        progress, (turn, fold) = step / steps, divmod(step, len(members))
        anchors = members[fold].take(turn * _BATCH + np.arange(min(_BATCH, len(members[fold]))), mode="wrap")
        growth = max(1, rows / _FIRST_ROWS) ** min(1, max(0, 2.5 * progress - 0.5))
        scales = np.exp(log_scales.values)
        plan.terms["scale"], plan.terms["cap"] = scales, np.where(training.mismatches, scales, math.inf)
        columns[:warped], columns[warped:] = training.warps.features(curves.values), training.fixed[fold]
        sample = Sample(columns, targets, groups, padded(min(rows, round(_FIRST_ROWS * growth))), target.classes > 0)
        found = loss_gradient(plan, sample, anchors, warped, rng.random(len(anchors)))

        # Scaled up to the log likelihood of all rows, so that the priors count for less in a larger table.
        if not target.classes:
            variance += 0.2 * (max(2 * found.loss[0] / len(anchors), 1e-9) - variance)
        whole, rate = rows / len(anchors) / variance, _RATE * min(1.0, 1.6 * (1.1 - progress))
        log_scales.step(whole * found.scales + _prior_gradient(log_scales.values, trust), rate)
        curves.step(whole * training.warps.slopes(curves.values, found.features) + curves.values, rate / 2)
    return np.exp(log_scales.averaged), curves.averaged
