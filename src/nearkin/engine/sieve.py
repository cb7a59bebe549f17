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
    join,
    lesser,
    load,
    natural,
    pack_bits,
    primitive,
    read,
    repeat,
    splat,
    split,
    where,
    write,
)
from nearkin.engine.plan import Floats, Ints, Plan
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
        blocks = slices(width, (1 << 17) // count)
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
            if value < lows[at] or value > highs[at]:
                lows[at], highs[at] = min(lows[at], value), max(highs[at], value)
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
def sift(plan: Plan, sieve: Sieve, first: int, stop: int, table: Bytes, other_table: Bytes, passed: Ints) -> None:
    """Set a bit of `passed[query, block - first]` for each row that a query's table does not rule out.

    Two queries go together, as loading the bins for just one would take longer than looking them up.
    """
    groups, limit = (1, 0) if plan.p == math.inf else (_groups(len(plan.terms)), _byte_limit(len(plan.terms)))
    for block in range(first, stop):
        both = _at_most(sieve.bins[natural(block)], table, other_table, groups, limit)
        passed[0, natural(block - first)], passed[1, natural(block - first)] = both


_BYTE, _SHORT, _INDEX = ir.IntType(8), ir.IntType(16), ir.IntType(32)


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def _store_bytes(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value, value: ir.Value) -> None:
    whole = builder.fptosi(value, ir.VectorType(_INDEX, WIDTH))
    write(builder, address(builder, array, row, start), builder.trunc(whole, ir.VectorType(_BYTE, WIDTH)))


def _look_up(builder: ir.IRBuilder, table: ir.Value, bins: ir.Value) -> ir.Value:
    """Emit `table[bins[:BLOCK]]`, from pointers to both."""
    entries = read(builder, table, ir.VectorType(_BYTE, WIDTH))
    if "+avx2" in _cpu_features():
        entries = join(builder, [entries, entries])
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
    return join(builder, parts)


@primitive(types.UniTuple(types.int64, 2), types.Array, types.Array, types.Array, types.intp, types.intp)
def _at_most(builder: ir.IRBuilder, bins: Any, table: Any, other: Any, groups: ir.Value, limit: ir.Value) -> ir.Value:
    """Emit the test of a block for two tables: each group of cells is added up in bytes, and the groups in 16 bits."""
    narrow, wide, number = ir.VectorType(_BYTE, BLOCK), ir.VectorType(_SHORT, BLOCK), groups.type
    cells = builder.udiv(table.nitems, number(WIDTH))

    def zeros(kind: ir.VectorType) -> list[ir.Value]:
        return [cgutils.alloca_once_value(builder, kind(None)) for _ in range(2)]

    def add_to(total: ir.Value, value: ir.Value) -> None:
        name = f"llvm.uadd.sat.v{BLOCK}{value.type.element}"
        builder.store(call(builder, name, value.type, builder.load(total), value), total)

    def group_sums(first: ir.Value, stride: ir.Value) -> list[ir.Value]:
        totals = zeros(narrow)
        with cgutils.for_range_slice(builder, first, cells, stride) as (cell, _):
            picks = builder.gep(bins.data, [builder.mul(cell, number(BLOCK))])
            for total, entries in zip(totals, (table, other), strict=True):
                add_to(total, _look_up(builder, builder.gep(entries.data, [builder.mul(cell, number(WIDTH))]), picks))
        return [builder.load(total) for total in totals]

    def within(total: ir.Value) -> ir.Value:
        limits = repeat(builder, builder.trunc(limit, total.type.element), BLOCK // 2)
        word = pack_bits(
            builder, [builder.icmp_unsigned("<=", half, limits) for half in split(builder, total, BLOCK // 2)]
        )
        # The empty assembly keeps LLVM from merging the two branches' masks, which it would then build bit by bit.
        return builder.asm(ir.FunctionType(number, [number]), "", "=r,0", [word], side_effect=True)

    result = cgutils.alloca_once(builder, ir.ArrayType(number, 2))
    with builder.if_else(builder.icmp_signed("==", groups, number(1))) as (one_byte, several):
        with one_byte:
            builder.store(
                cgutils.pack_array(builder, [within(total) for total in group_sums(number(0), number(1))]), result
            )
        with several:
            totals = zeros(wide)
            with cgutils.for_range(builder, groups) as group:
                for total, part in zip(totals, group_sums(group.index, groups), strict=True):
                    add_to(total, builder.zext(part, wide))
            builder.store(cgutils.pack_array(builder, [within(builder.load(total)) for total in totals]), result)
    return builder.load(result)
