"""Single instructions that Numba doesn't offer: prefetching, and counting bits."""

from typing import Any

from llvmlite import ir
from numba import types

from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.kernels.simd.ir import I32, I64, address, call


@primitive(types.none, types.Array, types.intp)
def prefetch(builder: ir.IRBuilder, array: Any, row: ir.Value) -> None:
    """`prefetch(array, row)`: start bringing a row into the cache."""

    def fetch(pointer: ir.Value) -> None:
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    if array.shape.type.count == 1:
        return fetch(builder.gep(array.data, [row]))
    length = builder.extract_value(array.shape, 1)
    with cgutils.for_range_slice(builder, I64(0), builder.add(length, I64(7)), I64(8)) as (start, _):
        fetch(address(builder, array, row, start))


@primitive(types.int64, types.int64)
def lowest_bit(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """`lowest_bit(word)`: the position of the lowest set bit."""
    return builder.and_(builder.cttz(word, cgutils.true_bit), I64(63))


@primitive(types.int64, types.int64)
def popcount(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """`popcount(word)`: the number of set bits."""
    return builder.ctpop(word)


@primitive(types.int64, types.int64)
def nonneg(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """`nonneg(n)`: n, which must not be negative. As an index, it then needs no wraparound check."""
    return builder.and_(number, I64(2**62 - 1))


@primitive(types.int64, types.float64)
def bits_of(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`bits_of(x)`: a float's bits, as a whole number."""
    return builder.bitcast(value, I64)


@primitive(types.float64, types.int64)
def from_bits(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """`from_bits(word)`: the float that has these bits."""
    return builder.bitcast(word, ir.DoubleType())
