"""The three kinds of compiled function: `kernel`, `step` and `inlined`."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from nearkin.engine.compile.byref import as_passed
from nearkin.engine.compile.targets import TARGET
from nearkin.engine.runtime.forms import CHECKED

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[str, Any] = {}

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "boundscheck": TARGET.form == CHECKED,
    "_nrt": False,  # kernels never allocate, so they need neither reference counts nor Numba's runtime
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class _IROnlyLibrary(JITCodeLibrary):
    """Holds a function's IR. Optimising and assembling are left to `codegen`, which knows the target."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _IROnlyCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        # There is no machine code to point to. Numba only needs some new built-in by which to find the function again.
        target = target.subtarget(get_executable=lambda *_: [].clear)
        super().__init__(typing, target, _IROnlyLibrary(target.codegen(), "step"), *others)


def step(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    compiled = njit(forceinline=inline, pipeline_class=_IROnlyCompiler, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(tuple(map(as_passed, given)), named)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into each of its callers, so that its vectors stay in registers."""
    return step(function, inline=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, as `runtime.library.kernels.<its name>`.

    Its annotations are its signature: `int`, `float`, `bool`, the arrays of `nearkin.arrays` that have a number of
    dimensions, and named tuples of those. It returns an integer or nothing.
    """
    if function.__name__ in KERNELS:
        raise NameError(f"There are two kernels called {function.__name__}.")
    KERNELS[function.__name__] = compiled = inlined(function)
    return compiled
