"""How Numba compiles the engine: the options, named once."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_cast, lower_getattr_generic, models, register_model

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counts, which threads would fight over.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Numba's cache notices edits to a kernel's own file only, not to the files that it calls into.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, and once for all processes."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def step(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    compiled = njit(no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(tuple(map(_as_passed, given)), named)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into each of its callers, so that its vectors stay in registers."""
    return step(function, inline=True)


def _as_passed(kind: types.Type) -> types.Type:
    """Pass constants as plain numbers, or each would compile a step anew, and named tuples by reference."""
    return _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else types.unliteral(kind)


class _Reference(types.Type):
    """The address of a named tuple. Passing a tuple of arrays by value would copy hundreds of words a call."""

    def __init__(self, target: types.BaseNamedTuple) -> None:
        super().__init__(f"&{target}")
        self.target = target

    def can_convert_from(self, _: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if other == self.target else None


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> types.Type:
        return _as_passed(reference.target[reference.target.fields.index(name)])


@lower_cast(types.BaseNamedTuple, _Reference)
def _refer(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@lower_getattr_generic(_Reference)
def _field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    position = reference.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, position)
    return field if isinstance(reference.target[position], types.BaseNamedTuple) else builder.load(field)
