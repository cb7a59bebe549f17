"""The vector types, and helpers that emit LLVM's IR for them."""

from typing import Any

from llvmlite import ir
from numba import types

from nearkin.engine.compile import intrinsics
from nearkin.engine.compile.intrinsics import Vector, cgutils, check_access
from nearkin.engine.compile.targets import TARGET
from nearkin.engine.runtime.layout import WIDTH

# A mask is kept in parts of one register each. LLVM would pack a whole one into bytes, and unpack it at every use.
PART = TARGET.instructions.register_doubles
LANES = Vector("Lanes", ir.VectorType(ir.DoubleType(), WIDTH), types.float64)
MASK = Vector("Mask", ir.ArrayType(ir.VectorType(ir.IntType(1), PART), WIDTH // PART))
LANES32 = Vector("Lanes32", ir.VectorType(ir.FloatType(), WIDTH), types.float32)
MASK32 = Vector("Mask32", ir.VectorType(ir.IntType(1), WIDTH))
I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def repeat(builder: ir.IRBuilder, value: ir.Value, count: int = WIDTH) -> ir.Value:
    """Emit a vector of copies of a value."""
    return intrinsics.repeat(builder, value, count)


def split(builder: ir.IRBuilder, vector: ir.Value, size: int = PART) -> list[ir.Value]:
    """Emit the consecutive parts of a vector."""
    picks = (ir.VectorType(I32, size)(list(range(at, at + size))) for at in range(0, vector.type.count, size))
    return [builder.shuffle_vector(vector, vector, pick) for pick in picks]


def join(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """Emit the vector that has these parts."""
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        picks = ir.VectorType(I32, count)(list(range(count)))
        parts = [builder.shuffle_vector(a, b, picks) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def pack_bits(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """Emit an integer with a bit for each truth value of some vectors."""
    word, size = I64(0), parts[0].type.count
    for at, part in enumerate(parts):
        packed = builder.zext(builder.bitcast(part, ir.IntType(size)), I64)
        # The empty assembly keeps LLVM from merging the parts, which is slower.
        packed = builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [packed], side_effect=False)
        word = builder.or_(word, builder.shl(packed, I64(at * size)))
    return word


def address(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """Emit the address of `array[row, start]`, for a C-ordered array."""
    length = builder.extract_value(array.shape, 1)
    return builder.gep(array.data, [builder.add(builder.mul(row, length), start)])


def read(builder: ir.IRBuilder, pointer: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit an unaligned load."""
    check_access(builder, pointer, vector)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), typ=vector, align=1)


def write(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    """Emit an unaligned store."""
    check_access(builder, pointer, value.type)
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)
