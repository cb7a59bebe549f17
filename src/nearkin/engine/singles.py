"""Sixteen float32 values as one Numba value. The functions of `lanes` that are named here take these as well."""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.engine.emit import (
    INT,
    LANES,
    SINGLES,
    SINGLES_MASK,
    WIDTH,
    WORD,
    address,
    call,
    pack_bits,
    primitive,
    read,
    repeat,
    write,
)
from nearkin.engine.lanes import bits, define_operators, greater, lesser, magnitude, sqrt, where

Singles: TypeAlias = Any

TAG_BITS = 11
_INTS = ir.VectorType(INT, WIDTH)

define_operators("add iadd", SINGLES, SINGLES, ir.IRBuilder.fadd)
define_operators("sub", SINGLES, SINGLES, ir.IRBuilder.fsub)
define_operators("mul", SINGLES, SINGLES, ir.IRBuilder.fmul)
define_operators("truediv", SINGLES, SINGLES, ir.IRBuilder.fdiv)
define_operators("le", SINGLES_MASK, SINGLES, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
for _function, _operands in {magnitude: 1, sqrt: 1, lesser: 2, greater: 2}.items():
    primitive(SINGLES, *[SINGLES] * _operands)(_function, _function)
primitive(SINGLES, SINGLES_MASK, SINGLES, SINGLES)(ir.IRBuilder.select, where)
primitive(types.int64, SINGLES_MASK)(lambda builder, mask: pack_bits(builder, [mask]), bits)


@primitive(SINGLES, SINGLES)
def spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`spread(x)`: the number x in every lane."""
    return value


@primitive(SINGLES, LANES)
def narrowed(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`narrowed(x)`: the float32 values that are nearest to some lanes."""
    return builder.fptrunc(value, SINGLES.llvm)


@primitive(LANES, SINGLES)
def widened(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`widened(x)`: the same values as lanes."""
    return builder.fpext(value, LANES.llvm)


@primitive(SINGLES, types.Array, types.intp)
def line(builder: ir.IRBuilder, array: Any, row: ir.Value) -> ir.Value:
    """`line(array, row)`: `array[row]`, of an array that is `WIDTH` wide."""
    return read(builder, _line_address(builder, array, row), SINGLES.llvm)


@primitive(SINGLES, types.Array, types.intp, types.intp)
def run_of(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """`run_of(array, row, start)`: `array[row, start : start + WIDTH]`."""
    return read(builder, address(builder, array, row, start), SINGLES.llvm)


@primitive(types.none, types.Array, types.intp, SINGLES)
def set_line(builder: ir.IRBuilder, array: Any, row: ir.Value, value: ir.Value) -> None:
    """`set_line(array, row, x)`: `array[row] = x`, of an array that is `WIDTH` wide."""
    write(builder, _line_address(builder, array, row), value)


def _line_address(builder: ir.IRBuilder, array: Any, row: ir.Value) -> ir.Value:
    return builder.gep(array.data, [builder.mul(row, WORD(WIDTH))])


@primitive(SINGLES, SINGLES, types.int64)
def tagged(builder: ir.IRBuilder, value: ir.Value, tag: ir.Value) -> ir.Value:
    """`tagged(x, tag)`: x with a number in place of its last `TAG_BITS`. Infinity then is a NaN that sorts after it."""
    kept = builder.and_(builder.bitcast(value, _INTS), repeat(builder, INT(-1 << TAG_BITS)))
    return builder.bitcast(builder.or_(kept, repeat(builder, builder.trunc(tag, INT))), SINGLES.llvm)


@primitive(types.int64, types.Array, types.intp, types.intp)
def tag_of(builder: ir.IRBuilder, array: Any, row: ir.Value, lane: ir.Value) -> ir.Value:
    """`tag_of(array, row, lane)`: the number with which `array[row, lane]` was `tagged`."""
    word = read(builder, builder.gep(_line_address(builder, array, row), [lane]), INT)
    return builder.and_(builder.zext(word, WORD), WORD((1 << TAG_BITS) - 1))


@primitive(types.UniTuple(SINGLES, 2), SINGLES, SINGLES)
def in_order(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`in_order(a, b)`: the lesser and the greater. Neither may be negative, so that they compare as whole numbers."""
    a, b = (builder.bitcast(value, _INTS) for value in values)
    ends = (call(builder, f"llvm.{end}.v{WIDTH}i32", _INTS, a, b) for end in ("smin", "smax"))
    return cgutils.pack_array(builder, [builder.bitcast(end, SINGLES.llvm) for end in ends])
