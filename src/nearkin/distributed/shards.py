"""The fitted rows on the workers: neighbouring partitions make up a shard, and each shard has one index.

A search visits every shard, and a tree of twice the rows takes far less than twice the time. So shards are as large as
is safe, however small the partitions. If that leaves workers without one, they build copies and share the queries.
Only while there are few queries, and building would take longer than searching, do they share the rows.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from numpy.typing import NDArray

from nearkin.checks import check_overlap
from nearkin.dispatch import Remote
from nearkin.distances import Distance
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.pieces import bounds_of, joined
from nearkin.distributed.tasks import Task, kept, shared, task
from nearkin.distributed.workers import Workers, finished, homes, running_on
from nearkin.engine.plan import Floats
from nearkin.engine.search import Index
from nearkin.engine.threads import slices
from nearkin.messages import NearkinError
from nearkin.table import Table

_SHARD_SIZE = "256 MiB"  # of cells
_WORTH_A_WORKER = 32 << 20  # bytes of cells, which take a tenth of a second to index
_ROWS_A_QUERY = 32  # with more, the queries are few; from experiment


@dataclass(frozen=True)
class Shard:
    """Some consecutive fitted rows."""

    start: int  # the position of the first in the whole table
    index: Index
    carried: Any  # what the rows give to those they are near: targets, or donors' values

    def __len__(self) -> int:
        return len(self.index.rows)


@sizeof.register(Shard)
def _size_of_shard(shard: Shard) -> int:
    """Tell Dask what it costs to move a shard, and what is gained by putting it on disk."""
    columns = [donors.values for donors in shard.carried] if isinstance(shard.carried, list) else shard.carried
    return sizeof(columns) + sum(sizeof(array) for part in vars(shard.index).values() for array in part)


def _encode(table: Table, distance: Distance, length: int) -> Floats:
    if len(table) != length:
        raise NearkinError("There were other rows when it was read again. Persist the table first.")
    return distance.encode(table)


def _build_index(
    distance: Distance, cells: list[Floats], carried: list[NDArray[Any]], start: int, wrap: Callable[[Any], Any]
) -> Shard:
    index = Index(distance.plan_, joined(cells))
    return Shard(start, index, wrap(np.concatenate(carried, axis=-1)) if carried else None)


def _runs(lengths: Sequence[int], count: int) -> list[list[int]]:
    """Deal the partitions that have rows into at most so many runs, of about equal size."""
    bounds, filled = bounds_of(lengths).tolist(), [at for at, length in enumerate(lengths) if length]
    by_middles = groupby(filled, lambda at: (bounds[at] + bounds[at + 1]) * count // (2 * bounds[-1]))
    return [list(run) for _, run in by_middles]


class Copy(NamedTuple):
    """One of each shard. Makes tasks that are given a shard first, and run on the worker that holds it."""

    shards: list[Task]
    homes: Mapping[str, Collection[str]]

    def visit(self, at: int, work: Callable[..., Any], *inputs: Any, **settings: Any) -> Task:
        """Return the task for one shard."""
        with running_on(self.homes.get(self.shards[at].key, ())):
            return task(work, self.shards[at], *inputs, **settings)

    def visit_all(self, work: Callable[..., Any], *inputs: Any) -> list[Task]:
        """Return a task for each shard."""
        return [self.visit(at, work, *inputs) for at in range(len(self.shards))]


class Layout(NamedTuple):
    """One way to cut the rows into shards."""

    rows: list[range]  # the positions in each shard
    built: list[Task]  # copy after copy

    def in_turn(self) -> Iterator[Copy]:
        """Yield the copies over and over, one for each block of queries."""
        found = homes(self.built)
        return cycle(Copy(self.built[own], found) for own in slices(len(self.built), len(self.rows)))


class Shards(Remote):
    """Handles on the shards, which stay on their workers for as long as this lives."""

    def __init__(
        self,
        table: Partitions,
        distance: Distance,
        carried: Sequence[Task] = (),
        wrap: Callable[[Any], Any] = np.asarray,
    ) -> None:
        table.require_rows()
        self.distance, self.partition_lengths, self._wrap = shared(distance), table.lengths, wrap
        self._cells = table.map(_encode, [self.distance] * len(table.parts), table.lengths)
        self._carried, self._asked = list(carried), 0.0

        workers, size = Workers.now(), 8 * len(distance.plan_.terms) * len(table)
        largest = min(parse_bytes(dask.config.get("nearkin.shard-size", _SHARD_SIZE)), workers.task_bytes)
        count = math.ceil(size / max(1, largest))
        self._large = _runs(table.lengths, count)
        self._small = _runs(table.lengths, max(count, min(len(workers.addresses), size // _WORTH_A_WORKER)))
        self._layout: Layout | None = None
        if self._small == self._large:
            finished(self.ready_for(math.inf).built)
        else:  # the first search decides
            held = finished([*self._cells, *carried])
            self._cells, self._carried = held[: len(table.parts)], held[len(table.parts) :]

    def ready_for(self, queries: float) -> Layout:
        """Return the shards for so many more queries, and start to build them if that hasn't been done."""
        self._asked += queries
        few = self._asked * _ROWS_A_QUERY < sum(self.partition_lengths)
        if self._layout is None or (self._cells and not few):
            self._layout = self._build(self._small if few else self._large)
            if not few:
                self._cells, self._carried = [], []
        return self._layout

    def _build(self, runs: list[list[int]]) -> Layout:
        addresses, bounds, builds = Workers.now().addresses, bounds_of(self.partition_lengths).tolist(), []
        places = addresses if len(runs) <= len(addresses) else []  # with more shards, wherever their cells are
        for at, run in enumerate(runs * max(1, len(places) // len(runs))):
            cells, carried = [self._cells[part] for part in run], [self._carried[part] for part in run if self._carried]
            with running_on(places[at : at + 1]):
                builds.append(task(_build_index, self.distance, cells, carried, start=bounds[run[0]], wrap=self._wrap))
        return Layout([range(bounds[run[0]], bounds[run[-1] + 1]) for run in runs], kept(builds))


def fit_shards(estimator: Any, table: Partitions, *carried: Any) -> Shards:
    """Index the rows of an estimator that has its `metric_`."""
    check_overlap(estimator.min_overlap)
    estimator._index = Shards(table, estimator.metric_, *carried)
    estimator.n_samples_fit_ = len(table)
    return estimator._index
