"""Make Dask tasks of plain functions, merge their results as a tree, and turn them into arrays."""

import copy
import math
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed, optimize
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from distributed import Client, get_client
from numpy.typing import NDArray

from nearkin.engine.memory import free_bytes
from nearkin.engine.threads import limited_to

Task: TypeAlias = Any  # a `dask.delayed` result

_FAN_IN = 8


def task(work: Callable[..., Any], *inputs: Any, **settings: Any) -> Task:
    """Return the task `work(*inputs, **settings)`. Inputs may be tasks or lists of them; settings are left alone."""
    name = work.__name__.strip("_")
    # Given a list, Dask would rewrite its tasks' graphs, and let go of the results that they keep on the workers.
    lengths = [len(each) if isinstance(each, list) else None for each in inputs]
    flat = [one for each in inputs for one in (each if isinstance(each, list) else [each])]
    return delayed(partial(_on_one_thread, work, lengths, settings), name=name)(*flat, dask_key_name=_key(name))


def _on_one_thread(work: Callable[..., Any], lengths: list[int | None], settings: dict[str, Any], *flat: Any) -> Any:
    rest = iter(flat)
    inputs = [next(rest) if length is None else list(islice(rest, length)) for length in lengths]
    with limited_to(1):  # Dask runs a task on each of its threads
        return work(*inputs, **settings)


def _key(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"


def shared(value: Any) -> Task:
    """Return a task for a value that many others take, so that it is sent only once."""
    return delayed(partial(_itself, value))(dask_key_name=_key("shared"))


def _itself(value: Any) -> Any:
    return value


def snapshot(estimator: Any, *without: str) -> Any:
    """Copy an estimator for tasks: on one thread, without some attributes, and safe from later fits."""
    twin = copy.copy(estimator)
    twin.n_jobs = 1
    for name in without:
        vars(twin).pop(name, None)
    return twin


def merged(merge: Callable[..., Any], parts: Sequence[Task], **settings: Any) -> Task:
    """Merge a few neighbouring parts at a time, in their order, until one is left."""
    while len(parts) > 1:
        parts = [task(merge, list(parts[at : at + _FAN_IN]), **settings) for at in range(0, len(parts), _FAN_IN)]
    return parts[0]


def computed(tasks: Sequence[Task]) -> list[Any]:
    """Run tasks, and return their results."""
    return list(compute(*tasks))


def kept(tasks: Sequence[Task]) -> list[Task]:
    """Start tasks, and keep their results where they are made for as long as these handles live."""
    return list(persist(*tasks))


def client() -> Client | None:
    """Return the cluster's client, or None if Dask runs on this process's threads."""
    try:
        return get_client()
    except ValueError:
        return None


def workers() -> dict[str, dict[str, Any]]:
    """Return what the scheduler knows of each worker, by address."""
    connected: Any = client()
    return connected.sync(connected.scheduler.identity)["workers"] if connected else {}


def thread_total() -> int:
    """Return how many tasks can run at once."""
    return sum(worker["nthreads"] for worker in workers().values()) or CPU_COUNT


def thread_memory() -> float:
    """Return the least memory that a thread of any worker has."""
    limits = (worker["memory_limit"] / worker["nthreads"] for worker in workers().values() if worker["memory_limit"])
    return min(limits, default=free_bytes() / CPU_COUNT)


def as_arrays(parts: Sequence[Task], lengths: Sequence[int] | None, example: Any) -> Any:
    """Join results that are like the example, an array or a tuple of them, into as many Dask arrays."""
    if isinstance(example, tuple):
        return tuple(as_arrays([part[at] for part in parts], lengths, one) for at, one in enumerate(example))
    return _as_array(parts, lengths or [math.nan] * len(parts), example)


def _as_array(parts: Sequence[Task], lengths: Sequence[float], example: NDArray[Any]) -> da.Array:
    rest = example.shape[1:]
    name, graph = _renamed(parts, *[0] * len(rest))
    return _Unfused(graph, name, (tuple(lengths), *((size,) for size in rest)), meta=np.empty_like(example))


def as_frame(parts: Sequence[Task], example: Any, divisions: Sequence[Any]) -> dd.DataFrame:
    """Join results that are like the example, a pandas frame without rows, into a Dask frame."""
    name, graph = _renamed(parts)
    return dd.from_graph(dict(graph), example, divisions, [(name, at) for at in range(len(parts))], "rows")


def _renamed(parts: Sequence[Task], *rest: int) -> tuple[str, HighLevelGraph]:
    """Give results the keys of one collection's chunks."""
    name = _key("rows")
    chunks: dict[Any, Any] = {(name, at, *rest): part.key for at, part in enumerate(parts)}
    return name, HighLevelGraph.from_collections(name, chunks, dependencies=parts)


class _Unfused(da.Array):
    """An array whose tasks are not fused, as that would drop the notes on where they should run."""

    __dask_optimize__ = staticmethod(optimize)
