"""Load scikit-learn in a third of the time.

Its base classes import `scipy.stats` and pandas, which take longer to load than most commands take to run, and use
neither until they are called on to. A command owns its process, so it can put those two imports off.
"""

import importlib.util
import sys
from types import ModuleType
from typing import Any

_PUT_OFF = "scipy.stats", "pandas"


class _StandIn(ModuleType):
    """Gives way to the real module when anything is asked of it."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), name)


def load_estimator_base() -> None:
    """Import `sklearn.base`, leaving no stand-in behind for later imports to find."""
    wanted = [name for name in _PUT_OFF if name not in sys.modules and importlib.util.find_spec(name)]
    stand_ins = {name: _StandIn(name) for name in wanted}
    sys.modules.update(stand_ins)
    try:
        importlib.import_module("sklearn.base")
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()
