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

from nearkin.engine.emit import LANES, WIDTH, address, call, primitive, read, repeat, write
from nearkin.engine.jit import kernel
from nearkin.engine.lanes import bits, greater, lesser, load, lowest_bit, sqrt, store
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
        """Return, a row of -2 times its cells and then its squared length for each centre, if they fit."""
        with np.errstate(over="ignore"):
            points = (centres - self.origin) * self.factors
            lengths = (points**2).sum(axis=1)
        if not lengths.max() < _LARGEST:
            return None
        padded = np.zeros((math.ceil(len(points) / _GROUP) * _GROUP, points.shape[1] + 1), np.float32)
        padded[:, -1] = math.inf
        padded[: len(points)] = np.column_stack([-2 * points, lengths])
        return padded

    def decide(self, aimed: Singles, rows: slice, labels: Ints, expiries: Floats, drifts: Floats, due: Ints) -> int:
        """Renew the expired labels of rows that start on a tile. List those in doubt as `due`, and return how many."""
        tiles, room = slice(rows.start // WIDTH, None), np.empty((3, WIDTH))
        return _decide(self.tiles[tiles], self.lengths[tiles], aimed, labels, expiries, drifts, due, room)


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
def _least_two(builder: ir.IRBuilder, tile: Any, aimed: Any, out: Any) -> None:
    """`_least_two(tile, aimed, out)`: the argmin, least and second least of `aimed[:, :-1] @ tile + aimed[:, -1:]`."""
    cells, centres = (builder.extract_value(array.shape, 0) for array in (tile, aimed))
    index = cells.type

    def factor(centre: ir.Value, cell: ir.Value) -> ir.Value:
        return repeat(builder, builder.load(address(builder, aimed, centre, cell)))

    label, best, second = kept = [
        cgutils.alloca_once_value(builder, _SINGLES([start] * WIDTH)) for start in (0.0, math.inf, math.inf)
    ]
    with cgutils.for_range_slice(builder, index(0), centres, index(_GROUP)) as (first, _):
        group = [builder.add(first, index(member)) for member in range(_GROUP)]
        sums = [cgutils.alloca_once_value(builder, factor(centre, cells)) for centre in group]
        with cgutils.for_range(builder, cells) as loop:
            values = read(builder, address(builder, tile, loop.index, index(0)), _SINGLES)
            for centre, total in zip(group, sums, strict=True):
                terms = values, factor(centre, loop.index), builder.load(total)
                builder.store(call(builder, f"llvm.fmuladd.v{WIDTH}f32", _SINGLES, *terms), total)
        for centre, total in zip(group, sums, strict=True):
            found, least = builder.load(total), builder.load(best)
            nearer, number = builder.fcmp_ordered("<", found, least), builder.sitofp(centre, _SINGLES.element)
            builder.store(builder.select(nearer, repeat(builder, number), builder.load(label)), label)
            builder.store(lesser(builder, greater(builder, found, least), builder.load(second)), second)
            builder.store(lesser(builder, found, least), best)
    for row, result in enumerate(kept):
        write(builder, address(builder, out, index(row), index(0)), builder.fpext(builder.load(result), LANES.llvm))


@kernel
def _decide(
    tiles: Singles,
    lengths: Floats,
    aimed: Singles,
    labels: Ints,
    expiries: Floats,
    drifts: Floats,
    due: Ints,
    room: Floats,
) -> int:
    # With u = 2^-24, a square d² is off by less than (cells + 3) u (|x| + |c|)², and |c| is at most |x| + d.
    error, doubts = 10 * (tiles.shape[1] + 3) * 2.0**-24, 0
    for tile in range((len(labels) + WIDTH - 1) // WIDTH):
        own_labels, own_expiries = labels[tile * WIDTH : (tile + 1) * WIDTH], expiries[tile * WIDTH :]
        fresh = True
        for lane in range(len(own_labels)):
            fresh &= own_expiries[lane] > drifts[np.uint64(own_labels[lane])]
        if fresh:
            continue
        _least_two(tiles[tile], aimed, room)
        length = load(lengths, tile, 0)
        slack = length * error + _SMALLEST
        at_most = sqrt((load(room, 1, 0) + length) * (1 + error) + slack)
        lead = sqrt((load(room, 2, 0) + length) * (1 - error) - slack) - at_most
        store(room, 1, 0, lead)
        for lane in range(len(own_labels)):
            own_labels[lane] = nearest = int(room[0, lane])
            own_expiries[lane] = drifts[np.uint64(nearest)] + room[1, lane]
        in_doubt = ~bits(lead > 0.0) & ((1 << len(own_labels)) - 1)
        while in_doubt:
            due[doubts] = tile * WIDTH + lowest_bit(in_doubt)
            doubts, in_doubt = doubts + 1, in_doubt & (in_doubt - 1)
    return doubts
