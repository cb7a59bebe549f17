"""Prepare the process for a command: limit its threads, and load scikit-learn with two of its imports put off.

`sklearn.base` imports `scipy.stats` and pandas, which take longer than all else that a small job does. It uses
neither until it is called on to. A command owns its process, so it can put them off; the library never does.
"""

import importlib
import os
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_THREAD_LIMITS = "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"
_PUT_OFF = "scipy.stats", "pandas"


def limit_threads(jobs: int | None) -> None:
    """Size the libraries' thread pools, unless they have been loaded and have done so themselves."""
    if jobs and not {"polars", "numba"} & sys.modules.keys():
        os.environ |= dict.fromkeys(_THREAD_LIMITS, str(jobs))


class _StandIn(ModuleType):
    """Gives way to the real module when anything is asked of it, so at worst nothing is gained."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        if (self.__name__, name) == ("pandas", "__version__"):  # which scikit-learn 1.6 looks at as it loads
            from importlib.metadata import version

            return version("pandas")
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), name)


def load_estimator_base() -> None:
    """Import `sklearn.base`, and leave no stand-in behind for later imports to find."""
    stand_ins = {name: _StandIn(name) for name in _PUT_OFF if name not in sys.modules and find_spec(name)}
    sys.modules.update(stand_ins)
    try:
        importlib.import_module("sklearn.base")
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()
