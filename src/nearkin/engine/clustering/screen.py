"""A shortcut to the nearest centre under a Euclidean plan.

Products in float32 bound every distance at a tenth of its cost. A row whose nearest centre is beyond doubt by those
bounds takes its label from them. The few others are left to the exact arithmetic, so no label depends on the screen.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from nearkin.engine.jit import kernel
from nearkin.engine.lanes import (
    LANES,
    WIDTH,
    address,
    call,
    greater,
    lesser,
    load,
    primitive,
    read,
    repeat,
    splat,
    sqrt,
    store,
    where,
    write,
)
from nearkin.engine.plan import SCALED, Floats, Ints, Plan
from nearkin.engine.threads import run_blocks, slices

Singles = NDArray[np.float32]

_GROUP = 4  # centres whose products are summed side by side, which keeps the multipliers busy
_SINGLES = ir.VectorType(ir.FloatType(), WIDTH)
_LARGEST, _SMALLEST = 1e30, 1e-30  # squared lengths at which float32 neither overflows nor underflows
_MOST_CELLS = 4096  # beyond which the bounds are too loose to help


class Screen(NamedTuple):
    """The rows as points, scaled so that the plan is the plain Euclidean distance, and moved near the origin."""

    origin: Floats
    factors: Floats
    tiles: Singles  # (tile, cell, lane)
    lengths: Floats  # (tile, lane): the squared length of each point

    def aimed_at(self, centres: Floats) -> Singles | None:
        """Return, by (group, cell, member), -2 times the centres and then their squared lengths, if they fit."""
        with np.errstate(over="ignore"):
            points = (centres - self.origin) * self.factors
            lengths = (points**2).sum(axis=1)
        if not lengths.max() < _LARGEST:
            return None
        padded = np.zeros((math.ceil(len(points) / _GROUP) * _GROUP, points.shape[1] + 1), np.float32)
        padded[:, -1] = math.inf
        padded[: len(points)] = np.column_stack([-2 * points, lengths])
        return padded.reshape(-1, _GROUP, padded.shape[1]).transpose(0, 2, 1).copy()

    def decide(self, aimed: Singles, rows: slice, labels: Ints, expiries: Floats, drifts: Floats) -> None:
        """Renew the labels of the rows that have expired, where that is certain. The rows start on a tile."""
        tiles = slice(rows.start // WIDTH, None)
        _decide(self.tiles[tiles], self.lengths[tiles], aimed, labels, expiries, drifts, np.empty((_GROUP, WIDTH)))


def build_screen(plan: Plan, rows: Floats, n_jobs: int | None) -> Screen | None:
    """Return the screen of some rows, or None unless the plan is Euclidean and they have no gaps."""
    plain = (plan.terms["form"] == SCALED) & (plan.terms["cap"] == math.inf)
    if plan.p != 2 or plan.gappy or not plain.all() or len(plain) > _MOST_CELLS:
        return None
    tiles = math.ceil(len(rows) / WIDTH)
    screen = Screen(
        np.median(rows[:: len(rows) // 64 + 1], axis=0),
        plan.terms["scale"] * np.sqrt(plan.terms["weight"]),
        np.zeros((tiles, len(plain), WIDTH), np.float32),
        np.zeros((tiles, WIDTH)),
    )
    blocks = slices(len(rows), WIDTH * max(1, (1 << 17) // len(plain)))
    run_blocks(lambda block: _fill_tiles(rows, block.start, block.stop, screen), blocks, n_jobs)
    return screen if screen.lengths.max() < _LARGEST else None


@kernel
def _fill_tiles(rows: Floats, first: int, stop: int, screen: Screen) -> None:
    for row in range(first, stop):
        tile, lane, length = screen.tiles[row // WIDTH], row % WIDTH, 0.0
        for cell in range(rows.shape[1]):
            value = (rows[row, cell] - screen.origin[cell]) * screen.factors[cell]
            tile[cell, lane] = value
            length += value * value
        screen.lengths[row // WIDTH, lane] = length


@primitive(types.none, types.Array, types.Array, types.Array)
def _products(builder: ir.IRBuilder, tile: Any, group: Any, out: Any) -> None:
    """`_products(tile, group, out)`: `out[:] = group[:-1].T @ tile + group[-1:].T`, summed in float32."""
    cells = builder.extract_value(tile.shape, 0)
    members = [cells.type(member) for member in range(_GROUP)]

    def factor(cell: ir.Value, member: ir.Value) -> ir.Value:
        return repeat(builder, builder.load(address(builder, group, cell, member)))

    sums = [cgutils.alloca_once_value(builder, factor(cells, member)) for member in members]
    with cgutils.for_range(builder, cells) as loop:
        values = read(builder, address(builder, tile, loop.index, members[0]), _SINGLES)
        for member, total in zip(members, sums, strict=True):
            terms = values, factor(loop.index, member), builder.load(total)
            builder.store(call(builder, f"llvm.fmuladd.v{WIDTH}f32", _SINGLES, *terms), total)
    for member, total in zip(members, sums, strict=True):
        write(builder, address(builder, out, member, members[0]), builder.fpext(builder.load(total), LANES.llvm))


@kernel
def _decide(
    tiles: Singles, lengths: Floats, aimed: Singles, labels: Ints, expiries: Floats, drifts: Floats, room: Floats
) -> None:
    # With u = 2^-24, a square d² is off by less than (cells + 3) u (|x| + |c|)², and |c| is at most |x| + d.
    error = 10 * (tiles.shape[1] + 3) * 2.0**-24
    for first in range(0, len(labels), WIDTH):
        tile, count, fresh = first // WIDTH, min(WIDTH, len(labels) - first), True
        for row in range(first, first + count):
            fresh &= expiries[row] > drifts[labels[row]]
        if fresh:
            continue
        label, best, second = splat(0.0), splat(math.inf), splat(math.inf)
        for group in range(len(aimed)):
            _products(tiles[tile], aimed[group], room)
            for member in range(_GROUP):
                found = load(room, member, 0)
                label = where(found < best, group * _GROUP + member, label)
                best, second = lesser(found, best), lesser(greater(found, best), second)
        length = load(lengths, tile, 0)
        slack = length * error + _SMALLEST
        store(room, 0, 0, label)
        store(room, 1, 0, sqrt((second + length) * (1 - error) - slack) - sqrt((best + length) * (1 + error) + slack))
        for lane in range(count):  # a lead that is not positive leaves the row expired
            labels[first + lane] = nearest = int(room[0, lane])
            expiries[first + lane] = drifts[nearest] + room[1, lane]
