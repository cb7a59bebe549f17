"""Refuse a column that tells the cases from the pool, as the treatment does."""

import math

import numpy as np
from scipy.special import betaln

from nearkin.arrays import Floats
from nearkin.matching.arms import Arms
from nearkin.messages import NearkinError, Option, listing
from nearkin.table import Field, Name, Schema

_FEWEST_ROWS = 5  # in each table: a few cases may well be unlike all of a pool
_FEW_CODES = 5  # so few numbers may be labels
# How seldom a random split of the rows must do the same. A mere shift can part two ranges, so these need more proof.
_LABELS_BY_CHANCE, _RANGES_BY_CHANCE = 1e-3, 1e-6


def check_separation(arms: Arms, schema: Schema, fields: list[Field], declared: set[Name]) -> None:
    """Check some of the covariates. A declared quantity may lie beyond the pool's."""
    table, size = arms.both, arms.size
    found = [
        field.name
        for field, values in zip(fields, schema.values(table, fields), strict=True)
        if _separates(values[:size], values[size:], ordered=not field.is_category, shiftable=field.name in declared)
    ]
    if found and arms.design:
        raise NearkinError(
            f"The treatment {arms.design.treatment!r} is given away by {listing(found)}, where cases and controls have "
            "nothing in common. Match only on what was known before the treatment: name the ",
            Option("covariates"),
            ", or use ",
            Option("kinds", dict.fromkeys(found, "ignore")),
            ".",
        )
    if found:
        raise NearkinError(
            f"The cases and the pool have nothing in common in {listing(found)}, so no pair can be alike there. "
            "Leave the treatment, and any outcome too, out of the distance: ",
            Option("kinds", dict.fromkeys(found, "ignore")),
            ". To match on numbers or dates whose ranges don't meet, declare their kind.",
        )


def _separates(cases: Floats, pool: Floats, ordered: bool, shiftable: bool) -> bool:
    ours, theirs = cases[~np.isnan(cases)], pool[~np.isnan(pool)]
    if not (len(ours) and len(theirs)):  # all that such a column can tell is which table a row is from
        return (len(ours) == len(cases) or len(theirs) == len(pool)) and _is_rare(0, cases, pool, _LABELS_BY_CHANCE)
    own = np.unique(ours)
    if (len(own) < _FEW_CODES or not ordered) and not np.isin(theirs, own).any():
        labels = len(own) + len(np.unique(theirs))
        if not ordered or labels <= (2 if shiftable else _FEW_CODES):
            # At most this many sets of labels have just as many rows as there are cases (Sperner's theorem).
            return _is_rare(_log_choices(labels // 2, labels - labels // 2), ours, theirs, _LABELS_BY_CHANCE)
    apart = ordered and not shiftable and (own[0] > theirs.max() or own[-1] < theirs.min())
    return bool(apart) and _is_rare(math.log(2), ours, theirs, _RANGES_BY_CHANCE)


def _is_rare(log_splits: float, cases: Floats, pool: Floats, chance: float) -> bool:
    """Tell whether so many of all the splits into tables of these sizes are a smaller share than `chance`."""
    sizes = len(cases), len(pool)
    return min(sizes) >= _FEWEST_ROWS and log_splits - _log_choices(*sizes) < math.log(chance)


def _log_choices(taken: int, left: int) -> float:
    """Return the logarithm of a binomial coefficient."""
    return -math.log(taken + left + 1) - float(betaln(taken + 1, left + 1))
