"""Rule out 64 rows at a time, by a lower bound on their distance that is added up in bytes.

Each cell's values are put in sixteen bins. A query gets a table with the least term for each bin, rounded down to
a byte. One shuffle and one addition then bound a cell's term for a whole vector of rows, whatever the formula.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import (
    LANES,
    WIDTH,
    address,
    bits,
    call,
    count_bits,
    lesser,
    load,
    primitive,
    read,
    repeat,
    splat,
    where,
    write,
)
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.terms import least_term
from nearkin.engine.threads import run_blocks, slices

Bytes = NDArray[np.uint8]

BLOCK = 64
_MISSING_BIN = WIDTH - 1
_CELLS_PER_BYTE = 24  # rounding costs half a unit a cell, so wider rows are added up in several bytes
_SAMPLE = 1024


def _cpu_features() -> list[str]:
    features: str = cpu_target.target_context.codegen().magic_tuple()[2]
    return features.split(",")


def is_available() -> bool:
    """Tell whether the CPU can shuffle bytes. Without that, computing a distance is quicker than bounding it."""
    return not {"+ssse3", "+neon"}.isdisjoint(_cpu_features())


class Sieve(NamedTuple):
    """The bins of a tree's rows, in the tree's order."""

    bins: Bytes  # (block of rows, cell * BLOCK + row in the block)
    lows: Floats  # (cell, bin): the least and greatest value in each bin; NaN for the gaps' bin
    highs: Floats


def build_sieve(columns: Floats, count: int, n_jobs: int | None) -> Sieve:
    """Bin the first `count` rows of a table that is stored by column."""
    width = len(columns)
    bins = np.zeros((-(-count // BLOCK), width * BLOCK), np.uint8)
    sieve = Sieve(bins, np.full((width, WIDTH), math.inf), np.full((width, WIDTH), -math.inf))
    if count:
        sample, edges = np.sort(columns[:, : count : -(-count // _SAMPLE)]), np.full((width, WIDTH), math.inf)
        blocks = slices(width, (1 << 18) // count)
        run_blocks(lambda cells: _bin(sieve, columns, count, sample, edges, cells.start, cells.stop), blocks, n_jobs)
    return sieve


@kernel
def _bin(sieve: Sieve, columns: Floats, count: int, sample: Floats, edges: Floats, first: int, stop: int) -> None:
    for cell in range(first, stop):
        values, lows, highs = columns[cell], sieve.lows[cell], sieve.highs[cell]
        gaps = False
        for row in range(count):
            gaps |= math.isnan(values[row])
        _choose_edges(sample[cell], WIDTH - gaps, edges[cell])
        upper = load(edges, cell, 0)
        for row in range(count):
            value = values[row]
            at = _MISSING_BIN if math.isnan(value) else count_bits(bits(upper < value))
            sieve.bins[row // BLOCK, cell * BLOCK + row % BLOCK] = at
            lows[at] = value if value < lows[at] else lows[at]
            highs[at] = value if value > highs[at] else highs[at]
        if gaps:
            lows[_MISSING_BIN] = highs[_MISSING_BIN] = math.nan


@step
def _choose_edges(sample: Floats, bins: int, edges: Floats) -> None:
    """Find upper edges that share a sorted sample evenly among the bins. A common value gets one to itself."""
    count = len(sample)
    while count and math.isnan(sample[count - 1]):
        count -= 1
    start = 0
    for at in range(bins - 1):
        if start == count:
            break
        last = start + max(0, (count - start) // (bins - at) - 1)
        if last + 1 < count and sample[last + 1] == sample[last] != sample[start]:
            while sample[last] == sample[last + 1]:
                last -= 1
        edges[at] = sample[last]
        while start < count and sample[start] <= edges[at]:
            start += 1


@inlined
def _groups(cells: int) -> int:
    return (cells + _CELLS_PER_BYTE - 1) // _CELLS_PER_BYTE


@inlined
def _byte_limit(cells: int) -> int:
    """Return what a row at the limit adds up to. With several bytes, each needs room to take more than its share."""
    return min(254 if cells <= _CELLS_PER_BYTE else 170 * _groups(cells), 60_000)


@step
def fill_table(plan: Plan, sieve: Sieve, query: Floats, worst: float, limit: float, tables: Bytes, lane: int) -> None:
    """Make `tables[lane]` rule out rows whose terms add up to more than `limit`, the sum for the distance `worst`."""
    scale = _byte_limit(len(query)) / limit
    for cell in range(len(query)):
        low, high = load(sieve.lows, cell, 0), load(sieve.highs, cell, 0)
        least = least_term(plan, cell, splat(query[cell]), low, high, False, splat(worst))
        units = where(least > limit, 255.0, 0.0) if plan.p == math.inf else lesser(least * scale, 255.0)
        _store_bytes(tables, lane, cell * WIDTH, units)


@inlined
def survivors(plan: Plan, sieve: Sieve, block: int, tables: Bytes, lane: int) -> int:
    """Return a bit for each row of a block that `tables[lane]` does not rule out."""
    cells = len(plan.terms)
    if plan.p == math.inf:
        return _at_most(sieve.bins[block], tables[lane], 1, 0)
    return _at_most(sieve.bins[block], tables[lane], _groups(cells), _byte_limit(cells))


_BYTE, _SHORT, _INDEX = ir.IntType(8), ir.IntType(16), ir.IntType(32)


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def _store_bytes(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value, value: ir.Value) -> None:
    whole = builder.fptosi(value, ir.VectorType(_INDEX, WIDTH))
    write(builder, address(builder, array, row, start), builder.trunc(whole, ir.VectorType(_BYTE, WIDTH)))


def _join(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    count = 2 * a.type.count
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, count)(list(range(count))))


def _look_up(builder: ir.IRBuilder, table: ir.Value, bins: ir.Value) -> ir.Value:
    """Emit `table[bins[:BLOCK]]`, from pointers to both."""
    entries = read(builder, table, ir.VectorType(_BYTE, WIDTH))
    if "+avx2" in _cpu_features():
        entries = _join(builder, entries, entries)
    parts = []
    for start in range(0, BLOCK, entries.type.count):
        picks = read(builder, builder.gep(bins, [_INDEX(start)]), entries.type)
        if entries.type.count > WIDTH:
            part = call(builder, "llvm.x86.avx2.pshuf.b", entries.type, entries, picks)
        else:  # LLVM knows this pattern as one shuffle on other CPUs
            part, picks = entries.type(None), builder.and_(picks, repeat(builder, _BYTE(WIDTH - 1)))
            for lane in map(_INDEX, range(WIDTH)):
                entry = builder.extract_element(entries, builder.extract_element(picks, lane))
                part = builder.insert_element(part, entry, lane)
        parts.append(part)
    while len(parts) > 1:
        parts = [_join(builder, a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@primitive(types.int64, types.Array, types.Array, types.intp, types.intp)
def _at_most(builder: ir.IRBuilder, bins: Any, table: Any, groups: ir.Value, limit: ir.Value) -> ir.Value:
    """Emit the test of a block: each group of cells is added up in bytes, and the groups in 16 bits."""
    narrow, wide, number = ir.VectorType(_BYTE, BLOCK), ir.VectorType(_SHORT, BLOCK), groups.type
    cells = builder.udiv(table.nitems, number(WIDTH))

    def add_to(total: ir.Value, value: ir.Value) -> None:
        name = f"llvm.uadd.sat.v{BLOCK}{value.type.element}"
        builder.store(call(builder, name, value.type, builder.load(total), value), total)

    def group_sum(first: ir.Value, stride: ir.Value) -> ir.Value:
        total = cgutils.alloca_once_value(builder, narrow(None))
        with cgutils.for_range_slice(builder, first, cells, stride) as (cell, _):
            entries = builder.gep(table.data, [builder.mul(cell, number(WIDTH))])
            add_to(total, _look_up(builder, entries, builder.gep(bins.data, [builder.mul(cell, number(BLOCK))])))
        return builder.load(total)

    def decide(total: ir.Value) -> None:
        within = builder.icmp_unsigned("<=", total, repeat(builder, builder.trunc(limit, total.type.element), BLOCK))
        builder.store(builder.bitcast(within, ir.IntType(BLOCK)), result)

    result = cgutils.alloca_once(builder, ir.IntType(BLOCK))
    with builder.if_else(builder.icmp_signed("==", groups, number(1))) as (one_byte, several):
        with one_byte:
            decide(group_sum(number(0), number(1)))
        with several:
            total = cgutils.alloca_once_value(builder, wide(None))
            with cgutils.for_range(builder, groups) as group:
                add_to(total, builder.zext(group_sum(group.index, groups), wide))
            decide(builder.load(total))
    return builder.load(result)
