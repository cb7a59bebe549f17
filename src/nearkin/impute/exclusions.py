"""Find the categories that another column rules out, such as the cause of death of the living."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats
from nearkin.table import Field

_FEWEST_ROWS = 10
_MOST_VALUES = 20  # of a column that may rule out another
_CHANCE = 1e-7  # that so many rows would all lack the value, if it were missing at random
_USUAL = 0.5  # the least share of the other rows that have it


class Exclusion(NamedTuple):
    """A column is empty in every row in which another, its cause, has one of some values."""

    column: int
    cause: int
    values: Floats


def find_exclusions(fields: Sequence[Field], values: Floats) -> list[Exclusion]:
    """Return the rule that explains most of each category's missing values, if one does. Values are by (row, field)."""
    targets = np.flatnonzero([not field.is_quantity for field in fields])
    filled = ~np.isnan(values.T[targets])
    counts = filled.sum(axis=1)
    incomplete = (counts > 0) & (counts <= len(values) - _FEWEST_ROWS)
    if not incomplete.any():
        return []
    targets, filled, counts = targets[incomplete], filled[incomplete], counts[incomplete]
    best: dict[int, tuple[int, Exclusion]] = {}
    for cause, column in enumerate(values.T):
        distinct = np.unique(column[:1000])
        if len(distinct) > _MOST_VALUES or len(distinct := np.unique(column[~np.isnan(column)])) > _MOST_VALUES:
            continue
        members = column == distinct[:, None]
        sizes, never = members.sum(axis=1), np.array([~filled[:, own].any(axis=1) for own in members]).T
        for at in np.flatnonzero(never.any(axis=1)).tolist() if len(distinct) else ():
            ruled_out = never[at] & (sizes >= _FEWEST_ROWS)
            explained = int(sizes[ruled_out].sum())
            if explained > best.get(at, (0,))[0] and _is_significant(explained, counts[at], len(values)):
                best[at] = explained, Exclusion(int(targets[at]), cause, distinct[ruled_out])
    return [exclusion for _, exclusion in best.values()]


def _is_significant(explained: int, filled: int, rows: int) -> bool:
    """Tell whether so many rows without a value are too many for chance, in a column that the others mostly fill."""
    empty = rows - filled
    log_chance = math.lgamma(empty + 1) - math.lgamma(empty - explained + 1)
    log_chance -= math.lgamma(rows + 1) - math.lgamma(rows - explained + 1)
    return log_chance < math.log(_CHANCE) and filled >= _USUAL * (rows - explained)
