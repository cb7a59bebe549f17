"""Tests of whether methods differ, on one table or across several."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from nearkin.arrays import Floats
from nearkin.messages import NearkinError, check_choice

CORRECTIONS = "holm", "bonferroni", None
_EXACT_UP_TO = 50  # differences
_DECIMALS = 12  # relative to the largest value; what lies beyond is rounding, which must not break ties


class Outcome(NamedTuple):
    """A statistic and its two-sided p-value."""

    statistic: float
    p: float


class Friedman(NamedTuple):
    """Friedman's test of whether methods differ across tables, in the form of Demšar (2006)."""

    statistic: float  # chi-square, without a correction for ties
    p: float
    f_statistic: float  # Iman and Davenport's less conservative form
    f_p: float
    mean_ranks: Floats  # 1 is best
    critical_difference: float  # Nemenyi's: mean ranks that are further apart differ significantly


def _denoised(values: ArrayLike) -> Floats:
    array = np.asarray(values, np.float64)
    if not np.isfinite(array).all():
        raise NearkinError("The scores must be finite. Leave out the tables or folds that have none.")
    unit = 10.0 ** math.ceil(math.log10(np.abs(array).max(initial=0) or 1))
    return np.round(array / unit, _DECIMALS) * unit


def _standard_error(values: Floats, test_share: float) -> float:
    return math.sqrt((1 / len(values) + test_share) * np.var(values - values[0], ddof=1))


def corrected_t(differences: ArrayLike, test_share: float) -> Outcome:
    """Run the corrected resampled t-test of Nadeau and Bengio (2003), which allows for shared training rows.

    Args:
        differences: One method's score less another's, in each fold of each repeat.
        test_share: The rows tested in a fold over the rows trained on: 1/9 for 10 folds.
    """
    values = _denoised(differences)
    if len(values) < 2:
        return Outcome(math.nan, math.nan)
    mean, error = float(values.mean()), _standard_error(values, test_share)
    t = mean / error if error else math.copysign(math.inf, mean) if mean else 0.0
    return Outcome(t, float(2 * special.stdtr(len(values) - 1, -abs(t))))


def margin(scores: ArrayLike, test_share: float = 0.0, level: float = 0.95) -> float:
    """Return half the width of the t interval for a mean. A `test_share` widens it as in `corrected_t`."""
    values = _denoised(scores)
    if len(values) < 2:
        return math.nan
    return float(special.stdtrit(len(values) - 1, (1 + level) / 2)) * _standard_error(values, test_share)


def wilcoxon(differences: ArrayLike, method: str = "auto") -> Outcome:
    """Run Wilcoxon's signed-rank test. Zeros are dropped, and the statistic is the smaller of the two rank sums.

    Args:
        differences: One method's score less another's, on each table.
        method: "exact" counts the patterns of signs, also where ranks are tied. "normal" is the approximation with a
            correction for ties but not for continuity. "auto" is exact for up to 50 differences.
    """
    check_choice("method", method, ["auto", "exact", "normal"])
    values = _denoised(differences)
    values = values[values != 0]
    if not len(values):
        return Outcome(0.0, 1.0)
    if method == "normal" or (method == "auto" and len(values) > _EXACT_UP_TO):
        return Outcome(*map(float, stats.wilcoxon(values, correction=False, method="approx")))
    # SciPy's exact distribution ignores ties. Doubled ranks are whole, so that of their sum is a convolution.
    ranks = (2 * stats.rankdata(np.abs(values))).astype(np.int64)
    smaller = int(min(ranks[values > 0].sum(), ranks[values < 0].sum()))
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0)))[: smaller + 1] / 2
    return Outcome(smaller / 2, min(1.0, 2 * float(chances.sum())))


def adjust(p_values: ArrayLike, correction: str | None = "holm") -> Floats:
    """Correct a family of p-values for their number, by "holm" or "bonferroni". None leaves them as they are."""
    check_choice("correction", correction, CORRECTIONS)
    p = np.array(p_values, np.float64)
    if correction == "holm":
        order = np.argsort(p)
        p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(1.0, p * len(p) if correction == "bonferroni" else p)


def critical_difference(methods: int, tables: int, alpha: float = 0.05) -> float:
    """Return how far apart two mean ranks must be to differ by Nemenyi's test."""
    quantile = stats.studentized_range.ppf(1 - alpha, methods, math.inf) / math.sqrt(2)
    return float(quantile) * math.sqrt(methods * (methods + 1) / (6 * tables))


def mean_ranks(scores: ArrayLike) -> Floats:
    """Rank the methods on each table, from 1 for the highest of the scores by (table, method), and average."""
    return np.asarray(stats.rankdata([-_denoised(row) for row in np.asarray(scores)], axis=1).mean(axis=0))


def friedman(scores: ArrayLike, alpha: float = 0.05) -> Friedman:
    """Run Friedman's test on scores by (table, method), of which the higher is the better."""
    if np.ndim(scores) != 2 or min(np.shape(scores)) < 2:
        raise NearkinError(f"Friedman's test needs at least 2 tables by 2 methods, not the shape {np.shape(scores)}.")
    (n, k), ranks = np.shape(scores), mean_ranks(scores)
    # SciPy's version always corrects for ties, and takes no fewer than three methods.
    chi2 = 12 * n / (k * (k + 1)) * float(np.sum((ranks - (k + 1) / 2) ** 2))
    f = math.inf if math.isclose(chi2, n * (k - 1)) else (n - 1) * chi2 / (n * (k - 1) - chi2)
    p, f_p = stats.chi2.sf(chi2, k - 1), stats.f.sf(f, k - 1, (k - 1) * (n - 1))
    return Friedman(chi2, float(p), f, float(f_p), ranks, critical_difference(k, n, alpha))
