"""Read what comes beside a table, one value a row: classes, numbers to predict, and groups."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.messages import NearkinError, Option
from nearkin.table.columns import Column, sort_labels
from nearkin.table.fields import LARGEST, as_numbers
from nearkin.table.frames import as_table
from nearkin.table.series import read_column

_MOST_NUMBERED_CLASSES = 20


class ContinuousTargetError(NearkinError):
    """Classes were expected, but the target has fractions."""


def check_length(what: str, length: int, rows: int) -> None:
    """Raise an error unless there are as many values as rows."""
    if length != rows:
        raise NearkinError(
            f"Found inconsistent numbers of samples: the table has {rows} rows, but {what} has {length}."
        )


def one_for_each_row(what: str, data: Any, rows: int) -> Any:
    """Return values that come beside a table as a sequence, if there is one for each row."""
    if data is None or isinstance(data, str):
        named = "the target y" if what == "y" else "it"
        raise NearkinError(f"This requires {what} to be passed, but {named} is {data!r}. Give a value for each row.")
    data = data if hasattr(data, "__len__") else np.asarray(data)
    check_length(what, len(data), rows)
    return data


def read_beside(what: str, data: Any, rows: int) -> Column:
    """Read one value for each of a table's rows."""
    data = one_for_each_row(what, data, rows)
    if len(getattr(data, "shape", ())) < 2 and not (isinstance(data, list) and rows and isinstance(data[0], list)):
        return read_column(data)
    table = as_table(data)
    if len(table.names) != 1:
        raise NearkinError(f"{what} should be a 1d array, but it has {len(table.names)} columns. Fit one at a time.")
    from sklearn.exceptions import DataConversionWarning  # slow to import

    warnings.warn(
        f"A column-vector {what} was passed when a 1d array was expected.", DataConversionWarning, stacklevel=2
    )
    return table.column(0)


def _check_complete(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise NearkinError(
            f"The target y has NaN, a missing value or an infinity in {missing.sum()} of its rows, first in row "
            f"{missing.argmax()}. Leave out the rows that have no target."
        )


def read_classes(y: Any, rows: int) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes, and each row's position among them."""
    column = read_beside("y", y, rows).as_labels()
    _check_complete(column.codes < 0)
    labels = sort_labels(column.used())
    if fractions := [label for label in labels if isinstance(label, float)]:
        raise ContinuousTargetError(
            f"Unknown label type: the target must hold classes, but it has continuous values such as {fractions[0]}. "
            "For a numeric target, use ",
            Option("KNeighborsRegressor"),
            ", with the learned distance or one that needs no classes.",
        )
    positions = {label: position for position, label in enumerate(labels)}
    codes = column.mapped([positions.get(label, -1) for label in column.labels]).astype(np.int64)
    given = getattr(y, "dtype", None)
    mixed = len(set(map(type, labels))) > 1 or (hasattr(y, "shape") and any(isinstance(label, str) for label in labels))
    return np.array(
        labels, given if isinstance(given, np.dtype) and given.kind != "O" else object if mixed else None
    ), codes


def target_numbers(column: Column) -> Floats:
    """Return the numbers of a target, with NaN for its missing values."""
    try:
        numbers = as_numbers("y", column)
    except ValueError:
        raise NearkinError(
            "The target must hold numbers, but it has text. To predict classes, use ",
            Option("KNeighborsClassifier"),
            ".",
        ) from None
    if numbers.unit != "number":
        raise NearkinError(
            f"The target must hold numbers, but it has {numbers.unit}s. Convert them to a number of days or seconds."
        )
    return numbers.values


def holds_numbers(column: Column, rows: int) -> bool:
    """Tell a quantity from classes: it has fractions, or whole numbers that are many or mostly distinct.

    The column may be just the distinct values of a target of so many rows.
    """
    column = column.as_labels()
    types = set(map(type, column.labels))
    if column.categorical or not types <= {int, float}:
        return False
    most = min(_MOST_NUMBERED_CLASSES, max(2, rows // 2))  # in a short table, even prices have few values
    return float in types or len(column.labels) > most


def read_numbers(y: Any, rows: int) -> Floats:
    """Return a numeric target."""
    values = target_numbers(read_beside("y", y, rows))
    _check_complete(~(np.abs(values) <= LARGEST))
    return values.copy()


def read_weights(sample_weight: Any, rows: int) -> Floats:
    """Return a weight for each row."""
    column = read_beside("sample_weight", sample_weight, rows)
    weights = as_numbers("sample_weight", column).values.copy()
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))):
        raise NearkinError(Option("sample_weight"), f" must hold numbers that are not negative, unlike row {wrong[0]}.")
    return weights


def read_groups(groups: Any, rows: int) -> Ints:
    """Return a number for each row's group."""
    return numbered_groups(read_beside("groups", groups, rows).as_labels().codes)


def numbered_groups(codes: Ints) -> Ints:
    """Number groups by their first row, which doesn't depend on how they were stored. A row without one is alone."""
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    _, firsts, positions = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(firsts[positions])


@dataclass(frozen=True)
class Target:
    """What is known of each row in memory beside its cells."""

    values: NDArray[Any]  # class codes, or numbers
    classes: int  # how many there are; 0 for numbers
    groups: Ints | None = None
    weights: Floats | None = None

    @property
    def relative_weights(self) -> Floats:
        """The rows' weights, with a mean of 1."""
        return np.ones(len(self.values)) if self.weights is None else self.weights / self.weights.mean()

    @property
    def payload(self) -> NDArray[Any]:
        """The values, or if there are weights, the two side by side."""
        return self.values if self.weights is None else np.column_stack([self.values, self.weights])

    def take(self, rows: Ints) -> Self:
        """Return the target of some rows. Without groups, each row's position stands for one."""
        groups = rows if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], groups=groups, weights=weights)

    def folds(self, count: int) -> Ints:
        """Deal the groups into folds at random, the same way every time, and return each row's fold."""
        assert self.groups is not None
        distinct, positions = np.unique(self.groups, return_inverse=True)
        return np.random.default_rng(0).permutation(len(distinct))[positions] % count
