"""Turn a model into JSON and arrays, and back.

The JSON is a list of nodes, each `[tag, contents]`, with the model last. Within a node, None, truth values, finite
numbers and text stand for themselves, and `[n]` for the value of an earlier node. A tag is one of the value types
below, or a class in `classes.py`. Nothing else can be made, and no name in a file is ever imported or called.
"""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.plan import Plan, Term
from nearkin.messages import NearkinTypeError
from nearkin.rows import NeighborIndex
from nearkin.rows.local import LocalIndex
from nearkin.storage.classes import class_named, name_of
from nearkin.table import as_table, build_table
from nearkin.table.building import cells_of
from nearkin.table.columns import Members, is_interval
from nearkin.table.frames import is_dask
from nearkin.table.kinds import Group, Inferred

_AS_THEY_ARE = {type(None), bool, int, str}
_FUNCTIONS = {"log": np.log, "isnan": np.isnan}
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "members": Members}
_WORDS = {"inferred": Inferred, "group": Group}
_TAGS: dict[type, str] = {kind: tag for tag, kind in (_COLLECTIONS | _WORDS).items()}
_FRAMES = "pandas", "polars", "pyarrow"


class Encoder:
    """Gathers the nodes and the arrays. An object that is met twice is written once."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.arrays: list[NDArray[Any]] = []
        self._seen: dict[int, tuple[Any, int]] = {}  # holds the objects too, so that no id is used again

    def encode(self, value: Any) -> Any:
        """Return a plain value, or a reference to its node."""
        if type(value) in _AS_THEY_ARE or (type(value) is float and math.isfinite(value)):
            return value
        if id(value) not in self._seen:
            tag, contents = self._parts(value)
            self.nodes.append([tag, list(map(self.encode, contents))])
            self._seen[id(value)] = value, len(self.nodes) - 1
        return [self._seen[id(value)][1]]

    def _parts(self, value: Any) -> tuple[str, Sequence[Any]]:
        if tag := _TAGS.get(type(value)):
            return tag, [str(value)] if tag in _WORDS else sorted(value, key=repr) if "set" in tag else list(value)
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.kind == "O":
                return "objects", [value.shape, *value.ravel().tolist()]
            self.arrays.append(np.asarray(value, order="C"))
            return "array" if isinstance(value, np.ndarray) else "scalar", [len(self.arrays) - 1]
        if isinstance(value, Plan):
            terms = {name: value.terms[name] for name in Term._fields}
            return "plan", [terms, value.p, value.averaged, value.counts, value.mismatches, value.has_missing]
        if is_dask(value):
            return self._parts(value.compute())
        if NeighborIndex in type(value).__mro__ and not isinstance(value, LocalIndex):
            return self._parts(value.gathered())
        if name := name_of(type(value)):
            return name, _flat(_state_of(value))
        return _value_parts(value)


def _flat(mapping: Any) -> list[Any]:
    return [item for pair in mapping.items() for item in pair]


def _paired(*items: Any) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2], strict=True))


def _state_of(value: Any) -> Mapping[str, Any]:
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):  # without what it has cached
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return {"estimator": value.estimator} if type(value).__name__ == "FrozenEstimator" else value.__getstate__() or {}


def _value_parts(value: Any) -> tuple[str, Sequence[Any]]:
    """Take apart the values that cells, labels and parameters may have."""
    library = type(value).__module__.partition(".")[0]
    match value:
        case float():
            return "float", [str(value)]
        case Decimal():
            return "decimal", [str(value)]
        case bytes():
            return "bytes", [value.hex()]
        case range():
            return "range", [value.start, value.stop, value.step]
        case dt.datetime():
            return "datetime", [dt.datetime.isoformat(value), getattr(value.tzinfo, "key", None)]
        case dt.date() | dt.time():
            return "date" if isinstance(value, dt.date) else "time", [value.isoformat()]
        case dt.timedelta():
            return "timedelta", [value.days, value.seconds, value.microseconds]
        case np.ufunc() if value in _FUNCTIONS.values():
            return "function", [value.__name__]
        case np.random.RandomState():
            return "random state", [value.get_state(legacy=False)]
        case np.random.Generator() if isinstance(value.bit_generator, np.random.PCG64):
            return "generator", [value.bit_generator.state]
        case _ if is_interval(value):
            return "interval", [value.left, value.right, value.closed]
        case _ if library in _FRAMES and hasattr(value, "columns"):
            table = as_table(value)
            return "table", [library, {name: cells_of(table, at) for at, name in enumerate(table.names)}]
        case _ if isinstance(value, Mapping) or (library == "pandas" and hasattr(value, "to_dict")):
            return "dict", _flat(value)
        case _ if library in (*_FRAMES, "uuid") and not callable(value):  # such as a period, as a cell to show
            return ("list", list(value)) if np.iterable(value) else ("text", [str(value)])
    raise NearkinTypeError(
        f"The model holds {value!r:.80}, and a saved file can hold only nearkin's own classes and plain values. "
        "Use one of the built-in choices in its place, or pickle the model."
    )


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _plan(terms: Mapping[str, Any], p: float, averaged: bool, counts: Any, mismatches: int, has_missing: bool) -> Plan:
    rows = zip(*(column.tolist() for column in terms.values()), strict=True)
    listed = [Term(**dict(zip(terms, row, strict=True))) for row in rows]
    return Plan.of(listed, p, averaged, counts.tolist(), mismatches).with_missing(has_missing)


def _with_state(random: Any, state: Any) -> Any:
    if isinstance(random, np.random.RandomState):
        random.set_state(state)
    else:
        random.bit_generator.state = state
    return random


def _interval(left: Any, right: Any, closed: Any) -> Any:
    import pandas as pd

    ends = (
        pd.Timestamp(end)
        if isinstance(end, dt.datetime)
        else pd.Timedelta(end)
        if isinstance(end, dt.timedelta)
        else end
        for end in (left, right)
    )
    return pd.Interval(*ends, closed)


_MAKERS: dict[str, Callable[..., Any]] = {
    **_WORDS,
    "text": str,
    "float": float,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "range": range,
    "datetime": _datetime,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": dt.timedelta,
    "function": _FUNCTIONS.__getitem__,
    "random state": lambda state: _with_state(np.random.RandomState(), state),
    "generator": lambda state: _with_state(np.random.default_rng(), state),
    "interval": _interval,
    "table": lambda library, columns: build_table(columns, _FRAMES[_FRAMES.index(library)]),
    "dict": _paired,
    "objects": lambda shape, *items: np.fromiter(items, object).reshape(shape),
    "plan": _plan,
}


def decode(nodes: Sequence[Any], array: Callable[[int], NDArray[Any]]) -> Any:
    """Return the value of the last node, given a function that reads an array by its number."""
    values: list[Any] = []
    makers = _MAKERS | {"array": array, "scalar": lambda number: array(number)[()]}
    for tag, contents in nodes:
        items = [values[item[0]] if type(item) is list else item for item in contents]
        if tag in _COLLECTIONS:
            values.append(_COLLECTIONS[tag](items))
        else:
            values.append(makers[tag](*items) if tag in makers else _instance(class_named(tag), _paired(*items)))
    return values[-1]


def _instance(kind: Any, state: dict[str, Any]) -> Any:
    if issubclass(kind, tuple) or is_dataclass(kind) or kind.__name__ == "FrozenEstimator":
        return kind(**state)
    value = object.__new__(kind)
    getattr(value, "__setstate__", vars(value).update)(state)
    return value
