"""A task for each partition, and the lazy arrays that are made of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import dask.array as da
from dask.delayed import optimize
from dask.highlevelgraph import HighLevelGraph

from nearkin.arrays import Ints
from nearkin.distributed.pieces import bounds_of, fetch, joined
from nearkin.distributed.tasks import Task, computed, kept, merged, name_of, new_key, shared, task
from nearkin.messages import NearkinError
from nearkin.rows.protocols import Parts, Result, Value


@dataclass(frozen=True)
class Tasks(Parts[Value]):
    """`Parts` on Dask."""

    tasks: Sequence[Task]
    lengths: Sequence[int] | None = None  # the partitions' numbers of rows, if known

    def map(self, work: Callable[[Value], Result]) -> "Tasks[Result]":
        sent = shared(work)
        mapped = [task(in_partition, sent, own, number=at, name=name_of(work)) for at, own in enumerate(self.tasks)]
        return Tasks(mapped, self.lengths)

    def kept(self) -> Self:
        return replace(self, tasks=kept(self.tasks))

    def reduce(self, merge: Callable[[list[Value]], Value]) -> Value:
        return merged(merge, self.tasks).compute()

    def take(self, positions: Ints | None) -> Value:
        if positions is None:
            return joined(computed(self.tasks))
        assert self.lengths is not None
        return joined(fetch(self.tasks, bounds_of(self.lengths), positions))

    def joined(self, example: Any) -> Any:
        if isinstance(example, tuple):
            return tuple(
                replace(self, tasks=[own[at] for own in self.tasks]).joined(one) for at, one in enumerate(example)
            )
        name, rest = new_key("rows"), example.shape[1:]
        keys: dict[Any, Any] = {(name, at, *[0] * len(rest)): own.key for at, own in enumerate(self.tasks)}
        chunks = tuple(self.lengths or [math.nan] * len(self.tasks)), *((size,) for size in rest)
        return _Unfused(
            HighLevelGraph.from_collections(name, keys, dependencies=self.tasks), name, chunks, meta=example
        )


def in_partition(work: Callable[..., Result], *inputs: Any, number: int) -> Result:
    """Do some work, and name the partition in any error."""
    try:
        return work(*inputs)
    except NearkinError as error:
        raise NearkinError(f"In partition {number}: ", *error.args) from error


class _Unfused(da.Array):
    """An array whose tasks are not fused, as that would drop the annotations that say where they should run."""

    __dask_optimize__ = staticmethod(optimize)
