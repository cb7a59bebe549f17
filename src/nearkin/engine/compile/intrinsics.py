"""Teach Numba vector types, and *primitives*: functions that are written as LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

__all__ = ["Vector", "cgutils", "check_access", "primitive", "repeat"]


class Vector(types.Type):
    """A Numba type that is one LLVM value. If it has a type of element, a number may stand for it."""

    def __init__(self, name: str, llvm: ir.Type, element: types.Type | None = None) -> None:
        super().__init__(name)
        self.llvm, self.element = llvm, element

    def can_convert_from(self, _: Any, other: types.Type) -> Conversion | None:
        """Tell Numba that a number can be broadcast."""
        return Conversion.safe if self.element and isinstance(other, types.Number) else None


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


@lower_cast(types.Number, Vector)
def _broadcast(context: Any, builder: ir.IRBuilder, kind: Any, vector: Vector, value: ir.Value) -> ir.Value:
    return repeat(builder, context.cast(builder, value, kind, vector.element), vector.llvm.count)


def repeat(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    """Emit a vector of copies of a value."""
    index = ir.IntType(32)
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, index(0))
    return builder.shuffle_vector(one, one, ir.VectorType(index, count)(None))


def primitive(result: Any, *parameters: Any) -> Callable[..., Any]:
    """Make a function that emits LLVM callable from kernels. `types.Array` stands for any array."""

    def define(emit: Callable[..., Any], name: Any = None) -> Any:
        def signature(_: Any) -> Any:
            def typer(a: Any = None, b: Any = None, c: Any = None, d: Any = None, e: Any = None) -> Any:
                given = [kind for kind in (a, b, c, d, e) if kind is not None]
                vectors = {kind for kind in given if isinstance(kind, Vector)}
                if (name and not vectors) or not vectors <= set(parameters):
                    return None  # the same name on other types
                pairs = zip(given, parameters, strict=True)
                return result(*(kind if wanted is types.Array else wanted for kind, wanted in pairs))

            return typer

        def lower(context: Any, builder: ir.IRBuilder, typed: Any, values: list[Any]) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(typed.args, values, strict=True)
            ]
            builder.accessible = context, [argument for argument in arguments if not isinstance(argument, ir.Value)]
            emitted = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.none else emitted

        type_callable(name or emit)(signature)
        lower_builtin(name or emit, *parameters)(lower)
        return emit

    return define


def check_access(builder: ir.IRBuilder, pointer: ir.Value, kind: ir.Type) -> None:
    """In a build with bounds checks, raise an IndexError unless a value lies within one of the primitive's arrays."""
    context, arrays = builder.accessible
    if not context.enable_boundscheck:
        return
    word, inside = ir.IntType(64), cgutils.false_bit
    first, size = builder.ptrtoint(pointer, word), word(context.get_abi_sizeof(kind))
    for array in arrays:
        offset, length = (
            builder.sub(first, builder.ptrtoint(array.data, word)),
            builder.mul(array.nitems, array.itemsize),
        )
        fits = builder.icmp_signed("<=", builder.add(offset, size), length)
        inside = builder.or_(inside, builder.and_(builder.icmp_signed(">=", offset, word(0)), fits))
    with builder.if_then(builder.not_(inside), likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ())
