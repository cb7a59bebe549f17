"""Hand a call to `nearkin.distributed` when its rows are on Dask, without ever being the one to import Dask."""

import importlib
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Remote:
    """Marks fitted state that stands for rows on Dask's workers."""


def is_dask(data: Any) -> bool:
    """Tell whether this is a Dask frame, series or array."""
    return "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def in_dask_task() -> bool:
    """Tell whether this thread is one of a Dask worker's, each of which has one core to itself."""
    return hasattr(getattr(sys.modules.get("distributed.worker"), "thread_state", None), "execution_state")


def is_remote(estimator: Any) -> bool:
    """Tell whether an estimator's fitted rows are on Dask's workers."""
    return isinstance(getattr(estimator, "_index", None), Remote)


def on_dask(schedule: str) -> Callable[[Method], Method]:
    """Have a function of `nearkin.distributed` stand in for a method if X, or else the fitted table, is on Dask."""

    def decorate(method: Method) -> Method:
        uses_fitted_rows = method.__name__ != "fit"

        @wraps(method)
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            if is_dask(args[0] if args else kwargs.get("X")) or (uses_fitted_rows and is_remote(self)):
                return getattr(importlib.import_module("nearkin.distributed"), schedule)(self, *args, **kwargs)
            return method(self, *args, **kwargs)

        return cast(Method, call)

    return decorate
