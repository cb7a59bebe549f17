"""Sixteen float64 values as one Numba value.

Arithmetic and comparisons work lane by lane, and a number stands for sixteen copies of itself. LLVM turns them
into whatever vectors the CPU has. Nothing is fused or reordered, so every CPU gives the same bits.
Whole numbers that are loaded from an array travel as their bits, for `lex_greater` and `where` to work on.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from nearkin.engine.compile.intrinsics import Vector, cgutils, primitive
from nearkin.engine.kernels.simd.ir import (
    I32,
    I64,
    LANES,
    MASK,
    PART,
    address,
    call,
    join,
    pack_bits,
    read,
    repeat,
    split,
    write,
)
from nearkin.engine.runtime.layout import WIDTH

_QUARTER = WIDTH // 4

Lanes: TypeAlias = Any


def define_operators(names: str, result: Vector, operand: Vector, emit: Callable[..., Any]) -> None:
    """Give a vector type the operators that have these names in the module `operator`."""
    for name in names.split():
        primitive(result, operand, operand)(emit, getattr(operator, name))


def register_parts(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    """Emit the parts of a vector or a mask that each fill one register."""
    return cgutils.unpack_tuple(builder, value) if value.type == MASK.llvm else split(builder, value)


def by_parts(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that emits an operation register by register."""

    def whole(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
        parts = [
            emit(builder, *each) for each in zip(*(register_parts(builder, value) for value in operands), strict=True)
        ]
        return cgutils.pack_array(builder, parts) if parts[0].type == MASK.llvm.element else join(builder, parts)

    return whole


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        # The fence keeps LLVM from comparing all parts as one, and then taking the result apart bit by bit.
        return builder.fcmp_ordered(symbol, call(builder, f"llvm.arithmetic.fence.v{PART}f64", a.type, a), b)

    return by_parts(compare)


define_operators("add iadd", LANES, LANES, ir.IRBuilder.fadd)
define_operators("sub isub", LANES, LANES, ir.IRBuilder.fsub)
define_operators("mul imul", LANES, LANES, ir.IRBuilder.fmul)
define_operators("truediv", LANES, LANES, ir.IRBuilder.fdiv)
define_operators("and_", MASK, MASK, by_parts(ir.IRBuilder.and_))
define_operators("or_", MASK, MASK, by_parts(ir.IRBuilder.or_))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    define_operators(_name, MASK, LANES, _comparison(_symbol))


@primitive(LANES, LANES)
def splat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`splat(x)`: the number x in every lane."""
    return value


@primitive(LANES, types.Array, types.intp, types.intp)
def load(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """`load(array, row, start)`: `array[row, start : start + WIDTH]`, or copies of `array[row]` if it is 1-D."""
    if array.shape.type.count == 1:
        return builder.bitcast(repeat(builder, builder.load(builder.gep(array.data, [row]))), LANES.llvm)
    return read(builder, address(builder, array, row, start), LANES.llvm)


@primitive(LANES, types.Array, types.intp)
def load_run(builder: ir.IRBuilder, array: Any, start: ir.Value) -> ir.Value:
    """`load_run(array, start)`: `array[start : start + WIDTH]`."""
    return read(builder, builder.gep(array.data, [start]), LANES.llvm)


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def store(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value, value: ir.Value) -> None:
    """`store(array, row, start, x)`: `array[row, start : start + WIDTH] = x`."""
    write(builder, address(builder, array, row, start), value)


@primitive(types.none, types.Array, types.intp, LANES)
def store_run(builder: ir.IRBuilder, array: Any, start: ir.Value, value: ir.Value) -> None:
    """`store_run(array, start, x)`: `array[start : start + WIDTH] = x`."""
    write(builder, builder.gep(array.data, [start]), value)


def _build(builder: ir.IRBuilder, pointer_of: Callable[[ir.Value], ir.Value]) -> ir.Value:
    vector = LANES.llvm(None)
    for lane in map(I64, range(WIDTH)):
        vector = builder.insert_element(vector, read(builder, pointer_of(lane), LANES.llvm.element), lane)
    return vector


@primitive(LANES, types.Array, types.Array, types.intp)
def gather(builder: ir.IRBuilder, array: Any, rows: Any, column: ir.Value) -> ir.Value:
    """`gather(array, rows, column)`: `array[rows[:WIDTH], column]`."""
    return _build(builder, lambda lane: address(builder, array, builder.load(builder.gep(rows.data, [lane])), column))


@primitive(types.none, types.Array, types.Array, types.Array, types.intp)
def transpose(builder: ir.IRBuilder, array: Any, rows: Any, out: Any, start: ir.Value) -> None:
    """`transpose(array, rows, out, start)`: `out[:, start : start + WIDTH] = array[rows[:WIDTH]].T`."""
    picks = [builder.load(builder.gep(rows.data, [I64(lane)])) for lane in range(WIDTH)]
    starts = [address(builder, array, row, I64(0)) for row in picks]
    width, two = builder.extract_value(array.shape, 1), ir.VectorType(ir.DoubleType(), 2)
    with cgutils.for_range_slice(builder, I64(1), width, I64(2)) as (odd, _):
        even = builder.sub(odd, I64(1))
        for lane in range(0, WIDTH, _QUARTER):  # two columns of four rows take four loads and two shuffles
            a, b, c, d = (read(builder, builder.gep(row, [even]), two) for row in starts[lane : lane + _QUARTER])
            pairs = join(builder, [a, c]), join(builder, [b, d])
            for column, picks in (even, [0, 4, 2, 6]), (odd, [1, 5, 3, 7]):
                values = builder.shuffle_vector(*pairs, ir.VectorType(I32, _QUARTER)(picks))
                write(builder, builder.gep(address(builder, out, column, start), [I64(lane)]), values)
    with builder.if_then(builder.trunc(width, ir.IntType(1))):
        last = builder.sub(width, I64(1))
        values = _build(builder, lambda lane: builder.gep(starts[lane.constant], [last]))
        write(builder, address(builder, out, last, start), values)


@primitive(LANES, types.Array, LANES)
def take(builder: ir.IRBuilder, array: Any, positions: ir.Value) -> ir.Value:
    """`take(array, x)`: `array[int(x)]`."""
    whole = builder.fptosi(positions, ir.VectorType(I32, WIDTH))
    return _build(builder, lambda lane: builder.gep(array.data, [builder.extract_element(whole, lane)]))


@primitive(LANES, MASK, LANES, LANES)
def where(builder: ir.IRBuilder, mask: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """`where(mask, a, b)`, as in NumPy."""
    return by_parts(ir.IRBuilder.select)(builder, mask, a, b)


@primitive(LANES, LANES, LANES)
def vmin(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`vmin(a, b)`: the minimum, or b if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@primitive(LANES, LANES, LANES)
def vmax(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`vmax(a, b)`: the maximum, or b if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(LANES, LANES)
def vabs(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`vabs(x)`: the absolute value."""
    return call(builder, f"llvm.fabs.v{WIDTH}{value.type.element.intrinsic_name}", value.type, value)


@primitive(LANES, LANES)
def sqrt(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`sqrt(x)`: the square root."""
    return call(builder, f"llvm.sqrt.v{WIDTH}{value.type.element.intrinsic_name}", value.type, value)


@primitive(types.float64, LANES)
def reduce_add(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`reduce_add(x)`: the sum of the lanes, added pairwise."""
    while value.type.count > 1:
        value = builder.fadd(*split(builder, value, value.type.count // 2))
    return builder.extract_element(value, I32(0))


@primitive(types.float64, LANES)
def reduce_min(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`reduce_min(x)`: the least of the lanes, of which none may be NaN."""
    while value.type.count > 1:
        value = vmin(builder, *split(builder, value, value.type.count // 2))
    return builder.extract_element(value, I32(0))


@primitive(types.int64, MASK)
def movemask(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """`movemask(mask)`: an integer with one bit for each true lane."""
    return pack_bits(builder, register_parts(builder, mask))
