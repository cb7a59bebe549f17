"""How Numba compiles the engine: the options, named once."""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

from nearkin.engine.compilers import KernelCompiler, StepCompiler
from nearkin.engine.references import as_passed

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counts, which threads would fight over.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}

# Numba's cache notices edits to a kernel's own file only, not to the files that it calls into.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the compiler's time."""
    was_on = gc.isenabled()
    if was_on:
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, and once for all processes."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled.compile = _without_collection()(compiled.compile)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
        compiled._cache.load_overload = compiled._cache._load_overload  # without the imports that only compiling needs
    return cast(Function, compiled)


def step(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    compiled = njit(no_cpython_wrapper=True, forceinline=inline, pipeline_class=StepCompiler, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(tuple(map(as_passed, given)), named)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into each of its callers, so that its vectors stay in registers."""
    return step(function, inline=True)
