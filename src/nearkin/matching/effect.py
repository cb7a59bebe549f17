"""The mean effect on the treated, and its error."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from nearkin.arrays import Flags, Floats, Ints
from nearkin.checks import check_share
from nearkin.matching.balance import Balance
from nearkin.matching.binary import affirmed
from nearkin.messages import NearkinError, listing, warn
from nearkin.report.page import notebook_view
from nearkin.table import Name
from nearkin.table.columns import DAY, Column, sort_labels
from nearkin.table.fields import as_numbers
from nearkin.table.infer import infer_kind, without_missing_words

_NEGLIGIBLE = 0.3  # errors: a smaller bias takes about a point off the coverage, or less
_PRIOR_ROWS = 3.0
_UNITS = {"number": ("", 1), "date": (" in days", DAY), "duration": (" in days", DAY), "time": (" in hours", 3600)}


@dataclass(frozen=True)
class Effect:
    """How much the treatment changes the mean of an outcome among the matched cases.

    Attributes:
        outcome: What was averaged, in words.
        estimate: The cases' mean less the controls' weighted mean.
        error: Its standard error, clustered by set and by person.
        low: The start of its confidence interval.
        high: The end of that.
        coverage: How often such an interval holds the true effect.
        sets: The number of matched sets behind it.
        bias: How much of the estimate a regression on the covariates puts down to the imbalance that is left. The
            interval is widened to hold the estimate without it too. It is 0 for a match on the propensity score, which
            leaves only chance imbalance, and where it is too small to matter.

    Examples:
        >>> trial = {"age": [50, 60, 70, 30, 51, 59, 69], "drug": [1, 1, 1, 0, 0, 0, 0], "days": [5, 8, 9, 2, 7, 9, 12]}
        >>> study = nk.match(trial, treatment="drug", outcome="days")
        >>> round(study.effect().estimate, 1)
        -2.0
    """

    outcome: str
    estimate: float
    error: float
    low: float
    high: float
    coverage: float
    sets: int
    bias: float = 0.0

    def _repr_html_(self) -> str:
        return notebook_view(repr(self))

    def __repr__(self) -> str:
        decimals = max(0, 2 - math.floor(math.log10(self.error))) if self.error else 3
        estimate, error, low, high, bias = (
            f"{x:,.{min(decimals, 12)}f}" for x in (self.estimate, self.error, self.low, self.high, self.bias)
        )
        return (
            f"Effect on {self.outcome}: {estimate} (standard error {error}, "
            f"{100 * self.coverage:g}% interval {low} to {high}), from {self.sets:,} sets."
            + f" The interval is widened, as the imbalance that is left may account for {bias}."
            * bool(self.bias)
        )


class Members(NamedTuple):
    """The rows of the matched sets. A row is listed for each set that it is in."""

    rows: Ints  # of the user's table
    sets: Ints
    weights: Floats
    is_case: Flags
    persons: Ints
    places: Ints  # among the cases and then the pool


def effect_of(name: Name, column: Column, members: Members, covariates: Balance | None, coverage: float) -> Effect:
    """Estimate the effect on a column that has a value for each member.

    The error is that of a weighted regression on the treatment, clustered two ways (Cameron, Gelbach and Miller).
    """
    check_share("coverage", coverage)
    outcome, values = _read_outcome(name, column)
    known = ~np.isnan(values)
    sides = 2 * members.sets + members.is_case
    totals = np.bincount(sides, members.weights * known, 2 * members.sets.max(initial=0) + 2)
    used = known & (totals[sides ^ 1] > 0)
    sets, persons, is_case, values = members.sets[used], members.persons[used], members.is_case[used], values[used]
    if (count := int(is_case.sum())) < 2:
        raise NearkinError(f"An effect needs at least 2 matched sets with a value in {name!r}, but there are {count}.")
    if not known.all():
        lacking, lost = len(np.unique(members.rows[~known])), members.is_case.sum() - count
        warn(
            f"{name!r} is missing in {lacking:,} of the matched rows, so the effect leaves out {lost:,} of "
            f"{count + lost:,} sets, and the balance may differ. Consider dropping or imputing such rows first."
        )
    shares = members.weights[used] / totals[sides[used]] / count
    means = np.bincount(is_case, shares * values)
    influences = np.where(is_case, 1, -1) * shares * (values - means[1 * is_case])
    persons = np.unique(persons, return_inverse=True)[1]
    by_set, by_person, by_both = (_clustered(influences, each) for each in (sets, persons, sets * len(sets) + persons))
    variance = by_set + by_person - by_both
    error = math.sqrt((variance if variance > 0 else by_set) * (len(values) - 1) / (len(values) - 2))
    estimate, reach = float(means[1] - means[0]), error * float(stdtrit(count - 1, (1 + coverage) / 2))
    bias = 0.0
    if covariates is not None:
        design = covariates.with_distributions().design()[np.argsort(np.argsort(~members.is_case, kind="stable"))]
        bias = _remaining_bias(design[used], values - means[1 * is_case], is_case, shares)
        bias *= abs(bias) > _NEGLIGIBLE * error
    low, high = estimate - reach - max(bias, 0.0), estimate + reach - min(bias, 0.0)
    return Effect(outcome, estimate, error, low, high, coverage, count, bias + 0.0)


def _remaining_bias(design: Floats, residuals: Floats, is_case: Flags, shares: Floats) -> float:
    """Apply the controls' ridge regression to what still differs between the sides, as Abadie and Imbens (2011) do."""
    cases, controls = (shares[side] @ design[side] for side in (is_case, ~is_case))
    centred, weights = design[~is_case] - controls, shares[~is_case, None]
    penalty = _PRIOR_ROWS / len(centred) * np.eye(design.shape[1])
    slopes = np.linalg.solve((centred * weights).T @ centred + penalty, (centred * weights).T @ residuals[~is_case])
    return float(slopes @ (cases - controls))


def _clustered(influences: Floats, labels: Ints) -> float:
    sums = np.bincount(np.unique(labels, return_inverse=True)[1], influences)
    return float(np.square(sums).sum()) * len(sums) / max(1, len(sums) - 1)


def _read_outcome(name: Name, column: Column) -> tuple[str, Floats]:
    """Return words for an outcome, and its values. One with two labels is the share of "yes", or of the later."""
    column = without_missing_words(column)
    if infer_kind(name, column) == "asymmetric":  # where a blank is a no
        return f"the share with {name!r}", (column.as_labels().codes >= 0).astype(np.float64)
    if infer_kind(name, column) == "quantitative":
        numbers = as_numbers(name, column)
        if np.isinf(numbers.values).any():
            raise NearkinError(f"The outcome {name!r} has an infinite value, so it has no mean.")
        unit, length = _UNITS[numbers.unit]
        return f"{name!r}{unit}", numbers.values / length
    column = column.as_labels()
    if len(labels := sort_labels(column.used())) > 2:
        raise NearkinError(f"The outcome {name!r} must be a number or have two values, but it has {listing(labels)}.")
    if (counted := affirmed(labels)) is None and labels:
        counted = labels[-1]
    return f"the share whose {name!r} is {counted!r}", column.mapped([label == counted for label in column.labels])
