"""Test an imputer on known cells."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.arrays import Flags, Floats
from nearkin.impute.fillers import Filler
from nearkin.table.columns import DAY

NAMES = "column", "measure", "hidden", "error", "baseline"
_SHARE, _MOST = 0.1, 2000


def cells_to_hide(values: Floats, wanted: Sequence[int], rng: np.random.Generator) -> Flags:
    """Pick a tenth of the known cells of some columns, by (row, column). One is always left."""
    hidden = np.zeros(values.shape, np.bool_)
    for at in wanted:
        known = np.flatnonzero(~np.isnan(values[:, at]))
        hidden[rng.permutation(known)[: min(int(np.ceil(_SHARE * len(known))), _MOST, len(known[1:]))], at] = True
    return hidden


def errors(fillers: Sequence[Filler], truth: Floats, filled: Floats, hidden: Flags) -> Iterator[tuple[Any, ...]]:
    """Yield a line for each column: the error of the filled cells, and that of the column's mean, median or mode."""
    for at in np.flatnonzero(hidden.any(axis=0)).tolist():
        filler, rows = fillers[at], hidden[:, at]
        field, guesses = filler.field, np.array([filled[rows, at], np.full(rows.sum(), filler.overall)])
        differences = np.where(np.isnan(guesses), filler.overall, guesses) - truth[rows, at]
        if not field.is_quantity:
            measure, both = "share wrong", (differences != 0).mean(axis=1)
        else:
            measure, unit = ("RMSE", 1) if field.unit == "number" else ("RMSE in days", DAY)
            both = np.sqrt(np.square(differences / unit).mean(axis=1))
        yield field.name, measure, int(rows.sum()), *both.tolist()
