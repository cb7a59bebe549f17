"""Teach Numba a vector type, and functions that are written as LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
CPU_FEATURES: list[str] = cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class Vector(types.Type):
    """A Numba type that is one LLVM value."""

    def __init__(self, name: str, llvm: ir.Type) -> None:
        super().__init__(name)
        self.llvm = llvm

    def can_convert_from(self, _: Any, other: types.Type) -> Conversion | None:
        """Let a number stand for lanes."""
        return Conversion.safe if self in (LANES, SINGLES) and isinstance(other, types.Number) else None


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


# A mask is kept in parts of one register each. LLVM would pack a whole one into bytes, and unpack it at every use.
PART = 8 if "+avx512f" in CPU_FEATURES else 4
LANES = Vector("Lanes", ir.VectorType(ir.DoubleType(), WIDTH))
MASK = Vector("Mask", ir.ArrayType(ir.VectorType(ir.IntType(1), PART), WIDTH // PART))
SINGLES = Vector("Singles", ir.VectorType(ir.FloatType(), WIDTH))
SINGLES_MASK = Vector("SinglesMask", ir.VectorType(ir.IntType(1), WIDTH))
BYTE, SHORT, INT, WORD = map(ir.IntType, (8, 16, 32, 64))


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
            emitted = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.none else emitted

        type_callable(name or emit)(signature)
        lower_builtin(name or emit, *parameters)(lower)
        return emit

    return define


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def repeat(builder: ir.IRBuilder, value: ir.Value, count: int = WIDTH) -> ir.Value:
    """Emit a vector of copies of a value."""
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, INT(0))
    return builder.shuffle_vector(one, one, ir.VectorType(INT, count)(None))


def split(builder: ir.IRBuilder, vector: ir.Value, size: int = PART) -> list[ir.Value]:
    """Emit the consecutive parts of a vector."""
    picks = (ir.VectorType(INT, size)(list(range(at, at + size))) for at in range(0, vector.type.count, size))
    return [builder.shuffle_vector(vector, vector, pick) for pick in picks]


def join(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """Emit the vector that has these parts."""
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        picks = ir.VectorType(INT, count)(list(range(count)))
        parts = [builder.shuffle_vector(a, b, picks) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def pack_bits(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """Emit a word with a bit for each truth value of some vectors."""
    word, size = WORD(0), parts[0].type.count
    for at, part in enumerate(parts):
        packed = builder.zext(builder.bitcast(part, ir.IntType(size)), WORD)
        # The empty assembly keeps LLVM from merging the parts, which is slower.
        packed = builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [packed], side_effect=False)
        word = builder.or_(word, builder.shl(packed, WORD(at * size)))
    return word


def address(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """Emit the address of `array[row, start]`, for a C-ordered array."""
    length = builder.extract_value(array.shape, 1)
    return builder.gep(array.data, [builder.add(builder.mul(row, length), start)])


def read(builder: ir.IRBuilder, pointer: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit the load of a vector from any address."""
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), typ=vector, align=1)


def write(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    """Emit the store of a vector to any address."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)
