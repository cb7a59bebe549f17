"""The rules of cycles, locations, intervals, sets and text, which all distances with a term for them share."""

import math
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.checks import check_positive
from nearkin.distances.scales import reciprocal
from nearkin.engine import pairwise
from nearkin.engine.distinct import normalized_bits, row_hashes
from nearkin.engine.plan import ARC, CYCLIC, INTERVAL, JACCARD, Plan, Term, joint_terms
from nearkin.engine.search.index import Index
from nearkin.features.summary import ColumnSummary, Observed, Rule
from nearkin.messages import NearkinError
from nearkin.table.compounds import Compound

EARTH_RADIUS = 6371.0088  # km, the mean
_SAMPLE = 1024


def joint_rule(column: ColumnSummary, scale: Any, like: Term, gamma: float = 0.5) -> Rule:
    """Return a compound's rule, with the cap and the missing value's diff of another term.

    Its diff is divided by `scale` if that is a number, by nothing if None, by a standard deviation for "std" and
    "iqr", and otherwise by the greatest diff: half the period, or the greatest among the fitted rows.
    """
    field = column.field
    assert isinstance(field, Compound)
    if field.words:
        return column.rule(*joint_terms(like._replace(form=JACCARD), field.words))
    divisor = 1.0 if scale is None else scale
    if isinstance(scale, str):
        divisor = _deviation(field, _complete(column)) if scale in ("std", "iqr") else _greatest_diff(field, column)
    if field.kind == "cyclic":
        return column.rule(*joint_terms(like._replace(form=CYCLIC, scale=reciprocal(divisor), parameter=field.period)))
    if field.kind == "location":
        return column.rule(*joint_terms(like._replace(form=ARC, scale=reciprocal(divisor / EARTH_RADIUS))))
    own = getattr(field.declaration, "gamma", None)
    return column.rule(*interval_terms(like, reciprocal(divisor), gamma if own is None else own))


def interval_terms(like: Term, factor: float, gamma: float) -> tuple[Term, ...]:
    """Return the terms for Ichino and Yaguchi's phi, times a factor."""
    return joint_terms(like._replace(form=INTERVAL, scale=factor / 2, parameter=check_gamma(gamma)))


def check_gamma(gamma: Any) -> float:
    """Return Ichino and Yaguchi's gamma, or raise a ValueError."""
    if check_positive("gamma", gamma, zero=True) > 0.5:
        raise NearkinError(f"gamma must be from 0 to 0.5, not {gamma!r}.")
    return float(gamma)


def _complete(column: ColumnSummary) -> Floats:
    return column.values[~np.isnan(column.values[:, 0])]


def _deviation(field: Compound, values: Floats) -> float:
    if field.kind == "cyclic" and (cycle := field.members[0].cycle):
        values = cycle.from_start(values, cycle.origin if cycle.cut is None else cycle.cut)
    variance = sum(Observed(field, own).std ** 2 for own in values.T)
    return math.sqrt(variance) * EARTH_RADIUS if field.kind == "location" else math.sqrt(variance / values.shape[1])


def _greatest_diff(field: Compound, column: ColumnSummary) -> float:
    if field.kind == "cyclic":
        return field.period / 2
    if not len(values := _complete(column)):
        return 0.0
    return _diameter(values) * EARTH_RADIUS if field.kind == "location" else float(np.ptp(values))


def _diameter(points: Floats) -> float:
    """Return the greatest angle between two points. The farthest from a point is the nearest to its antipode."""
    middle = np.array([own.min() + own.max() for own in points.T]) / 2
    radii = np.sqrt(np.einsum("ij,ij->i", points - middle, points - middle))
    least = np.linalg.norm(points - points[radii.argmax()], axis=1).max()  # no chord that is shorter counts
    if len(rim := points[radii + radii.max() >= least * (1 - 1e-9)]) < 2:
        return 0.0
    farthest = Index(Plan.of([Term()] * 3, 2), rim).nearest(-rim, 1)[1][:, 0]
    return float(pairwise.paired(Plan.of(joint_terms(Term(ARC)), 1), rim, rim[farthest]).max())


def mean_joint_term(plan: Plan, values: Floats) -> float:
    """Return the mean term over pairs of rows, from a sample that doesn't depend on their order."""
    sample = values[np.argsort(row_hashes(normalized_bits(values)))[:: len(values) // _SAMPLE + 1]]
    diffs = pairwise.condensed(plan, sample)
    diffs = diffs[~np.isnan(diffs)]
    return float((diffs ** (plan.p if plan.p < math.inf else 1.0)).sum() / max(len(diffs), 1))
