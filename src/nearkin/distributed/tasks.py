"""Make Dask tasks of plain functions, run them, and merge their results as a tree."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from dask.base import compute, persist
from dask.delayed import delayed

from nearkin.engine.runtime.threads import limited_to

Task: TypeAlias = Any  # a `dask.delayed` result

_FAN_IN = 8


def task(work: Callable[..., Any], /, *inputs: Any, name: str = "", **settings: Any) -> Task:
    """Return the task `work(*inputs, **settings)`. Inputs may be tasks or lists of them; settings are left alone."""
    name = name or name_of(work)
    # Given a list, Dask would rewrite its tasks' graphs, and let go of the results that they keep on the workers.
    lengths = [len(each) if isinstance(each, list) else None for each in inputs]
    flat = [one for each in inputs for one in (each if isinstance(each, list) else [each])]
    return delayed(partial(_on_one_thread, work, lengths, settings), name=name)(*flat, dask_key_name=new_key(name))


def _on_one_thread(work: Callable[..., Any], lengths: list[int | None], settings: dict[str, Any], *flat: Any) -> Any:
    rest = iter(flat)
    inputs = [next(rest) if length is None else list(islice(rest, length)) for length in lengths]
    with limited_to(1):  # Dask runs a task on each of its threads
        return work(*inputs, **settings)


def name_of(work: Callable[..., Any]) -> str:
    """Return what Dask's dashboard calls the tasks of a function."""
    return str(getattr(work, "func", work).__name__).strip("_<>")


def new_key(name: str) -> str:
    """Return a key that Dask's dashboard shows under a name."""
    return f"{name}-{uuid.uuid4().hex}"


def shared(value: Any) -> Task:
    """Return a task for a value that many others take, so that it is sent only once."""
    return delayed(partial(_itself, value))(dask_key_name=new_key("shared"))


def _itself(value: Any) -> Any:
    return value


def merged(merge: Callable[..., Any], parts: Sequence[Task], /, *inputs: Task) -> Task:
    """Merge a few neighbouring parts at a time, in their order, until one is left."""
    while len(parts) > 1:
        parts = [task(merge, list(parts[at : at + _FAN_IN]), *inputs) for at in range(0, len(parts), _FAN_IN)]
    return parts[0]


def computed(tasks: Sequence[Task]) -> list[Any]:
    """Run tasks, and return their results."""
    return list(compute(*tasks))


def kept(tasks: Sequence[Task]) -> list[Task]:
    """Start tasks, and keep their results where they are made for as long as these handles live."""
    return list(persist(*tasks))
