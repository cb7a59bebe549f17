"""The weight of each column: as given, or balanced."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_positive
from nearkin.engine import pairwise
from nearkin.engine.plan import Plan
from nearkin.features.summary import Rule
from nearkin.messages import NearkinError, Option, check_choice
from nearkin.table import Name, Schema, per_column

Weights: TypeAlias = Mapping[Any, float] | Sequence[float] | Floats | Literal["balanced"] | None

_EXACT_UP_TO = 2048  # distinct values; more are merged into about this many groups
_WIDEST = 1e50


def by_column(what: str, given: Any, schema: Schema) -> dict[Name, Any]:
    """Read a setting by column, in which a location or an interval of two columns goes by its own name."""
    pairs = [own for own in schema.compounds if len(own.members) > 1]
    if not hasattr(given, "items"):
        found = per_column(what, given, schema.names)
        return found | {own.name: found[own.names[0]] for own in pairs if found}
    found = per_column(what, given, [*schema.names, *(own.name for own in pairs)])
    for own in pairs:
        if named := [name for name in own.names if name in found and name != own.name and not own.is_inferred]:
            raise NearkinError(Option(what), f" names {named[0]!r}, which is part of {own.name!r}. Name that instead.")
    return found


def given_weights(weights: Weights, schema: Schema) -> dict[Name, float]:
    """Return the weight of each field that is compared. Balanced weights start from 1."""
    if isinstance(weights, str):
        check_choice("weights", weights, ["balanced"])
    given = {} if isinstance(weights, str) else by_column("weights", weights, schema)
    for name, weight in given.items():
        weight = int(weight) if isinstance(weight, bool | np.bool_) else weight
        if check_positive(f"The weight of column {name!r}", weight, zero=True) and not 1 / _WIDEST < weight < _WIDEST:
            raise NearkinError(f"The weight of column {name!r} must be 0 or from {1 / _WIDEST:g} to {_WIDEST:g}.")
    result = {name: float(given.get(owner, 1)) for name, owner in schema.owners.items()}
    if not any(result.values()):
        raise NearkinError("All weights are 0, which leaves no usable column. Give at least one a positive weight.")
    return result


def balanced_weights(mean_terms: Mapping[Name, float]) -> dict[Name, float]:
    """Return weights that make the mean terms equal, and average 1. A column whose term is always 0 gets 1."""
    inverse = {name: 1 / mean for name, mean in mean_terms.items() if mean > 0}
    if inverse and not min(inverse.values()) * _WIDEST > max(inverse.values()):
        raise NearkinError("The columns' terms are too far apart to be balanced. Set a `scale`, or use a smaller p.")
    return {
        name: inverse[name] * len(inverse) / sum(inverse.values()) if name in inverse else 1.0 for name in mean_terms
    }


def _dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Multiply and add without BLAS, whose threads would go on spinning, and halve the speed of the next search."""
    return float((a * b).sum())


def _grouped(values: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Merge sorted distinct values into groups that are both narrow and small, if there are too many."""
    if len(values) <= _EXACT_UP_TO:
        return values, counts.astype(np.float64)
    half = _EXACT_UP_TO // 2
    groups = np.arange(len(values)) * half // len(values) + ((values - values[0]) / np.ptp(values) * half).astype(int)
    sizes = np.bincount(groups, counts).astype(np.float64)
    return np.bincount(groups, counts * values)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]


def mean_term(plan: Plan, rule: Rule, values: Floats, counts: Ints, rows: int) -> float:
    """Return the mean term of a column's own plan over pairs of rows, given how many have each distinct value."""
    present, p = float(counts.sum()), plan.p if plan.p < math.inf else 1.0
    simple = plan.obeys_triangle and len(plan.terms) == 1 and len(values) > 2
    if simple and (total := _sum_over_pairs(plan.terms[0], p, rule.features(values)[0], counts)) is not None:
        compared = present * (present - 1)
        incomplete = 0.0 if plan.averaged else rows * (rows - 1) - compared
        return (total + incomplete * plan.terms[0]["missing"] ** p) / (compared + incomplete)

    points, sizes = _grouped(values, counts)
    if rule.field.is_category and len(points) < len(values):  # codes have no means
        points = values[np.searchsorted(np.cumsum(counts), np.cumsum(sizes) - sizes / 2)]
    features, sizes = rule.features(np.append(points, math.nan)).T.copy(), np.append(sizes, rows - present)
    diffs = pairwise.matrix(plan, features, features)
    pair_counts = (np.outer(sizes, sizes) - np.diag(sizes)) * ~np.isnan(diffs)
    with np.errstate(over="ignore"):
        return float(_dot(np.nan_to_num(diffs) ** p, pair_counts) / max(pair_counts.sum(), 1))


def _sum_over_pairs(term: Any, p: float, features: Floats, counts: Ints) -> float | None:
    """Add up a scaled difference over all ordered pairs of rows without making them, where its form allows that."""
    rows, steps = float(counts.sum()), np.diff(features) * term["scale"]
    if steps.min() >= term["cap"]:  # a mismatch
        return float(_dot(counts, rows - counts) * term["cap"] ** p)
    if steps.min() < 0 or steps.sum() > term["cap"] * (1 + 1e-9):
        return None
    if p == 1:
        below = np.cumsum(counts[:-1])
        return 2 * _dot(steps, below * (rows - below))
    places = np.append(0, np.cumsum(steps))
    return 2 * rows * _dot(counts, (places - _dot(counts, places) / rows) ** 2) if p == 2 else None
