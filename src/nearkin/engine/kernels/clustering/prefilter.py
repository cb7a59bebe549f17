"""The two nearest centres by float32 dot products, with a bound on their rounding error."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from nearkin.arrays import Float32s2D, Float32s3D, Floats1D, Floats2D, Ints1D
from nearkin.engine.clustering.prefilter import GROUP, SMALLEST, Float32Filter
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.kernels.simd.f64 import load, movemask, sqrt, store, vmax, vmin
from nearkin.engine.kernels.simd.ir import LANES, address, call, read, repeat, write
from nearkin.engine.kernels.simd.scalar import lowest_bit
from nearkin.engine.runtime.layout import WIDTH

_FLOAT32S = ir.VectorType(ir.FloatType(), WIDTH)


@kernel
def fill_float32_tiles(rows: Floats2D, first: int, stop: int, prefilter: Float32Filter) -> None:
    """Scale and shift some rows into the filter's tiles."""
    for row in range(first, stop):
        tile, lane, length = prefilter.tiles[row // WIDTH], row % WIDTH, 0.0
        for feature in range(rows.shape[1]):
            value = (rows[row, feature] - prefilter.origin[feature]) * prefilter.factors[feature]
            tile[feature, lane] = value
            length += value * value
        prefilter.lengths[row // WIDTH, lane] = length


@primitive(types.none, types.Array, types.Array, types.Array)
def _least_two(builder: ir.IRBuilder, tile: Any, centres32: Any, out: Any) -> None:
    """`_least_two(tile, c, out)`: the argmin, least and second least of `c[:, :-1] @ tile + c[:, -1:]`."""
    features, centres = (builder.extract_value(array.shape, 0) for array in (tile, centres32))
    index = features.type

    def factor(centre: ir.Value, feature: ir.Value) -> ir.Value:
        return repeat(builder, builder.load(address(builder, centres32, centre, feature)))

    label, best, second = kept = [
        cgutils.alloca_once_value(builder, _FLOAT32S([start] * WIDTH)) for start in (0.0, math.inf, math.inf)
    ]
    with cgutils.for_range_slice(builder, index(0), centres, index(GROUP)) as (first, _):
        group = [builder.add(first, index(member)) for member in range(GROUP)]
        sums = [cgutils.alloca_once_value(builder, factor(centre, features)) for centre in group]
        with cgutils.for_range(builder, features) as loop:
            values = read(builder, address(builder, tile, loop.index, index(0)), _FLOAT32S)
            for centre, total in zip(group, sums, strict=True):
                terms = values, factor(centre, loop.index), builder.load(total)
                builder.store(call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOAT32S, *terms), total)
        for centre, total in zip(group, sums, strict=True):
            found, least = builder.load(total), builder.load(best)
            nearer, number = builder.fcmp_ordered("<", found, least), builder.sitofp(centre, _FLOAT32S.element)
            builder.store(builder.select(nearer, repeat(builder, number), builder.load(label)), label)
            builder.store(vmin(builder, vmax(builder, found, least), builder.load(second)), second)
            builder.store(vmin(builder, found, least), best)
    for row, result in enumerate(kept):
        write(builder, address(builder, out, index(row), index(0)), builder.fpext(builder.load(result), LANES.llvm))


@kernel
def assign_float32(
    tiles: Float32s3D,
    lengths: Floats2D,
    centres32: Float32s2D,
    labels: Ints1D,
    expiries: Floats1D,
    drifts: Floats1D,
    due: Ints1D,
    room: Floats2D,
) -> int:
    """Renew the expired labels that float32 settles. List the other rows as `due`, and return how many."""
    # With u = 2^-24, a square d² is off by less than (features + 3) u (|x| + |c|)², and |c| is at most |x| + d.
    error, doubts = 10 * (tiles.shape[1] + 3) * 2.0**-24, 0
    for tile in range((len(labels) + WIDTH - 1) // WIDTH):
        own_labels, own_expiries = labels[tile * WIDTH : (tile + 1) * WIDTH], expiries[tile * WIDTH :]
        fresh = True
        for lane in range(len(own_labels)):
            fresh &= own_expiries[lane] > drifts[np.uint64(own_labels[lane])]
        if fresh:
            continue
        _least_two(tiles[tile], centres32, room)
        length = load(lengths, tile, 0)
        slack = length * error + SMALLEST
        at_most = sqrt((load(room, 1, 0) + length) * (1 + error) + slack)
        lead = sqrt((load(room, 2, 0) + length) * (1 - error) - slack) - at_most
        store(room, 1, 0, lead)
        for lane in range(len(own_labels)):
            own_labels[lane] = nearest = int(room[0, lane])
            own_expiries[lane] = drifts[np.uint64(nearest)] + room[1, lane]
        in_doubt = ~movemask(lead > 0.0) & ((1 << len(own_labels)) - 1)
        while in_doubt:
            due[doubts] = tile * WIDTH + lowest_bit(in_doubt)
            doubts, in_doubt = doubts + 1, in_doubt & (in_doubt - 1)
    return doubts
