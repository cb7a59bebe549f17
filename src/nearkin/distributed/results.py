"""Turn the results of tasks into lazy Dask arrays and frames."""

import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import optimize
from dask.highlevelgraph import HighLevelGraph

from nearkin.distributed.tasks import Task, new_key
from nearkin.estimator import output_container
from nearkin.messages import NearkinTypeError


def check_lazy_output(transformer: Any) -> None:
    """Refuse a `set_output` under which scikit-learn would make a frame in memory of the result."""
    if (container := output_container(transformer)) != "default":
        raise NearkinTypeError(
            f"The output is set to {container!r}, which would gather the whole Dask table. "
            "Use set_output(transform='default') for this step."
        )


def as_arrays(parts: Sequence[Task], lengths: Sequence[int] | None, example: Any) -> Any:
    """Join results that are like the example, an array or a tuple of them, into as many Dask arrays."""
    if isinstance(example, tuple):
        return tuple(as_arrays([part[at] for part in parts], lengths, one) for at, one in enumerate(example))
    rest = example.shape[1:]
    name, graph = _renamed(parts, *[0] * len(rest))
    chunks = tuple(lengths or [math.nan] * len(parts)), *((size,) for size in rest)
    return _Unfused(graph, name, chunks, meta=np.empty_like(example))


def as_frame(parts: Sequence[Task], example: Any, divisions: Sequence[Any]) -> dd.DataFrame:
    """Join results that are like the example, a pandas frame without rows, into a Dask frame."""
    name, graph = _renamed(parts)
    return dd.from_graph(dict(graph), example, divisions, [(name, at) for at in range(len(parts))], "rows")


def _renamed(parts: Sequence[Task], *rest: int) -> tuple[str, HighLevelGraph]:
    """Give results the keys of one collection's chunks."""
    name = new_key("rows")
    chunks: dict[Any, Any] = {(name, at, *rest): part.key for at, part in enumerate(parts)}
    return name, HighLevelGraph.from_collections(name, chunks, dependencies=parts)


class _Unfused(da.Array):
    """An array whose tasks are not fused, as that would drop the notes on where they should run."""

    __dask_optimize__ = staticmethod(optimize)
