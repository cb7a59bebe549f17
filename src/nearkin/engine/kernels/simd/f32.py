"""Sixteen float32 values as one Numba value. The functions of `f64` that are named here take these as well."""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.kernels.simd.f64 import define_operators, movemask, sqrt, vabs, vmax, vmin, where
from nearkin.engine.kernels.simd.ir import (
    I32,
    I64,
    LANES,
    LANES32,
    MASK32,
    address,
    call,
    pack_bits,
    read,
    repeat,
    write,
)
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.tree32 import TAG_BITS

Lanes32: TypeAlias = Any
_I32S = ir.VectorType(I32, WIDTH)

define_operators("add iadd", LANES32, LANES32, ir.IRBuilder.fadd)
define_operators("sub", LANES32, LANES32, ir.IRBuilder.fsub)
define_operators("mul", LANES32, LANES32, ir.IRBuilder.fmul)
define_operators("truediv", LANES32, LANES32, ir.IRBuilder.fdiv)
define_operators("le", MASK32, LANES32, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
for _function, _operands in {vabs: 1, sqrt: 1, vmin: 2, vmax: 2}.items():
    primitive(LANES32, *[LANES32] * _operands)(_function, _function)
primitive(LANES32, MASK32, LANES32, LANES32)(ir.IRBuilder.select, where)
primitive(types.int64, MASK32)(lambda builder, mask: pack_bits(builder, [mask]), movemask)


@primitive(LANES32, LANES32)
def splat32(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`splat32(x)`: the number x in every lane."""
    return value


@primitive(LANES32, LANES)
def to_float32(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`to_float32(x)`: the float32 values that are nearest to some lanes."""
    return builder.fptrunc(value, LANES32.llvm)


@primitive(LANES, LANES32)
def to_float64(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`to_float64(x)`: the same values as lanes."""
    return builder.fpext(value, LANES.llvm)


@primitive(LANES32, types.Array, types.intp)
def load_row32(builder: ir.IRBuilder, array: Any, row: ir.Value) -> ir.Value:
    """`load_row32(array, row)`: `array[row]`, of an array that is `WIDTH` wide."""
    return read(builder, _line_address(builder, array, row), LANES32.llvm)


@primitive(LANES32, types.Array, types.intp, types.intp)
def load32(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """`load32(array, row, start)`: `array[row, start : start + WIDTH]`."""
    return read(builder, address(builder, array, row, start), LANES32.llvm)


@primitive(types.none, types.Array, types.intp, LANES32)
def store_row32(builder: ir.IRBuilder, array: Any, row: ir.Value, value: ir.Value) -> None:
    """`store_row32(array, row, x)`: `array[row] = x`, of an array that is `WIDTH` wide."""
    write(builder, _line_address(builder, array, row), value)


def _line_address(builder: ir.IRBuilder, array: Any, row: ir.Value) -> ir.Value:
    return builder.gep(array.data, [builder.mul(row, I64(WIDTH))])


@primitive(LANES32, LANES32, types.int64)
def tagged(builder: ir.IRBuilder, value: ir.Value, tag: ir.Value) -> ir.Value:
    """`tagged(x, tag)`: x with a number in place of its last `TAG_BITS`. Infinity then is a NaN that sorts after it."""
    kept = builder.and_(builder.bitcast(value, _I32S), repeat(builder, I32(-1 << TAG_BITS)))
    return builder.bitcast(builder.or_(kept, repeat(builder, builder.trunc(tag, I32))), LANES32.llvm)


@primitive(types.int64, types.Array, types.intp, types.intp)
def tag_of(builder: ir.IRBuilder, array: Any, row: ir.Value, lane: ir.Value) -> ir.Value:
    """`tag_of(array, row, lane)`: the number with which `array[row, lane]` was `tagged`."""
    word = read(builder, builder.gep(_line_address(builder, array, row), [lane]), I32)
    return builder.and_(builder.zext(word, I64), I64((1 << TAG_BITS) - 1))


@primitive(types.UniTuple(LANES32, 2), LANES32, LANES32)
def min_max(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`min_max(a, b)`: the lesser and the greater. Neither may be negative, so that they compare as whole numbers."""
    a, b = (builder.bitcast(value, _I32S) for value in values)
    ends = (call(builder, f"llvm.{end}.v{WIDTH}i32", _I32S, a, b) for end in ("smin", "smax"))
    return cgutils.pack_array(builder, [builder.bitcast(end, LANES32.llvm) for end in ends])
