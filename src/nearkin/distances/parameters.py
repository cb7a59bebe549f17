"""The parameters of a distance, in the form that scikit-learn's `clone`, pipelines and searches expect.

A distance doesn't derive from `BaseEstimator`, as importing that takes longer than most jobs on a table.
"""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self

from nearkin.messages import NearkinError, suggestion


@cache
def _defaults(constructor: Callable[..., Any]) -> Mapping[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    named = (each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return {each.name: each.default for each in sorted(named, key=lambda each: each.name)}


class Parameters:
    """An object that keeps each argument of its constructor, unchanged, under the same name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""
        return {name: getattr(self, name) for name in _defaults(type(self).__init__)}

    def set_params(self, **params: Any) -> Self:
        """Set some parameters. They take effect at the next `fit`."""
        known = _defaults(type(self).__init__)
        for name in params.keys() - known.keys():
            raise NearkinError(f"Invalid parameter {name!r} for {type(self).__name__}. {suggestion(name, known)}")
        vars(self).update(params)
        return self

    def unfitted(self) -> Self:
        """Return a new object with copies of these parameters."""
        return type(self)(**copy.deepcopy(self.get_params()))

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        changed = (
            f"{name}={value!r}" for name, value in self.get_params().items() if repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"
