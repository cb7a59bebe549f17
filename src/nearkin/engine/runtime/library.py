"""Load the compiled kernels.

Each kernel's entry point takes the tuple of its arguments, checks them against its signature, and releases the GIL.
For that it is handed some of Python's stable C interface, so the library links to no particular Python.
"""

import ctypes
import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.engine.runtime.forms import CHECKED, is_fresh, library_path, this_platform, usable_forms

FUNCTIONS = (
    *("PyTuple_Size", "PyTuple_GetItem", "PyObject_IsInstance", "PyObject_IsTrue", "PyLong_AsLongLong"),
    *("PyFloat_AsDouble", "PyErr_Occurred", "PyErr_SetString", "PyEval_SaveThread", "PyEval_RestoreThread"),
)
VALUES = {
    "ndarray": id(np.ndarray),
    "TypeError": id(TypeError),
    "IndexError": id(IndexError),
    "header": object.__basicsize__,  # the bytes of an object before its own fields
}


def chosen_form() -> str:
    """Return the form that `NEARKIN_KERNELS` names, or else the fastest that has been built and that this CPU runs."""
    usable = usable_forms()
    if forced := os.environ.get("NEARKIN_KERNELS"):
        if forced not in (*usable, CHECKED):
            raise RuntimeError(f"NEARKIN_KERNELS is {forced!r}, but this processor runs only {', '.join(usable)}.")
        return forced
    return next((form for form in reversed(usable) if library_path(this_platform(), form).exists()), usable[0])


class Library:
    """The kernels of one form, as attributes. Nothing is loaded before the first call."""

    def __init__(self, form: str | None = None) -> None:
        self._form = form

    @cached_property
    def _loaded(self) -> ctypes.PyDLL:
        form = self._form or chosen_form()
        if not is_fresh(path := library_path(this_platform(), form)):
            state = "older than its source" if path.exists() else "missing"
            raise RuntimeError(f"The compiled engine {path.name} is {state}. Run `make kernels`, or reinstall nearkin.")
        return ctypes.PyDLL(str(path))

    @cached_property
    def _interface(self) -> Any:
        addresses = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value for name in FUNCTIONS]
        return (ctypes.c_void_p * (len(FUNCTIONS) + len(VALUES)))(*addresses, *VALUES.values())

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("_"):
            raise AttributeError(name)
        entry = getattr(self._loaded, f"nearkin_{name}")
        entry.restype, entry.argtypes = ctypes.c_int64, [ctypes.c_void_p, ctypes.py_object]
        setattr(self, name, kernel := partial(_call, entry, self._interface))
        return kernel


def _call(entry: Callable[..., int], interface: Any, *arguments: Any) -> int:
    return entry(interface, arguments)


if TYPE_CHECKING:  # so that calls are checked against the kernels' source
    from nearkin.engine.kernels import exports as kernels
else:
    kernels = Library()

__all__ = ["FUNCTIONS", "VALUES", "Library", "chosen_form", "kernels"]
