"""Read the targets of a partitioned table where they are, and merge what is needed of them all."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.distributed.partitions import Partitions
from nearkin.distributed.summaries import mean_of_parts, sum_in_parts
from nearkin.distributed.tasks import Task, computed, kept, task
from nearkin.engine.plan import Ints
from nearkin.messages import NearkinError
from nearkin.table import Table, Target, as_table, read_classes, read_groups, read_numbers


def _cut(table: Partitions, y: Any) -> list[Task]:
    if y is None:
        read_numbers(y, len(table))  # raises the usual error
    return table.beside("y", y)


def _read(y: Any, read: Any, start: int) -> Any:
    try:
        return read(y, len(y))
    except NearkinError as error:
        raise NearkinError(f"In the rows from {start:,} on: ", *error.args) from error


def _read_all(table: Partitions, y: Any, read: Any) -> list[Task]:
    return kept(
        [task(_read, part, read=read, start=at) for part, at in zip(_cut(table, y), table.bounds, strict=False)]
    )


def _census(classes: tuple[NDArray[Any], Ints]) -> tuple[NDArray[Any], Ints, Ints]:
    labels, codes = classes
    return labels, np.bincount(codes, minlength=len(labels)), pd.unique(codes)


def _recode(classes: tuple[NDArray[Any], Ints], codes: Ints) -> Ints:
    return codes[classes[1]]


@dataclass(frozen=True)
class Targets:
    """The class codes or numbers of each partition's rows."""

    parts: list[Task]
    classes: NDArray[Any] | None
    overall: Any  # what is predicted without a vote: the census of the classes, or the mean

    @classmethod
    def of_classes(cls, table: Partitions, y: Any) -> Self:
        """Number the classes of all partitions alike."""
        read = _read_all(table, y, read_classes)
        labels, counts, orders = zip(*computed([task(_census, part) for part in read]), strict=True)
        filled = [each for each in labels if len(each)]
        listed = np.concatenate(filled, dtype=None if len({each.dtype.kind for each in filled}) == 1 else object)
        classes, codes = read_classes(listed, len(listed))
        own = np.split(codes, np.cumsum([len(each) for each in labels])[:-1])
        sizes = np.bincount(codes, np.concatenate(counts)).astype(np.int64)
        order = pd.unique(np.concatenate([known[order] for known, order in zip(own, orders, strict=True)]))
        parts = [task(_recode, part, codes=known) for part, known in zip(read, own, strict=True)]
        return cls(parts, classes, (sizes, order))

    @classmethod
    def of_numbers(cls, table: Partitions, y: Any) -> Self:
        """Read a numeric target."""
        parts = _read_all(table, y, read_numbers)
        return cls(parts, None, mean_of_parts(computed([task(sum_in_parts, part) for part in parts]), len(table)))

    def of_rows(self, values: NDArray[Any], groups: Any = None) -> Target:
        """Return some of the values as the target of a table in memory."""
        return Target(values, 0 if self.classes is None else len(self.classes), read_groups(groups, len(values)))


def lesson(table: Partitions, y: Any, groups: Any, rng: np.random.Generator | None = None) -> tuple[Table, Any, Any]:
    """Return a sample of the rows, with their targets and groups. Targets that have been read come as one."""
    rows = table.draw(rng)
    groups = None if groups is None else table.gather(rows, table.beside("groups", groups))
    y = y.of_rows(table.gather(rows, y.parts), groups) if isinstance(y, Targets) else table.gather(rows, _cut(table, y))
    return as_table(table.gather(rows)), y, groups
