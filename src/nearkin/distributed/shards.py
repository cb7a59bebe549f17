"""`NeighborIndex` on Dask: neighbouring partitions make up a shard, and each block of queries visits every shard.

A tree of twice the rows takes far less than twice the time to search. So shards are as large as is safe, however small
the partitions. If that leaves workers without one, they build copies and share the queries.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, groupby
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.utils import parse_bytes
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.parts import Tasks
from nearkin.distributed.pieces import bounds_of, joined, recut
from nearkin.distributed.tasks import Task, merged, shared, task
from nearkin.distributed.workers import Workers, finished, locations, running_on
from nearkin.engine.runtime.threads import slices
from nearkin.messages import NearkinError
from nearkin.rows import NeighborIndex, Queries, Rows, Search, Shard
from nearkin.rows.local import LocalIndex
from nearkin.table import Table

_SHARD_SIZE = "256 MiB"  # of features
_FEWEST_QUERIES = 512  # in a block: fewer aren't worth a task
_NEIGHBOR_BYTES = 16


class _Copy(NamedTuple):
    """One of each shard."""

    shards: list[Task]
    locations: Mapping[str, Collection[str]]

    def visit(self, at: int, work: Callable[..., Any], *inputs: Any, **settings: Any) -> Task:
        """Return a task that is given a shard first, and runs on the worker that holds it."""
        with running_on(self.locations.get(self.shards[at].key, ())):
            return task(work, self.shards[at], *inputs, **settings)

    def answer(self, queries: Task, sent: Task) -> Task:
        """Return the task that finishes a search for a block of queries."""
        if len(self.shards) == 1:
            return self.visit(0, _search_alone, queries, sent, name="search")
        answers = [self.visit(at, _search, queries, sent) for at in range(len(self.shards))]
        return task(_finish, merged(_merge, answers, sent), queries, sent)


class Shards(NeighborIndex):
    """Handles on the shards, which stay on their workers for as long as this lives."""

    in_memory = False

    def __init__(self, table: Partitions, encode: Callable[[Table], Floats], build: Any, payload: Any) -> None:
        self._lengths, workers = table.lengths, Workers.now()
        features = table.map(partial(_encode, encode), Tasks(list(map(shared, self._lengths)))).tasks
        size = 8 * encode(table.head).shape[1] * len(table)
        largest = min(parse_bytes(dask.config.get("nearkin.shard-size", _SHARD_SIZE)), workers.task_bytes)
        runs, bounds = _runs(self._lengths, math.ceil(size / max(1, largest))), bounds_of(self._lengths).tolist()
        self._rows = [range(bounds[run[0]], bounds[run[-1] + 1]) for run in runs]  # the positions in each shard

        places = workers.addresses if len(runs) <= len(workers.addresses) else []  # or wherever their features are
        builds, sent = [], shared(build)
        for at, run in enumerate(runs * max(1, len(places) // len(runs))):
            own, given = [features[part] for part in run], [payload.tasks[part] for part in run if payload]
            with running_on(places[at : at + 1]):
                builds.append(task(_build_index, sent, own, given, start=bounds[run[0]]))
        self.built = finished(builds)  # copy after copy

    def search(self, queries: Rows | None, search: Search) -> Tasks[Any]:
        copies, sent = self._in_turn(), shared(search)
        if queries is None:
            size, answers, starts, places = self._block_size(sum(self._lengths), search), [], [], []
            for at, rows in enumerate(self._rows):
                for block, copy in zip(slices(len(rows), size), copies, strict=False):
                    starts.append(rows[block].start)
                    places.append(copy.locations.get(copy.shards[at].key, ()))
                    answers.append(copy.answer(copy.visit(at, _own_queries, rows=block), sent))
            bounds = np.array([*starts, sum(self._lengths)])
            return Tasks(recut(answers, bounds, bounds_of(self._lengths), places), self._lengths)
        if isinstance(queries, Partitions):
            blocks = queries.map(partial(_queries_of, search)).tasks
            return Tasks([next(copies).answer(block, sent) for block in blocks])
        features = search.encode(queries.head)
        cuts = [features[block] for block in slices(len(features), self._block_size(len(features), search))] or [
            features
        ]
        return Tasks([next(copies).answer(shared(Queries(cut)), sent) for cut in cuts], list(map(len, cuts)))

    def gathered(self) -> LocalIndex:
        return LocalIndex(dask.base.compute(*self.built[: len(self._rows)]))

    def _in_turn(self) -> Iterator[_Copy]:
        """Yield the copies over and over, one for each block of queries."""
        found = locations(self.built)
        return cycle(_Copy(self.built[own], found) for own in slices(len(self.built), len(self._rows)))

    def _block_size(self, queries: int, search: Search) -> int:
        """Make blocks only as small as keeps all threads busy and fits in memory.

        The more queries a block has, the more work they share, and each block may bring every shard back from disk.
        """
        workers = Workers.now()
        most = max(1, int(workers.task_bytes / _NEIGHBOR_BYTES / search.width))
        at_once = math.ceil(workers.threads / len(self._rows))
        rounds = max(1, math.ceil(queries / at_once / most))
        return max(min(_FEWEST_QUERIES, most), math.ceil(queries / at_once / rounds))


def _runs(lengths: Sequence[int], count: int) -> list[list[int]]:
    """Split the partitions that have rows into at most so many runs, of about equal size."""
    bounds, filled = bounds_of(lengths).tolist(), [at for at, length in enumerate(lengths) if length]
    by_middles = groupby(filled, lambda at: (bounds[at] + bounds[at + 1]) * count // (2 * bounds[-1]))
    return [list(run) for _, run in by_middles]


def _encode(encode: Callable[[Table], Floats], table: Table, length: int) -> Floats:
    if len(table) != length:
        raise NearkinError("There were other rows when it was read again. Persist the table first.")
    return encode(table)


def _build_index(build: Any, features: list[Floats], payload: list[NDArray[Any]], start: int) -> Shard:
    return build(start, joined(features), joined(payload) if payload else None)


def _queries_of(search: Search, table: Table) -> Queries:
    return Queries(search.encode(table))


def _own_queries(shard: Shard, rows: slice) -> Queries:
    return Queries(shard.features[rows], shard.start + rows.start)


def _search_alone(shard: Shard, queries: Queries, search: Search) -> Any:
    return search.finish(search.ask(shard, queries), queries)


def _search(shard: Shard, queries: Queries, search: Search) -> Any:
    return search.merge([search.ask(shard, queries)])


def _merge(answers: Sequence[Any], search: Search) -> Any:
    return search.merge(answers)


def _finish(answer: Any, queries: Queries, search: Search) -> Any:
    return search.finish(answer, queries)
