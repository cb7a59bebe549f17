"""A Dask table as a list of tasks, and what comes beside it cut to the same lengths."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from nearkin.dispatch import is_dask
from nearkin.distributed.pieces import bounds_of, count_rows, fetch, joined, pieces_of, recut, take
from nearkin.distributed.results import as_arrays
from nearkin.distributed.tasks import Task, kept, merged, shared, snapshot, task
from nearkin.distributed.workers import Workers, homes, running_on
from nearkin.engine.plan import Ints
from nearkin.messages import NearkinError
from nearkin.table import Name, Table, as_table
from nearkin.table.columns import Column

_SAMPLE_ROWS = 100_000
_SHARE_OF_MEMORY = 1 / 8  # of all workers', for columns that are held during a fit
_LABEL_BYTES = 64


class Partitions:
    """The partitions of a Dask table. Each pass over them reads them anew, unless they are held."""

    def __init__(self, X: Any) -> None:
        self.frame = dd.from_dask_array(X) if isinstance(X, da.Array) and X.ndim == 2 else X
        if not isinstance(self.frame, dd.DataFrame):
            raise NearkinError(f"Expected a 2D table of rows and columns, but got a Dask {type(X).__name__}.")
        self.parts = pieces_of(self.frame)
        self._sources = self.parts  # what `map` reads: the same, or their columns where those are held
        self._homes: Mapping[str, Collection[str]] = {}
        self.empty = as_table(self.frame._meta)

    def __len__(self) -> int:
        return sum(self.lengths)

    @cached_property
    def lengths(self) -> list[int]:
        """The number of rows in each partition."""
        return count_rows(self.parts)

    @property
    def bounds(self) -> Ints:
        """The position of each partition's first row, and last the number of rows."""
        return bounds_of(self.lengths)

    def require_rows(self) -> None:
        """Raise a ValueError if there is nothing to fit on."""
        if not len(self):
            raise NearkinError("The table has no rows. At least 1 sample is needed to fit.")

    def map(self, work: Callable[..., Any], /, *beside: Sequence[Any], **settings: Any) -> list[Task]:
        """Return `work(table, ...)` for each partition, with its own item of each list beside it."""
        tasks = []
        for number, (source, *inputs) in enumerate(zip(self._sources, *beside, strict=True)):
            with running_on(self._homes.get(source.key, ())):
                tasks.append(task(_InPartition(work, number), source, *inputs, **settings))
        return tasks

    def first_pass(self, work: Callable[[Table], Any], merge: Callable[[list[Any]], Any], hold: Sequence[int]) -> Any:
        """Return the merged results of all partitions, and count the rows. Hold some columns, if they are small."""
        workers = Workers.now()
        room = workers.thread_memory * workers.threads * _SHARE_OF_MEMORY / len(self.parts)
        looks = kept(self.map(_look, work=work, hold=hold, room=room))
        whole = merged(_join_reports, [look.report for look in looks], merge=merge).compute()
        self.lengths, self._homes = whole.lengths, homes(looks)
        self._sources = [look if held else part for look, held, part in zip(looks, whole.held, self.parts, strict=True)]
        return whole.result

    def each(self, value: Any) -> list[Task]:
        """Return a list for `map` that gives all partitions one value."""
        return [shared(value)] * len(self.parts)

    def beside(self, what: str, values: Any) -> list[Task]:
        """Cut values that come one for each row as the table is cut. They go by position, never by index."""
        if is_dask(values):
            pieces = pieces_of(values)
            bounds = bounds_of(count_rows(pieces))
            self._check_length(what, bounds[-1])
            return recut(pieces, bounds, self.bounds)
        if not hasattr(values, "__len__") or isinstance(values, str):
            raise NearkinError(f"{what} must have a value for each row, but is {values!r}.")
        plain = values if isinstance(values, np.ndarray | pd.Series | pd.DataFrame) else _as_series(values)
        self._check_length(what, len(plain))
        return [shared(take(plain, slice(*ends))) for ends in pairwise(self.bounds)]

    def _check_length(self, what: str, length: int) -> None:
        if length != len(self):
            raise NearkinError(
                f"Found inconsistent numbers of samples: the table has {len(self)} rows, but {what} has {length}."
            )

    def draw(self, rng: np.random.Generator | None = None) -> Ints:
        """Return the sorted positions of a sample. It doesn't depend on how the rows are partitioned."""
        size = int(dask.config.get("nearkin.sample-rows", _SAMPLE_ROWS))
        if len(self) <= size:
            return np.arange(len(self))
        return np.sort((rng or np.random.default_rng(0)).choice(len(self), size, replace=False))

    def gather(self, positions: Ints, parts: Sequence[Task] | None = None) -> Any:
        """Bring some rows here, given their sorted positions: of the table, or of what is beside it."""
        return joined(fetch(parts or self.parts, self.bounds, positions))

    def answers(self, estimator: Any, method: str, *args: Any) -> Any:
        """Return the lazy arrays that a method of an estimator, fitted in memory, gives for each partition."""
        example = getattr(estimator, method)(self.empty, *args)
        return as_arrays(self.map(call, self.each(snapshot(estimator)), method=method, args=args), None, example)


def table_of(names: Sequence[Name], columns: Mapping[int, Column], rows: int) -> Table:
    """Return a table of columns that have been read, by position."""
    return Table(None, "pandas", names, rows, columns.__getitem__)


def call(table: Table, estimator: Any, method: str, args: Sequence[Any] = ()) -> Any:
    """Call a method of an estimator on a table."""
    return getattr(estimator, method)(table, *args)


class _Report(NamedTuple):
    """What the first pass found in some partitions."""

    result: Any
    lengths: list[int]
    held: list[bool]


@dataclass(frozen=True)
class _Look:
    """What the first pass leaves on a worker."""

    report: _Report
    table: Table | None
    size: int

    def __sizeof__(self) -> int:
        return self.size  # for Dask, which moves and spills by it


def _look(table: Table, work: Callable[[Table], Any], hold: Sequence[int], room: float) -> _Look:
    columns = {at: table.column(at) for at in hold}
    size = sum(8 * len(table) + _LABEL_BYTES * len(getattr(column, "labels", ())) for column in columns.values())
    report = _Report(work(table), [len(table)], [size <= room])
    return _Look(report, table_of(table.names, columns, len(table)), size) if size <= room else _Look(report, None, 0)


def _join_reports(reports: Sequence[_Report], merge: Callable[[list[Any]], Any]) -> _Report:
    results, lengths, held = zip(*reports, strict=True)
    return _Report(merge(list(results)), list(chain(*lengths)), list(chain(*held)))


class _InPartition:
    """Work that takes a partition as a table, and names it in any error."""

    def __init__(self, work: Callable[..., Any], number: int) -> None:
        self.work, self.number, self.__name__ = work, number, work.__name__

    def __call__(self, part: Any, /, *inputs: Any, **settings: Any) -> Any:
        try:
            return self.work(as_table(part.table if isinstance(part, _Look) else part), *inputs, **settings)
        except NearkinError as error:
            raise NearkinError(f"In partition {self.number}: ", *error.args) from error


def _as_series(values: Any) -> pd.Series:
    return pd.Series(values if isinstance(values, list | tuple | range) else np.asarray(values))
