"""Which cells make a row strange, in words."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.outliers.cells import Cells
from nearkin.table import Field, Name, Table
from nearkin.table.columns import from_quantity

_NOTABLE = 3.0  # the least surprise at which a row's cells are told
_OF_THE_WORST = 0.3  # and the least share of the row's greatest


class Blame(NamedTuple):
    """A cell that doesn't fit its row, with its value and its neighbours' as text."""

    row: int
    column: Name
    value: str
    usual: list[str]
    is_range: bool
    surprise: float

    @property
    def usually(self) -> str:
        """The likes of "31 to 45" and "red or blue"."""
        return (" to " if self.is_range else " or ").join(self.usual)

    def __str__(self) -> str:
        name = self.column if isinstance(self.column, str) else f"column {self.column}:"
        return f"{name} {self.value}, usually {self.usually}"


def blames(cells: Cells, table: Table, fields: dict[int, Field], values: Floats, own: Ints, top: int) -> list[Blame]:
    """Return up to `top` cells of each row, the likeliest to be wrong first. Fields come by position in the table."""
    surprises, weights = cells.judge(values, own)
    worst = surprises.max(axis=1, keepdims=True)
    notable = (surprises >= _OF_THE_WORST * worst) & (worst >= _NOTABLE)
    found: list[list[tuple[float, Blame]]] = [[] for _ in values]
    for at, (position, field) in enumerate(fields.items()):
        rows = np.flatnonzero(notable[:, at])
        for row, usual in zip(rows.tolist(), cells.usual(at, values[rows], own[rows]), strict=True):
            value = values[row, at]
            if value in usual or (not field.is_category and usual[0] <= value <= usual[-1]):
                continue  # it only conflicts with a cell that is itself wrong
            shown = _spelled(field, value) or _own_label(table.take(np.array([row])), position)
            texts, surprise = [_spelled(field, each) for each in usual], float(surprises[row, at])
            found[row].append(
                (-weights[row, at], Blame(row, field.name, shown, texts, not field.is_category, surprise))
            )
    return [blame for row in found for _, blame in sorted(row, key=itemgetter(0))[:top]]


def _spelled(field: Field, value: float) -> str:
    """Return a value as text, or nothing for a label that the fit didn't see."""
    if math.isnan(value):
        return "missing"
    if field.is_quantity and field.unit == "number":
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    if field.is_quantity:
        return str(from_quantity(float(value), field.unit)).removesuffix(" 00:00:00")
    if not (0 <= value < len(field.labels) and value == int(value)):
        return ""
    return "blank" if (label := field.labels[int(value)]) is None else str(label)


def _own_label(row: Table, position: int) -> str:
    return str(row.column(position).as_labels().used()[0])
