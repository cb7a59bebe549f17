"""A Dask table as a list of tasks, with its columns held on the workers during a fit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.dataframe.dispatch import make_meta

from nearkin.arrays import Ints
from nearkin.distributed.parts import Tasks, in_partition
from nearkin.distributed.pieces import count_rows, pieces_of
from nearkin.distributed.tasks import name_of, shared, task
from nearkin.distributed.workers import Workers, locations, running_on
from nearkin.messages import NearkinError
from nearkin.rows.protocols import Result
from nearkin.table import Name, Table, as_table
from nearkin.table.columns import Column

_SAMPLE_ROWS = 100_000
_SHARE_OF_MEMORY = 1 / 8  # of all workers', for columns that are held during a fit
_LABEL_BYTES = 64


class Partitions:
    """The partitions of a Dask table. Each pass over them reads them anew, unless they are held."""

    def __init__(self, X: Any) -> None:
        self.given, self.is_array = X, isinstance(X, da.Array) and X.ndim == 2
        self.frame = dd.from_dask_array(X) if self.is_array else X
        if not isinstance(self.frame, dd.DataFrame):
            raise NearkinError(f"Expected a 2D table of rows and columns, but got a Dask {type(X).__name__}.")
        self.pieces = pieces_of(self.frame)
        self._sources = self.pieces  # what `map` reads: the same, or their columns where those are held
        self._locations: Mapping[str, Collection[str]] = {}
        self.head = as_table(make_meta(self.frame))

    def __len__(self) -> int:
        return sum(self.lengths)

    @cached_property
    def lengths(self) -> list[int]:
        """The number of rows in each partition."""
        return count_rows(self.pieces)

    def map(self, work: Callable[..., Result], *beside: Any) -> Tasks[Result]:
        """Return `work(table, ...)` for each partition, with its own value of each of the parts beside it."""
        tasks, sent = [], shared(partial(_on_table, work))
        for at, inputs in enumerate(zip(self._sources, *(parts.tasks for parts in beside), strict=True)):
            with running_on(self._locations.get(inputs[0].key, ())):
                tasks.append(task(in_partition, sent, *inputs, number=at, name=name_of(work)))
        return Tasks(tasks, vars(self).get("lengths"))

    def first_pass(self, work: Callable[[Table], Any], merge: Callable[[list[Any]], Any], hold: Sequence[int]) -> Any:
        """Return the merged results of all partitions, and count the rows. Hold some columns, if they are small."""
        workers = Workers.now()
        room = workers.thread_memory * workers.threads * _SHARE_OF_MEMORY / len(self.pieces)
        scans = self.map(partial(_scan, work=work, hold=hold, room=room)).kept().tasks
        whole = Tasks[_Report]([scan.report for scan in scans]).reduce(partial(_join_reports, merge=merge))
        self.lengths, self._locations = whole.lengths, locations(scans)
        self._sources = [scan if held else own for scan, held, own in zip(scans, whole.held, self.pieces, strict=True)]
        return whole.result

    def sample(self, rng: np.random.Generator | None = None) -> Ints:
        """Return the sorted positions of a sample. It doesn't depend on how the rows are partitioned."""
        size = int(dask.config.get("nearkin.sample-rows", _SAMPLE_ROWS))
        if len(self) <= size:
            return np.arange(len(self))
        return np.sort((rng or np.random.default_rng(0)).choice(len(self), size, replace=False))

    def take(self, positions: Ints | None) -> Table:
        """Bring some rows into memory, given their sorted positions, or else all."""
        return as_table(Tasks[Any](self.pieces, self.lengths).take(positions))


def table_of(names: Sequence[Name], columns: Mapping[int, Column], rows: int) -> Table:
    """Return a table of columns that have been read, by position."""
    return Table(None, "pandas", names, rows, columns.__getitem__)


class _Report(NamedTuple):
    """What the first pass found in some partitions."""

    result: Any
    lengths: list[int]
    held: list[bool]


@dataclass(frozen=True)
class _Scanned:
    """What the first pass leaves on a worker."""

    report: _Report
    table: Table | None
    size: int

    def __sizeof__(self) -> int:
        return self.size  # for Dask, which moves and spills by it


def _scan(table: Table, work: Callable[[Table], Any], hold: Sequence[int], room: float) -> _Scanned:
    columns = {at: table.column(at) for at in hold}
    size = sum(8 * len(table) + _LABEL_BYTES * len(getattr(column, "labels", ())) for column in columns.values())
    report = _Report(work(table), [len(table)], [size <= room])
    return (
        _Scanned(report, table_of(table.names, columns, len(table)), size)
        if size <= room
        else _Scanned(report, None, 0)
    )


def _join_reports(reports: Sequence[_Report], merge: Callable[[list[Any]], Any]) -> _Report:
    results, lengths, held = zip(*reports, strict=True)
    return _Report(merge(list(results)), list(chain(*lengths)), list(chain(*held)))


def _on_table(work: Callable[..., Result], source: Any, *inputs: Any) -> Result:
    return work(as_table(source.table if isinstance(source, _Scanned) else source), *inputs)
