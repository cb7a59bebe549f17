"""One table and its target, read once for all folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Ints
from nearkin.distances.base import MOST_CLASSES
from nearkin.messages import NearkinError, listing
from nearkin.table import Name, Table, TableLike, Target, as_table, read_classes, read_groups
from nearkin.table.columns import Column
from nearkin.table.fields import as_numbers
from nearkin.table.infer import infer_kind
from nearkin.table.targets import holds_numbers, read_beside, target_numbers


@dataclass(frozen=True)
class Problem:
    """The rows that have a target."""

    table: Table
    targets: NDArray[Any]  # positions among the classes, or numbers
    classes: NDArray[Any] | None
    groups: Ints | None
    labelled: NDArray[np.bool_]  # for each row that was given, whether it is here
    own_column: Name | None  # the column of the table that is the target itself

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": self.table.native}  # a table's readers can't be pickled

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, table=as_table(state["table"]))

    def target_of(self, rows: Ints) -> Target:
        """Return the target of some rows as an estimator reads it, so with only the classes that they have."""
        groups = None if self.groups is None else self.groups[rows]
        if self.classes is None:
            return Target(self.targets[rows], 0, groups)
        classes, codes = np.unique(self.targets[rows], return_inverse=True)
        return Target(codes, len(classes), groups)

    def given_targets(self, rows: Ints | slice = slice(None)) -> NDArray[Any]:
        """Return targets as the user spelled them."""
        return self.targets[rows] if self.classes is None else self.classes[self.targets[rows]]


def read_problem(X: TableLike, y: Any, groups: Any, task: str, notes: list[str]) -> Problem:
    """Read a target as the task asks, which may be "auto". What the user should know is added to the notes."""
    table = as_table(X)
    column = read_beside("y", y, len(table))
    targets: NDArray[Any]
    if task == "regression" or (task == "auto" and _is_quantity(column, notes)):
        values = target_numbers(as_numbers("y", column))
        labelled = np.isfinite(values)
        classes, targets = None, values[labelled]
    else:
        labels = column.as_labels()
        labelled = labels.codes >= 0
        classes, targets = read_classes([labels.labels[code] for code in labels.codes[labelled]], int(labelled.sum()))
        _check_classes(classes, len(targets))
    if len(np.unique(targets)) < 2:
        raise NearkinError("The target has fewer than two different values, so there is nothing to predict.")
    if not labelled.all():
        notes.append(f"Rows without a target were left out: {np.sum(~labelled):,} of {len(table):,}.")
    kept = table if labelled.all() else table.take(np.flatnonzero(labelled))
    groups = None if groups is None else read_groups(groups, len(table))[labelled]
    return Problem(kept, targets, classes, groups, labelled, _own_column(table, getattr(y, "name", None), column))


def _own_column(table: Table, name: Name, target: Column) -> Name | None:
    """Return the target's name if the table still has it, with the same values."""
    if name is None or name not in table.names:
        return None
    own, target = table.column(table.names.index(name)).as_labels(), target.as_labels()
    codes = {label: code for code, label in enumerate(target.labels)}
    recoded = np.array([*(codes.get(label, -2) for label in own.labels), -1])[own.codes]
    return name if np.array_equal(recoded, target.codes) else None


def _is_quantity(column: Column, notes: list[str]) -> bool:
    if infer_kind("y", column) != "quantitative":
        return False
    numbers = as_numbers("y", column)
    distinct = np.unique(numbers.values[np.isfinite(numbers.values)])
    if numbers.unit != "number" or not len(distinct) or (distinct % 1).any():
        return True
    quantity = holds_numbers(numbers, int(np.isfinite(numbers.values).sum()))
    if len(distinct) > 2:
        read, other = ("a quantity", "classification") if quantity else ("classes", "regression")
        notes.append(
            f"The target has {len(distinct):,} different whole numbers, which were read as {read}. "
            f"To change that, set the task to {other}."
        )
    return quantity


def _check_classes(classes: NDArray[Any], rows: int) -> None:
    if len(classes) > MOST_CLASSES or len(classes) == rows > 1:
        raise NearkinError(
            f"The target has {len(classes):,} classes in {rows:,} rows: {listing(classes.tolist())}. There can be "
            f"up to {MOST_CLASSES:,}, and some must repeat. Is it an identifier, or a quantity?"
        )
