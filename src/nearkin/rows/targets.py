"""The targets of a table's rows, read where they are."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.features.sums import exact_mean, partial_sums
from nearkin.messages import NearkinError, Option
from nearkin.rows.protocols import Parts, Rows
from nearkin.table import Schema, Table, Target, read_classes, read_groups, read_numbers
from nearkin.table.subjects import default_groups
from nearkin.table.targets import holds_numbers, read_beside, read_weights

Holds = Literal["classes", "numbers", "auto"]


class Targets:
    """A class code or a number for each row.

    Attributes:
        classes: The sorted classes, or None for numbers.
        values: The codes or numbers of each partition.
        payload: What each row gives to a vote: its value, or if there are weights, the two side by side.
    """

    classes: NDArray[Any] | None
    values: Parts[NDArray[Any]]

    def __init__(self, rows: Rows, y: Any, groups: Any, holds: Holds | str, sample_weight: Any = None) -> None:
        given = rows.beside("y", y)
        self._rows, self._groups = rows, None if groups is None else rows.beside("groups", groups)
        self._sample: tuple[Table, Target] | None = None
        if holds == "auto":
            some = given.take(rows.sample())
            holds = "numbers" if holds_numbers(read_beside("y", some, len(some)), len(some)) else "classes"
        if holds == "numbers":
            self.classes, self.values = None, given.map(_read_numbers).kept()
        else:
            read = given.map(_read_classes).kept()
            self.classes = read.map(_classes_of).reduce(_all_classes)
            self.values = read.map(partial(_recoded, self.classes))
        self.payload, self._weighted = self.values, sample_weight is not None
        if self._weighted:
            self.payload = rows.map(_with_weights, self.values, rows.beside("sample_weight", sample_weight)).kept()

    @property
    def count(self) -> int:
        """The number of classes; 0 for numbers."""
        return 0 if self.classes is None else len(self.classes)

    def base(self) -> Floats:
        """Return what is predicted without any neighbour: each class's share of the rows, or the mean."""
        if self._weighted:
            totals = self.payload.map(partial(_totals_of, self.count)).reduce(_added)
            if not totals[-1]:
                raise NearkinError("Every weight in ", Option("sample_weight"), " is zero, so no row can vote.")
            return base_of(totals, self.count)
        if self.count:
            return self.values.map(partial(np.bincount, minlength=self.count)).reduce(_added) / len(self._rows)
        return exact_mean(self.values.map(partial_sums).reduce(np.concatenate), len(self._rows))

    def among(self, known: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """Return the sorted union of some classes and these, and the position in it of each of these."""
        assert self.classes is not None
        classes = known if set(self.classes.tolist()) <= set(known.tolist()) else _all_classes([known, self.classes])
        return classes, positions_among(classes, self.classes)

    def has_groups(self, schema: Schema) -> bool:
        """Tell whether groups were given, or a column names them."""
        return bool(self._groups or schema.group)

    def sample(self, schema: Schema) -> tuple[Table, Target]:
        """Return rows to learn from, with their targets, and with groups that are found if none were given."""
        if self._sample is None:
            positions = self._rows.sample()
            weights = self.payload.take(positions)[:, 1] if self._weighted else None
            if weights is not None and not weights.all():
                kept = np.flatnonzero(weights)
                positions, weights = kept if positions is None else positions[kept], weights[kept]
            table, target = self._rows.take(positions), Target(self.values.take(positions), self.count)
            given = self._groups
            groups = read_groups(given.take(positions), len(table)) if given else default_groups(schema, table, target)
            self._sample = table, Target(target.values, self.count, groups, weights)
        return self._sample


def _with_weights(table: Table, values: NDArray[Any], sample_weight: Any) -> Floats:
    return np.column_stack([values, read_weights(sample_weight, len(values))])


def weighted_totals(classes: int, values: NDArray[Any], weights: Floats) -> Floats:
    """Return the weight of each class, or the weighted sum of the numbers, and last the total weight."""
    totals = np.bincount(values.astype(np.int64), weights, classes) if classes else (values * weights).sum()
    return np.append(totals, weights.sum())


def base_of(totals: Floats, classes: int) -> Floats:
    """Return each class's share, or the mean, given `weighted_totals`."""
    return np.asarray(totals[:-1] / totals[-1] if classes else totals[0] / totals[-1])


def _totals_of(classes: int, payload: Floats) -> Floats:
    return weighted_totals(classes, *payload.T)


def _read_numbers(y: Any) -> Floats:
    return read_numbers(y, len(y))


def _read_classes(y: Any) -> tuple[NDArray[Any], Ints]:
    return read_classes(y, len(y))


def _classes_of(read: tuple[NDArray[Any], Ints]) -> NDArray[Any]:
    return read[0]


def _all_classes(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    filled = [classes for classes in parts if len(classes)] or parts
    listed = np.concatenate(filled, dtype=None if len({classes.dtype.kind for classes in filled}) == 1 else object)
    return _read_classes(listed)[0]


def _recoded(classes: NDArray[Any], read: tuple[NDArray[Any], Ints]) -> Ints:
    """Turn positions among a partition's own classes into positions among all."""
    own, codes = read
    return codes if len(own) == len(classes) else positions_among(classes, own)[codes]


def positions_among(classes: NDArray[Any], some: NDArray[Any]) -> Ints:
    """Return the positions of some classes among all."""
    positions = {label: position for position, label in enumerate(classes.tolist())}
    return np.array([positions[label] for label in some.tolist()], np.int64)


def _added(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(np.sum(parts, axis=0))
