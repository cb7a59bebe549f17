"""Cut queries into blocks, send each block to every shard, and put the answers back in the queries' order."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.dispatch import is_dask
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.pieces import bounds_of, recut
from nearkin.distributed.results import as_arrays
from nearkin.distributed.shards import Copy, Layout, Shard, Shards
from nearkin.distributed.tasks import Task, merged, shared, task
from nearkin.distributed.workers import Workers
from nearkin.engine.plan import Floats
from nearkin.engine.search import Groups
from nearkin.engine.threads import slices
from nearkin.table import Table

_FEWEST_ROWS = 512  # in a block: fewer aren't worth a task
_NEIGHBOUR_BYTES = 16


class Block(NamedTuple):
    """Some queries."""

    cells: Floats
    start: int | None = None  # the position of the first, if they are consecutive fitted rows

    def asking(self, shard: Shard) -> tuple[Floats, Groups | None]:
        """Return the cells, and the groups that keep each query from finding itself in a shard."""
        if self.start is None or not 0 <= (first := self.start - shard.start) < len(shard):
            return self.cells, None
        return self.cells, Groups(np.arange(first, first + len(self.cells)), np.arange(len(shard)))


class Search(NamedTuple):
    """The three steps of a search."""

    ask: Callable[[Shard, Block], Any]
    merge: Callable[[Sequence[Any]], Any]  # the answers of neighbouring shards, in their order
    finish: Callable[[Any, int | None], Any]  # all shards' answer and the block's `start`, to arrays by query
    width: int  # about how many neighbours a query has


def run(estimator: Any, X: Any, search: Search, example: Any) -> Any:
    """Return lazy arrays like the example, which is one or a tuple, with a row for each query."""
    shards: Shards = estimator._index
    steps = shared(search)

    def answer(copy: Copy, block: Task, start: int | None = None) -> Task:
        return task(_finish, merged(_merge, copy.visit_all(_search, block, steps), by=search.merge), steps, start=start)

    if X is None:
        layout, lengths = shards.ready_for(math.inf), shards.partition_lengths
        size, copies, answers, starts = _block_size(sum(lengths), layout, search.width), layout.in_turn(), [], []
        for at, rows in enumerate(layout.rows):
            for own, copy in zip(slices(len(rows), size), copies, strict=False):
                starts.append(rows[own].start)
                answers.append(answer(copy, copy.visit(at, _own_block, rows=own), starts[-1]))
        return as_arrays(recut(answers, np.array([*starts, sum(lengths)]), bounds_of(lengths)), lengths, example)
    if is_dask(X):
        table = Partitions(X)
        estimator._encode(table.empty)
        blocks = table.map(_block_of, [shards.distance] * len(table.parts), owner=type(estimator).__name__)
        return as_arrays(list(map(answer, shards.ready_for(math.inf).in_turn(), blocks)), None, example)
    cells = estimator._encode(X)
    layout = shards.ready_for(len(cells))
    cuts = [cells[rows] for rows in slices(len(cells), _block_size(len(cells), layout, search.width))] or [cells]
    blocks = [shared(Block(cut)) for cut in cuts]
    return as_arrays(list(map(answer, layout.in_turn(), blocks)), list(map(len, cuts)), example)


def _block_size(rows: int, layout: Layout, width: int) -> int:
    """Make blocks only as small as keeps all threads busy and fits in memory.

    The more queries a block has, the more work they share, and each block may bring every shard back from disk.
    """
    workers = Workers.now()
    most = max(1, int(workers.task_bytes / _NEIGHBOUR_BYTES / width))
    at_once = math.ceil(workers.threads / len(layout.rows))
    rounds = max(1, math.ceil(rows / at_once / most))
    return max(min(_FEWEST_ROWS, most), math.ceil(rows / at_once / rounds))


def _block_of(table: Table, distance: Any, owner: str) -> Block:
    return Block(distance.encode(table, owner=owner))


def _own_block(shard: Shard, rows: slice) -> Block:
    return Block(shard.index.rows[rows], shard.start + rows.start)


def _search(shard: Shard, block: Block, search: Search) -> Any:
    return search.ask(shard, block)


def _merge(answers: Sequence[Any], by: Callable[[Sequence[Any]], Any]) -> Any:
    return by(answers)


def _finish(answer: Any, search: Search, start: int | None) -> Any:
    return search.finish(answer, start)
