"""Prepare the process for a command: limit its threads, and load scikit-learn without the two imports that it can skip.

`sklearn.base` imports `scipy.stats` and pandas, which take longer than all else that a small job does. It only asks
for the version of pandas, and doesn't touch `scipy.stats`. Both can be imported as usual afterwards.
"""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

_THREAD_LIMITS = "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"


def limit_threads(jobs: int | None) -> None:
    """Size the libraries' thread pools, unless they have been loaded and have done so themselves."""
    if jobs and not {"polars", "numba"} & sys.modules.keys():
        os.environ |= dict.fromkeys(_THREAD_LIMITS, str(jobs))


class _StandIn(ModuleType):
    """Gives way to the real module if anything is asked of it, as another version of scikit-learn may do."""

    def __getattr__(self, name: str) -> Any:
        _withdraw(self.__name__, self)
        return getattr(importlib.import_module(self.__name__), name)


def load_estimator_base() -> None:
    """Import `sklearn.base`, and leave nothing behind for later imports to find."""
    stand_ins: dict[str, Any] = {"scipy.stats": _StandIn("scipy.stats"), "pandas": None}  # None means "not installed"
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)
    try:
        importlib.import_module("sklearn.base")
    finally:
        for name, stand_in in stand_ins.items():
            _withdraw(name, stand_in)


def _withdraw(name: str, stand_in: ModuleType | None) -> None:
    if name in sys.modules and sys.modules[name] is stand_in:
        del sys.modules[name]
