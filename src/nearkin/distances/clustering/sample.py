"""The rows that are learned from, as matrices of columns by rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.features.summary import Observed
from nearkin.table import Name

_MOST_ROWS = 3000
_MOST_LABELS = 20  # of one column; its rarer ones count as one
_TAIL = 0.02


def sampled(columns: Sequence[Observed]) -> list[Observed]:
    """Return the columns of a sample. Neither its rows nor their order depend on the order of the table."""
    factors, keys = np.random.default_rng(0).uniform(1, 2, len(columns)), np.zeros(len(columns[0].values))
    for column, factor in zip(columns, factors, strict=True):
        keys += factor * np.fmax((column.values - column.low) / (column.range or 1), -1)  # a missing value is -1
    size = min(len(keys), _MOST_ROWS)
    rows = np.argsort(keys)[(2 * np.arange(size) + 1) * len(keys) // (2 * size)]
    return [replace(column, values=column.values[rows]) for column in columns]


@dataclass(frozen=True)
class Numbers:
    """The columns of more than two ordered values.

    Attributes:
        values: Those of each column, with each tie spread over the step to the nearest other value. Otherwise every
            value of a count or a rating would look like a group. A missing value is replaced by the median.
        ranks: The average ranks, less their mean, and 0 for a missing value.
        present: 1, or 0 for a missing value.
        landmarks: A low quantile of each column, its median and a high quantile.
        commonest: The share of the rows that have each column's commonest value.
    """

    values: Floats
    ranks: Floats
    present: Floats
    landmarks: Floats
    commonest: Floats

    @classmethod
    def of(cls, columns: Sequence[Observed], rows: int) -> Self:
        """Read the columns."""
        values = np.random.default_rng(0).uniform(-0.5, 0.5, (len(columns), rows))
        (ranks, present), landmarks = np.zeros((2, len(columns), rows)), np.empty((len(columns), 3))
        for at, column in enumerate(columns):
            (distinct, counts), order = column.distinct, np.argsort(column.values, kind="stable")
            known, missing = order[: len(column.present)], order[len(column.present) :]
            steps = np.concatenate([[np.inf], distinct[1:] - distinct[:-1], [np.inf]])
            spread = column.values[known] + values[at, known] * np.minimum(steps[:-1], steps[1:]).repeat(counts)
            landmarks[at] = np.sort(spread)[[int(share * len(known)) for share in (_TAIL, 0.5, 1 - _TAIL)]]
            values[at, known], values[at, missing] = spread, landmarks[at, 1]
            ranks[at, known], present[at, known] = (counts.cumsum() - (counts + len(known)) / 2).repeat(counts), 1
        commonest = np.array([column.distinct[1].max() for column in columns]) / present.sum(axis=1)
        return cls(values, ranks, present, landmarks, commonest)


@dataclass(frozen=True)
class Labels:
    """The categories, and the columns of two values.

    Attributes:
        indicators: For each label of each column in turn, 1 in the rows that have it.
        owners: The column of each label.
        shares: The share of each label among the rows that have any in its column.
        present: For each column, 1, or 0 for a missing value.
    """

    indicators: Floats
    owners: Ints
    shares: Floats
    present: Floats

    @classmethod
    def of(cls, columns: Sequence[Observed], rows: int) -> Self:
        """Read the columns."""
        blocks = [_indicators(column) for column in columns]
        indicators = np.concatenate([np.empty((0, rows)), *blocks])
        owners = np.arange(len(columns)).repeat([len(block) for block in blocks])
        present = np.reshape([block.sum(axis=0, dtype=np.float64) for block in blocks], (-1, rows))
        return cls(indicators, owners, indicators.sum(axis=1) / present.sum(axis=1)[owners], present)

    def by_column(self, by_label: Floats) -> Floats:
        """Add up each column's labels, along the last axis."""
        return np.add.reduceat(by_label, self._starts, axis=-1)

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.owners, np.arange(len(self.present)))

    @cached_property
    def freedom(self) -> Ints:
        """The number of each column's labels, less one."""
        return np.bincount(self.owners) - 1

    @cached_property
    def centred(self) -> Floats:
        """The indicators less their means, and 0 for a missing value."""
        return self.indicators - self.shares[:, None] * self.present[self.owners]


@dataclass(frozen=True)
class Sample:
    """The columns that vary. Whatever is listed by column has the numbers first, and then the labels."""

    names: list[Name]
    numbers: Numbers
    labels: Labels

    @classmethod
    def of(cls, columns: Sequence[Observed]) -> Self:
        """Read columns of the same rows."""
        rows, varying = columns[0].rows, [column for column in columns if column.range]
        ordered = [column for column in varying if not _is_labelled(column)]
        labelled = [column for column in varying if _is_labelled(column)]
        return cls([c.field.name for c in ordered + labelled], Numbers.of(ordered, rows), Labels.of(labelled, rows))


def _is_labelled(column: Observed) -> bool:
    return column.field.is_category or len(column.distinct[0]) == 2


def _indicators(column: Observed) -> Floats:
    codes, counts = column.distinct
    common = column.values == codes[np.argsort(-counts, kind="stable")[:_MOST_LABELS], None]
    common[-1] = ~(common[:-1].any(axis=0) | np.isnan(column.values))
    return common
