"""The fitted rows on the workers: neighbouring partitions make up a shard, and each shard has one index."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import dask
import numpy as np
from dask.base import annotate
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from numpy.typing import NDArray

from nearkin.dispatch import Remote
from nearkin.distances import Distance
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.tasks import Task, client, computed, kept, shared, task, thread_memory, workers
from nearkin.engine.plan import Floats
from nearkin.engine.search import Index
from nearkin.estimator import check_overlap
from nearkin.table import Table

SHARD_SIZE = "256 MiB"  # of cells
_SHARE_OF_MEMORY = 1 / 32  # of a thread's: building or moving an index takes several times its cells, between spills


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


def encode(table: Table, distance: Distance, owner: str | None = None) -> Floats:
    """Return a partition's cells."""
    return distance.encode(table, owner=owner)


def _build_index(
    distance: Distance, cells: list[Floats], carried: list[NDArray[Any]], start: int, wrap: Callable[[Any], Any]
) -> Shard:
    index = Index(distance.plan_, np.concatenate(cells))
    return Shard(start, index, wrap(np.concatenate(carried, axis=-1)) if carried else None)


def _shard_bytes() -> float:
    wanted = parse_bytes(dask.config.get("nearkin.shard-size", SHARD_SIZE))
    return max(1, min(wanted, thread_memory() * _SHARE_OF_MEMORY))


def _grouped(table: Partitions, width: int) -> list[range]:
    """Deal the partitions into runs of about equal size, none of which is without rows.

    A search visits every index, and a tree of twice the rows takes far less than twice the time. So indexes are as
    large as is safe, however small the partitions.
    """
    count, starts = math.ceil(8 * width * len(table) / _shard_bytes()), table.starts.tolist()
    filled = [at for at, length in enumerate(table.lengths) if length]
    runs = groupby(filled, lambda at: (starts[at] + starts[at + 1]) * count // (2 * len(table)))  # by their middles
    firsts = [next(run) for _, run in runs]
    return [range(*ends) for ends in pairwise([0, *firsts[1:], len(table.lengths)])]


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
        self.distance = shared(distance)
        cells = table.map(encode, [self.distance] * len(table.parts))
        runs = _grouped(table, len(distance.plan_.terms))
        self.partition_lengths = [[table.lengths[at] for at in run] for run in runs]
        self.lengths = list(map(sum, self.partition_lengths))
        self.shards = kept(
            [
                task(
                    _build_index,
                    self.distance,
                    [cells[at] for at in run if table.lengths[at]],
                    [carried[at] for at in run if carried and table.lengths[at]],
                    start=int(table.starts[run[0]]),
                    wrap=wrap,
                )
                for run in runs
            ]
        )
        if computed([task(len, shard) for shard in self.shards]) != self.lengths:
            raise ValueError("The partitions had other rows when they were read again. Persist the table first.")


class Visits:
    """Makes tasks that are given a shard first, and run on the worker that now holds it. Others step in if it dies."""

    def __init__(self, shards: Shards) -> None:
        self._shards, self._homes = shards.shards, {}
        # With fewer shards than workers, the idle ones had better take copies.
        if (connected := client()) and len(self._shards) >= len(workers()):
            self._homes = connected.who_has(connected.futures_of(self._shards))

    def one(self, at: int, work: Callable[..., Any], *inputs: Any, **settings: Any) -> Task:
        """Return the task for one shard."""
        home = self._homes.get(self._shards[at].key)
        with annotate(workers=list(home), allow_other_workers=True) if home else nullcontext():
            return task(work, self._shards[at], *inputs, **settings)

    def all(self, work: Callable[..., Any], *inputs: Any) -> list[Task]:
        """Return a task for each shard."""
        return [self.one(at, work, *inputs) for at in range(len(self._shards))]


def fit_shards(estimator: Any, table: Partitions, *carried: Any) -> Shards:
    """Index the rows of an estimator that has its `metric_`."""
    check_overlap(estimator.min_overlap)
    estimator._index = Shards(table, estimator.metric_, *carried)
    estimator.n_samples_fit_ = len(table)
    return estimator._index
