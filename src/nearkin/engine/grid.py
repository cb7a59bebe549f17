"""Rule out rows of a wide table under Euclid's norm, by their distance on a grid of 16-bit whole numbers.

Among many cells all distances are much alike, and the sieve's few bins would let most rows pass. The grid is thousands
of times finer, and its distances come from dot products, which cost one multiplication for each cell.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from nearkin.engine.bins import BLOCK, sample_of
from nearkin.engine.emit import INT, SHORT, WIDTH, WORD, address, pack_bits, primitive, read, repeat
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.threads import run_blocks, slices

Shorts = NDArray[np.int16]

# These come from experiments.
_WIDE = 32  # cells
_MOST_CAPPED = 0.05  # of the cells: the grid has only a poor bound for a mismatch among three labels or more
_FAR = 16  # values this many times farther out than a usual row are drawn in, so that they don't coarsen the grid

_RADIUS = 24_000  # no point is farther from the middle, so no sum overflows 32 bits


class Grid(NamedTuple):
    """A tree's rows as points, in the tree's order. But for rounding, none are farther apart than their rows."""

    points: Shorts  # (vector of rows, (pair of cells * WIDTH + row in the vector) * 2 + cell in the pair)
    halves: NDArray[np.int32]  # (vector of rows, row): half the point's squared length
    lows: Floats  # a cell's values are drawn in to these
    highs: Floats
    scales: Floats
    unit: float  # the steps of the grid in a distance of 1


_NO_GRID = Grid(np.empty((0, 0), np.int16), np.empty((0, 0), np.int32), np.empty(0), np.empty(0), np.empty(0), 0.0)


def place_rows(plan: Plan, columns: Floats, count: int, n_jobs: int | None) -> Grid:
    """Put the first `count` rows of a table that is stored by column on a grid, or none if they don't suit one."""
    if not count or plan.p != 2 or not plan.plain or plan.gappy or len(columns) < _WIDE:
        return _NO_GRID
    sample, terms = sample_of(columns, count), plan.terms
    lows, highs, middles = sample.min(axis=1), sample.max(axis=1), np.median(sample, axis=1)
    with np.errstate(all="ignore"):
        capped = np.fmin(terms["scale"], terms["cap"] / (highs - lows))
        scales = np.where(highs > lows, capped * np.sqrt(terms["weight"]), 0.0)
        reach = _FAR * np.median(np.linalg.norm((sample.T - middles) * scales, axis=1)) / scales
        lows, highs = np.fmax(lows, middles - reach), np.fmin(highs, middles + reach)
        unit = float(2 * _RADIUS / np.linalg.norm((highs - lows) * scales))
        scales *= unit
    if np.mean(capped < terms["scale"]) > _MOST_CAPPED or not (1e-90 < unit < 1e90 and np.isfinite(scales).all()):
        return _NO_GRID
    vectors = -(-count // BLOCK) * BLOCK // WIDTH
    points = aligned((vectors, padded_width(len(columns)) * WIDTH), np.int16)
    grid = Grid(points, aligned((vectors, WIDTH), np.int32), lows, highs, scales, unit)
    run_blocks(lambda rows: _place(grid, columns, rows.start, rows.stop), slices(count, 64 * BLOCK), n_jobs)
    return grid


def padded_width(cells: int) -> int:
    """Return the number of coordinates of a point, which come in pairs."""
    return cells + cells % 2


@inlined
def _coordinate(grid: Grid, cell: int, value: float) -> int:
    low, high = grid.lows[cell], grid.highs[cell]  # there may be no float in the middle of these
    return math.floor((min(max(value, low), high) - low - (high - low) / 2) * grid.scales[cell] + 0.5)


@kernel
def _place(grid: Grid, columns: Floats, first: int, stop: int) -> None:
    for row in range(first, stop):
        vector, lane, square = row // WIDTH, row % WIDTH, 0
        for cell in range(len(columns)):
            coordinate = _coordinate(grid, cell, columns[cell, row])
            grid.points[vector, (cell // 2 * WIDTH + lane) * 2 + cell % 2] = coordinate
            square += coordinate * coordinate
        grid.halves[vector, lane] = square // 2


@step
def place_query(grid: Grid, query: Floats, point: Shorts) -> float:
    """Write a query's point, and return its squared length, or NaN if it has a gap."""
    square = 0.0
    for cell in range(len(query)):
        if math.isnan(query[cell]):
            return math.nan
        point[cell] = coordinate = _coordinate(grid, cell, query[cell])
        square += coordinate * coordinate
    return square


@inlined
def least_product(grid: Grid, square: float, limit: float) -> int:
    """Return the least that `near_points` may find for a row whose terms add up to at most `limit`."""
    reach = math.sqrt(limit) * grid.unit + math.sqrt(len(grid.scales)) + 1  # rounding moves a gap by up to 1
    least = (square - reach * reach) / 2
    return math.floor(least) if least > -(2**31) else -(2**31)


_FOUR = types.UniTuple(types.int64, 4)


@primitive(_FOUR, types.Array, types.Array, types.Array, _FOUR, _FOUR)
def near_points(builder: ir.IRBuilder, points: Any, halves: Any, queries: Any, lanes: Any, least: Any) -> ir.Value:
    """`near_points(points, halves, queries, lanes, least)`: test a block of rows for the four `queries[lanes]`.

    Each result has a bit for each row whose product with the query, less its own half square, is at least `least`.
    """
    sums, shorts, zero = ir.VectorType(INT, WIDTH), ir.VectorType(SHORT, 2 * WIDTH), WORD(0)
    starts = [address(builder, queries, lane, zero) for lane in cgutils.unpack_tuple(builder, lanes)]
    words = [cgutils.alloca_once_value(builder, zero) for _ in starts]
    with cgutils.for_range(builder, builder.extract_value(points.shape, 0)) as vector:
        own = builder.sub(sums(None), read(builder, address(builder, halves, vector.index, zero), sums))
        totals = [cgutils.alloca_once_value(builder, own) for _ in starts]
        with cgutils.for_range_slice(builder, zero, builder.extract_value(queries.shape, 1), WORD(2)) as (cell, _):
            pairs = read(builder, address(builder, points, vector.index, builder.mul(cell, WORD(WIDTH))), shorts)
            for total, start in zip(totals, starts, strict=True):
                pair = builder.bitcast(repeat(builder, read(builder, builder.gep(start, [cell]), INT)), shorts)
                builder.store(builder.add(builder.load(total), _dot_pairs(builder, pairs, pair)), total)
        for word, total, needed in zip(words, totals, cgutils.unpack_tuple(builder, least), strict=True):
            near = builder.icmp_signed(">=", builder.load(total), repeat(builder, builder.trunc(needed, INT)))
            moved = builder.shl(pack_bits(builder, [near]), builder.mul(vector.index, WORD(WIDTH)))
            builder.store(builder.or_(builder.load(word), moved), word)
    return cgutils.pack_array(builder, [builder.load(word) for word in words])


def _dot_pairs(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit `a[::2] * b[::2] + a[1::2] * b[1::2]`, which LLVM knows as one instruction."""
    wide = ir.VectorType(INT, a.type.count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    picks = (ir.VectorType(INT, WIDTH)(list(range(first, 2 * WIDTH, 2))) for first in range(2))
    return builder.add(*(builder.shuffle_vector(products, products, pick) for pick in picks))
