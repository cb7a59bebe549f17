"""What a gap is filled with, given the values of its donors."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.plan import Floats, Ints
from nearkin.neighbors.votes import exact_mean
from nearkin.table import Field
from nearkin.table.columns import DAY, Column, sort_labels


class Filler:
    """How a column's gaps are filled from the values of their donors."""

    field: Field
    count: int  # of the fitted rows that have a value
    grain: float | None  # what all their values are multiples of

    def overall(self) -> tuple[Floats, Ints]:
        """Return the fitted rows' distinct values and their counts, or for a quantity, their mean and their count."""
        raise NotImplementedError

    def fill(self, shares: Floats, values: Floats) -> list[Any]:
        """Return the value for each row of donors' shares and values."""
        voted = shares.any(axis=1)
        filled = np.empty(len(shares))
        filled[voted] = self._centres(shares[voted], np.nan_to_num(values[voted]))
        if not voted.all():
            values, counts = self.overall()
            order = np.argsort(-counts, kind="stable")[: 1 if self.field.is_category else None]
            filled[~voted] = self._centres(counts[None, order] / self.count, values[None, order])
        return self.field.decode(filled).tolist()

    def _centres(self, shares: Floats, values: Floats) -> Floats:
        if self.field.is_quantity:
            means = values[:, 0] + (shares * (values - values[:, :1])).sum(axis=1)
            return np.round(means / self.grain) * self.grain if self.grain else means
        scores: NDArray[Any]
        if self.field.kind == "ordinal":
            order = np.argsort(values, axis=1, kind="stable")
            values = np.take_along_axis(values, order, axis=1)
            scores = np.take_along_axis(shares, order, axis=1).cumsum(axis=1) >= 0.5 - 1e-9
        else:  # the first of the best scores is the tied label with the nearest donor
            ballots = values + np.arange(len(values))[:, None] * len(self.field.labels)
            tallies = np.unique(ballots.ravel(), return_inverse=True)[1]
            scores = np.bincount(tallies, shares.ravel())[tallies].reshape(shares.shape)
        return values[np.arange(len(values)), scores.argmax(axis=1)]


class Donors(Filler):
    """One column of the fitted rows."""

    def __init__(self, field: Field, values: Floats) -> None:
        self.field, self.values = field, values
        present = self.present()
        self.count = len(present)
        grains = (DAY, 1.0) if field.unit in ("date", "duration") else (1.0,)
        self.grain = next((grain for grain in grains if (np.round(present / grain) * grain == present).all()), None)

    @classmethod
    def of(cls, field: Field, column: Column) -> Self:
        """Keep a whole column."""
        if field.kind == "nominal":  # a frozen distance may not know all of these labels
            field = replace(field, labels=tuple(sort_labels(column.as_labels().without(field.missing_words).used())))
        return cls(field, field.encode(column).copy())

    def present(self) -> Floats:
        """Return the values that are not gaps."""
        return self.values[~np.isnan(self.values)]

    def overall(self) -> tuple[Floats, Ints]:
        """Count or average the values."""
        if self.field.is_quantity:
            return np.array([exact_mean(self.present())]), np.array([self.count])
        return np.unique(self.present(), return_counts=True)
