"""Cut queries into blocks, send each block to every shard, and put the answers back in the queries' order."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.dispatch import is_dask
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.shards import Shard, Shards, Visits, encode
from nearkin.distributed.tasks import Task, as_arrays, merged, shared, task, thread_total
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.search import Groups
from nearkin.engine.threads import slices
from nearkin.table import Table

_FEWEST_ROWS = 512  # in a block: fewer aren't worth a task
_MOST_SLOTS = 1 << 21  # neighbours of a block
_TASKS_PER_THREAD = 2


class Block(NamedTuple):
    """Some queries."""

    cells: Floats
    own: Ints | None = None  # their positions, if they are fitted rows

    def asking(self, shard: Shard) -> tuple[Floats, Groups | None]:
        """Return the cells, and the groups that keep each query from finding itself in a shard."""
        cells = np.require(self.cells, requirements=["C", "W"])  # kernels would compile anew for arrays off the wire
        if self.own is None or not 0 <= self.own[0] - shard.start < len(shard):
            return cells, None
        return cells, Groups(self.own - shard.start, np.arange(len(shard)))


class Search(NamedTuple):
    """The three steps of a search."""

    ask: Callable[[Shard, Block], Any]
    merge: Callable[[Sequence[Any]], Any]  # the answers of neighbouring shards, in their order
    finish: Callable[[Any, Ints | None], Any]  # all shards' answer and the block's `own`, to arrays by query
    width: int  # about how many neighbours a query has


def run(estimator: Any, X: Any, search: Search, example: Any) -> Any:
    """Return lazy arrays like the example, which is one or a tuple, with a row for each query."""
    shards: Shards = estimator._index
    visit, steps = Visits(shards), shared(search)

    def answer(block: Task) -> Task:
        whole = merged(_merge, visit.all(_search, block, steps), by=search.merge)
        return task(_finish, whole, task(_own, block), steps)

    if X is None:
        return _among_themselves(shards, visit, answer, search.width, example)
    if is_dask(X):
        table = Partitions(X)
        estimator._encode(table.empty)
        blocks = table.map(_block_of, [shards.distance] * len(table.parts), owner=type(estimator).__name__)
        return as_arrays(list(map(answer, blocks)), None, example)
    cells = estimator._encode(X)
    cuts = [cells[rows] for rows in slices(len(cells), _block_size(len(cells), shards, search.width))] or [cells]
    return as_arrays([answer(shared(Block(cut))) for cut in cuts], list(map(len, cuts)), example)


def _block_size(rows: int, shards: Shards, width: int) -> int:
    """Make blocks only as small as keeps all threads busy, as each one may bring every shard back from disk."""
    even = max(_FEWEST_ROWS, math.ceil(rows * len(shards.shards) / thread_total() / _TASKS_PER_THREAD))
    return min(even, max(1, _MOST_SLOTS // width))


def _among_themselves(shards: Shards, visit: Visits, answer: Callable[[Task], Task], width: int, example: Any) -> Any:
    """Search for the fitted rows. Blocks follow a shard's tree, as rows that are alike share most of their work."""
    size, parts, start = _block_size(sum(shards.lengths), shards, width), [], 0
    for at, lengths in enumerate(shards.partition_lengths):
        blocks = [visit.one(at, _own_block, rows=rows) for rows in slices(sum(lengths), size)]
        edges = list(accumulate(lengths, initial=start))
        dealt = [task(_deal, answer(block), task(_own, block), edges=edges) for block in blocks]
        parts += [task(_in_row_order, [each[part] for each in dealt]) for part in range(len(lengths))]
        start = edges[-1]
    return as_arrays(parts, list(chain(*shards.partition_lengths)), example)


def _block_of(table: Table, distance: Any, owner: str) -> Block:
    return Block(encode(table, distance, owner))


def _own_block(shard: Shard, rows: slice) -> Block:
    members = np.sort(shard.index.tree.order[rows])
    return Block(shard.index.rows.take(members, axis=0), members + shard.start)


def _deal(answer: Any, own: Ints, edges: Sequence[int]) -> list[tuple[Ints, Any]]:
    """Cut a block's positions and answer where the partitions end."""
    cuts = [slice(*ends) for ends in pairwise(np.searchsorted(own, edges))]
    return [(own[cut], tuple(a[cut] for a in answer) if isinstance(answer, tuple) else answer[cut]) for cut in cuts]


def _in_row_order(shares: Sequence[tuple[Ints, Any]]) -> Any:
    positions, answers = zip(*shares, strict=True)
    order = np.argsort(np.concatenate(positions), kind="stable")  # which only has to merge sorted runs
    if isinstance(answers[0], tuple):
        return tuple(np.concatenate(arrays).take(order, axis=0) for arrays in zip(*answers, strict=True))
    return np.concatenate(answers).take(order, axis=0)


def _search(shard: Shard, block: Block, search: Search) -> Any:
    return search.ask(shard, block)


def _merge(answers: Sequence[Any], by: Callable[[Sequence[Any]], Any]) -> Any:
    return by(answers)


def _own(block: Block) -> Ints | None:
    return block.own


def _finish(answer: Any, own: Ints | None, search: Search) -> Any:
    return search.finish(answer, own)
