"""The fitted rows on the workers: neighbouring partitions make up a shard, and each shard has one index.

A search visits every shard, and a tree of twice the rows takes far less than twice the time. So shards are as large as
is safe, however small the partitions. If that leaves workers without one, they build copies and share the queries.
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
from nearkin.distributed.pieces import joined
from nearkin.distributed.tasks import Task, shared, task
from nearkin.distributed.workers import Workers, finished, homes, running_on
from nearkin.engine.plan import Floats
from nearkin.engine.search import Index
from nearkin.engine.threads import slices
from nearkin.table import Table

_SHARD_SIZE = "256 MiB"  # of cells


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


def _encode(table: Table, distance: Distance) -> Floats:
    return distance.encode(table)


def _build_index(
    distance: Distance, cells: list[Floats], carried: list[NDArray[Any]], rows: range, wrap: Callable[[Any], Any]
) -> Shard:
    if sum(map(len, cells)) != len(rows):
        raise ValueError("The partitions had other rows when they were read again. Persist the table first.")
    index = Index(distance.plan_, as_kernels_take(joined(cells)))
    return Shard(rows.start, index, wrap(np.concatenate(carried, axis=-1)) if carried else None)


def as_kernels_take(cells: Floats) -> Floats:
    """Copy cells that have come off the wire read-only, for which kernels would compile anew."""
    return np.require(cells, requirements=["C", "W"])


def _runs(table: Partitions, width: int, workers: Workers) -> list[list[int]]:
    """Deal the partitions that have rows into a run for each shard, of about equal size."""
    size = min(parse_bytes(dask.config.get("nearkin.shard-size", _SHARD_SIZE)), workers.task_bytes)
    count, bounds = math.ceil(8 * width * len(table) / max(1, size)), table.bounds.tolist()
    filled = [at for at, length in enumerate(table.lengths) if length]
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
        workers, bounds = Workers.now(), table.bounds.tolist()
        runs = _runs(table, len(distance.plan_.terms), workers)
        self.distance, self.partition_lengths = shared(distance), table.lengths
        self.rows = [range(bounds[run[0]], bounds[run[-1] + 1]) for run in runs]  # the positions in each shard
        cells = table.map(_encode, [self.distance] * len(table.parts))

        # With more shards than workers, each had better be built where its cells happen to be.
        places = workers.addresses if len(runs) <= len(workers.addresses) else []
        builds = []
        for at, (run, rows) in enumerate(list(zip(runs, self.rows, strict=True)) * max(1, len(places) // len(runs))):
            own = [cells[part] for part in run], [carried[part] for part in run if carried]
            with running_on(places[at : at + 1]):
                builds.append(task(_build_index, self.distance, *own, rows=rows, wrap=wrap))
        self.built = finished(builds)

    def in_turn(self) -> Iterator[Copy]:
        """Yield the copies over and over, one for each block of queries."""
        found = homes(self.built)
        return cycle(Copy(self.built[own], found) for own in slices(len(self.built), len(self.rows)))


def fit_shards(estimator: Any, table: Partitions, *carried: Any) -> Shards:
    """Index the rows of an estimator that has its `metric_`."""
    check_overlap(estimator.min_overlap)
    estimator._index = Shards(table, estimator.metric_, *carried)
    estimator.n_samples_fit_ = len(table)
    return estimator._index
