"""Find the rows that belong together, such as a patient's visits, when nobody has said which they are.

Such rows share their target. If they may teach or test each other, any column that tells patients apart, such as an
age in days, looks like a perfect predictor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.messages import Option, listing, warn
from nearkin.table.frames import Table
from nearkin.table.schema import Schema
from nearkin.table.targets import Target, numbered_groups

_FEWEST_SUBJECTS = 20
_FEWEST_VALUES = 10  # of a quantity that helps to tell subjects apart
_MOST_TRIES, _MOST_COLUMNS = 8, 4  # quantities to start a key from, and columns in it
_TRIED_ROWS, _LAGS = 2000, 6
_BEYOND_CHANCE = 5  # standard errors
_MEMORABLE = 0.5  # how much the targets of one subject may differ, beside those of two subjects that are alike
_UNFORESEEN = 0.25  # the share of the targets' variance that lies between such subjects, and so is no smooth trend


def default_groups(schema: Schema, table: Table, target: Target) -> Ints | None:
    """Return a number for each row's group: by the column that names it, or by the values that its rows repeat."""
    if (field := schema.group) and (field.name in table.names or not table.matches_by_name(schema.names)):
        return numbered_groups(table.column(schema.locate(table, [field])[0]).as_labels().codes)
    if len(table) < 2 * _FEWEST_SUBJECTS:
        return None
    fields = schema.used
    columns = schema.values(table, fields)
    starts = {at: band for at, field in enumerate(fields) if field.is_quantity and (band := _band(columns[at]))}
    for start in sorted(starts, key=lambda at: -starts[at].distinct)[:_MOST_TRIES]:
        rows = np.flatnonzero((columns[start] >= starts[start].low) & (columns[start] <= starts[start].high))
        rows = np.random.default_rng(0).permutation(rows)
        if key := _grown_key(start, np.array([values[rows] for values in columns]), target.take(rows)):
            if not table.is_part:
                _tell([fields[at].name for at in key])
            return _subjects([columns[at] for at in key])
    return None


def _tell(names: Sequence[object]) -> None:
    warn(
        f"Rows with the same {listing(names)} also share their target, as a patient's visits do, so they don't teach "
        "or test each other. To say yourself which rows belong together, use ",
        Option("groups"),
        ".",
    )


class _Band(NamedTuple):
    """The middle values of a quantity. Unlike a random sample, their rows include each other's companions."""

    low: float
    high: float
    distinct: int  # in the whole column


def _band(values: Floats) -> _Band | None:
    """Return the middle of a quantity that has many values, most of which repeat."""
    ordered = np.sort(values)[: np.count_nonzero(~np.isnan(values))]
    distinct = int(np.count_nonzero(np.diff(ordered))) + 1
    if not _FEWEST_VALUES <= distinct <= 0.75 * len(ordered) or 2 * len(ordered) < len(values):
        return None
    outside = max(0, len(ordered) - _TRIED_ROWS) // 2
    low, high = ordered[outside], ordered[-1 - outside]
    crowded = (
        2 * (np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low)) > len(ordered) > 4 * _TRIED_ROWS
    )
    return None if crowded else _Band(low, high, distinct)


def _grown_key(start: int, columns: Floats, target: Target) -> list[int] | None:
    """Add the columns that a subject seems to keep between visits, until they give away the target.

    The columns are by (column, row), and the rows in random order.
    """
    key, columns = [start], np.nan_to_num(columns, nan=np.inf)
    chance = (columns[:, 1:] == columns[:, :-1]).mean(axis=1) + 1 / columns.shape[1]
    while True:
        subjects = _subjects(list(columns[key]))
        sizes, order = np.bincount(subjects), np.argsort(subjects, kind="stable")
        if 2 * np.count_nonzero(sizes == 1) > len(subjects):
            return None
        if np.square(sizes).sum() * _FEWEST_SUBJECTS <= len(subjects) ** 2 and _is_memorable(subjects, order, target):
            return key
        ordered, agreeing, pairs = columns[:, order], np.zeros(len(columns)), 0
        for lag in range(1, _LAGS + 1):
            same = subjects[order[lag:]] == subjects[order[:-lag]]
            agreeing += np.count_nonzero((ordered[:, lag:] == ordered[:, :-lag]) & same, axis=1)
            pairs += int(same.sum())
        excess = (agreeing - pairs * chance) / np.sqrt(pairs * chance * np.maximum(1 - chance, 0.01))
        excess[key] = 0
        if len(key) == _MOST_COLUMNS or excess.max() < _BEYOND_CHANCE:
            return None
        key.append(int(excess.argmax()))


def _subjects(columns: Sequence[Floats]) -> Ints:
    """Number the distinct rows so that consecutive ones differ only a little, in the first column.

    A row that lacks that column is on its own.
    """
    first = columns[0]
    subjects = np.unique(first, return_inverse=True, equal_nan=False)[1]
    for values in columns[1:]:
        subjects = np.unique(np.unique(values, return_inverse=True)[1] * len(first) + subjects, return_inverse=True)[1]
    return subjects


def _is_memorable(subjects: Ints, order: Ints, target: Target) -> bool:
    """Tell whether targets differ far less within a subject than from one subject to the next."""
    values = target.values if target.classes else np.searchsorted(np.sort(target.values), target.values)

    def differences(order: Ints) -> Floats:
        steps = np.diff(values[order]).astype(np.float64)
        return steps != 0 if target.classes else np.square(steps)

    steps, same = differences(order), np.diff(subjects[order]) == 0
    within, between, overall = steps[same].mean(), steps[~same].mean(), differences(np.arange(len(order))).mean()
    enough = (steps[~same] > 0).mean() * np.count_nonzero(same) >= _FEWEST_SUBJECTS  # rare events prove nothing
    return bool(enough and within < _MEMORABLE * between and between - within > _UNFORESEEN * overall)
