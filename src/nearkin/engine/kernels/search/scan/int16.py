"""Quantise rows to int16, and bound their distances by integer dot products (`pmaddwd` on x86)."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from nearkin.arrays import Floats, Floats1D, Floats2D, Int16s1D, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.kernels.simd.f64 import load, splat, store_run
from nearkin.engine.kernels.simd.ir import I16, I32, I64, address, pack_bits, read, repeat
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.int16 import Int16Rows


@inlined
def _scaled(int16: Int16Rows, feature: int, value: float) -> float:
    low, high = int16.lows[feature], int16.highs[feature]  # there may be no float in the middle of these
    return float((min(max(value, low), high) - low - (high - low) / 2) * int16.scales[feature])


@inlined
def _place(int16: Int16Rows, row: Floats, coordinates: Floats) -> None:
    """Write a row's coordinates, before they are rounded."""
    for feature in range(0 if int16.basis.size else len(row)):
        coordinates[feature] = _scaled(int16, feature, row[feature])
    for start in range(0, int16.basis.shape[1], WIDTH):
        total = splat(0.0)
        for feature in range(len(row)):
            total += load(int16.basis, feature, start) * _scaled(int16, feature, row[feature])
        store_run(coordinates, start, total)


@kernel
def fill_int16_rows(int16: Int16Rows, rows: Floats2D, order: Ints1D, first: int, stop: int, scratch: Floats1D) -> None:
    """Quantise the rows `order[first:stop]`."""
    for row in range(first, stop):
        vector, lane, square = row // WIDTH, row % WIDTH, 0
        _place(int16, rows[order[row]], scratch)
        for at in range(int16.width):
            int16.points[vector, (at // 2 * WIDTH + lane) * 2 + at % 2] = coordinate = math.floor(scratch[at] + 0.5)
            square += coordinate * coordinate
        int16.halves[vector, lane] = square // 2


@step
def quantize_query(int16: Int16Rows, query: Floats, point: Int16s1D, scratch: Floats) -> float:
    """Write a query's point, and return its squared length, or NaN if it has a missing value."""
    for feature in range(len(query)):
        if math.isnan(query[feature]):
            return math.nan
    _place(int16, query, scratch)
    square = 0.0
    for at in range(int16.width):
        point[at] = coordinate = math.floor(scratch[at] + 0.5)
        square += coordinate * coordinate
    return square


@inlined
def least_product(int16: Int16Rows, square: float, sum_bound: float) -> int:
    """Return the least that `near_points` may find for a row whose terms add up to at most `sum_bound`."""
    radius = math.sqrt(sum_bound) * int16.unit + math.sqrt(int16.width) + 1  # rounding moves a diff by up to 1
    least = (square - radius * radius) / 2
    return math.floor(least) if least > -(2**31) else -(2**31)


_FOUR = types.UniTuple(types.int64, 4)


@primitive(_FOUR, types.Array, types.Array, types.Array, _FOUR, _FOUR)
def near_points(builder: ir.IRBuilder, points: Any, halves: Any, queries: Any, lanes: Any, least: Any) -> ir.Value:
    """`near_points(points, halves, queries, lanes, least)`: test a block of rows for the four `queries[lanes]`.

    Each result has a bit for each row whose product with the query, less its own half square, is at least `least`.
    """
    sums, shorts, zero = ir.VectorType(I32, WIDTH), ir.VectorType(I16, 2 * WIDTH), I64(0)
    starts = [address(builder, queries, lane, zero) for lane in cgutils.unpack_tuple(builder, lanes)]
    words = [cgutils.alloca_once_value(builder, zero) for _ in starts]
    with cgutils.for_range(builder, builder.extract_value(points.shape, 0)) as vector:
        own = builder.sub(sums(None), read(builder, address(builder, halves, vector.index, zero), sums))
        totals = [cgutils.alloca_once_value(builder, own) for _ in starts]
        with cgutils.for_range_slice(builder, zero, builder.extract_value(queries.shape, 1), I64(2)) as (feature, _):
            pairs = read(builder, address(builder, points, vector.index, builder.mul(feature, I64(WIDTH))), shorts)
            for total, start in zip(totals, starts, strict=True):
                pair = builder.bitcast(repeat(builder, read(builder, builder.gep(start, [feature]), I32)), shorts)
                builder.store(builder.add(builder.load(total), _dot_pairs(builder, pairs, pair)), total)
        for word, total, needed in zip(words, totals, cgutils.unpack_tuple(builder, least), strict=True):
            near = builder.icmp_signed(">=", builder.load(total), repeat(builder, builder.trunc(needed, I32)))
            moved = builder.shl(pack_bits(builder, [near]), builder.mul(vector.index, I64(WIDTH)))
            builder.store(builder.or_(builder.load(word), moved), word)
    return cgutils.pack_array(builder, [builder.load(word) for word in words])


def _dot_pairs(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit `a[::2] * b[::2] + a[1::2] * b[1::2]`, which LLVM knows as one instruction."""
    wide = ir.VectorType(I32, a.type.count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    picks = (ir.VectorType(I32, WIDTH)(list(range(first, 2 * WIDTH, 2))) for first in range(2))
    return builder.add(*(builder.shuffle_vector(products, products, pick) for pick in picks))
