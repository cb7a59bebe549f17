"""Rule out 64 rows at a time, by a lower bound on their distance that is added up in bytes.

A query gets a table with the least term for each bin, rounded down to a byte. One shuffle and one addition then bound
a cell's term for a whole vector of rows, whatever the formula.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from nearkin.engine.bins import BLOCK, Bins, Bytes
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import (
    LANES,
    WIDTH,
    address,
    call,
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
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.terms import least_term

_BYTE, _SHORT, _INDEX, _WORD = map(ir.IntType, (8, 16, 32, 64))


@cache
def _cpu_features() -> list[str]:
    features: str = cpu_target.target_context.codegen().magic_tuple()[2]
    return features.split(",")


def is_available() -> bool:
    """Tell whether the CPU can shuffle bytes. Without that, computing a distance is quicker than bounding it."""
    return not {"+ssse3", "+neon"}.isdisjoint(_cpu_features())


@inlined
def full_scale(bins: Bins) -> int:
    """Return what a row at the limit adds up to. With several bytes, each needs room to take more than its share."""
    return 254 if len(bins.stops) == 1 else min(170 * len(bins.stops), 60_000)


@step
def fill_table(plan: Plan, bins: Bins, query: Floats, worst: float, limit: float, tables: Bytes, lane: int) -> None:
    """Make `tables[lane]` rule out rows whose terms add up to more than `limit`, the sum for the distance `worst`."""
    scale = full_scale(bins) / limit
    units = splat(0.0)
    for at in range(len(bins.parts)):
        part, low, high = bins.parts[at], load(bins.lows, at, 0), load(bins.highs, at, 0)
        least = least_term(plan, natural(part.cell), splat(query[natural(part.cell)]), low, high, False, splat(worst))
        share = where(least > limit, 255.0, 0.0) if plan.p == math.inf else least * scale
        units = where(low > high, 0.0, share) + (units if part.digit > 1 else splat(0.0))
        _store_bytes(tables, lane, part.strip * WIDTH, lesser(units, 255.0))


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def _store_bytes(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value, value: ir.Value) -> None:
    whole = builder.fptosi(value, ir.VectorType(_INDEX, WIDTH))
    write(builder, address(builder, array, row, start), builder.trunc(whole, ir.VectorType(_BYTE, WIDTH)))


def _look_up(builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
    """Emit `table[codes[:BLOCK]]`, from pointers to both."""
    entries = read(builder, table, ir.VectorType(_BYTE, WIDTH))
    if "+avx2" in _cpu_features():
        entries = join(builder, [entries, entries])
    parts = []
    for start in range(0, BLOCK, entries.type.count):
        picks = read(builder, builder.gep(codes, [_INDEX(start)]), entries.type)
        if entries.type.count > WIDTH:
            part = call(builder, "llvm.x86.avx2.pshuf.b", entries.type, entries, picks)
        else:  # LLVM knows this pattern as one shuffle on other CPUs
            part, picks = entries.type(None), builder.and_(picks, repeat(builder, _BYTE(WIDTH - 1)))
            for lane in map(_INDEX, range(WIDTH)):
                entry = builder.extract_element(entries, builder.extract_element(picks, lane))
                part = builder.insert_element(part, entry, lane)
        parts.append(part)
    return join(builder, parts)


@primitive(
    types.UniTuple(types.int64, 2), types.Array, types.Array, types.Array, types.Array, types.UniTuple(types.int64, 4)
)
def sift(builder: ir.IRBuilder, codes: Any, stops: Any, tables: Any, passed: Any, asked: ir.Value) -> ir.Value:
    """`sift(codes, stops, tables, passed, (lane, limit, other_lane, other_limit))`: test some blocks for two queries.

    `passed[lane, block]` gets a bit for each row within the limit, and each result a bit for each block that has any.
    Two go together, as loading the codes for just one would take longer than looking them up.
    """
    numbers = cgutils.unpack_tuple(builder, asked)
    lanes, limits = numbers[::2], numbers[1::2]
    entries, outs = ([address(builder, array, lane, _WORD(0)) for lane in lanes] for array in (tables, passed))
    blocks, first_stop = _zeros(builder, _WORD), builder.load(stops.data)

    def each_block(sums: Callable[[ir.Value], list[ir.Value]]) -> None:
        with cgutils.for_range(builder, builder.extract_value(codes.shape, 0)) as block:
            totals = sums(address(builder, codes, block.index, _WORD(0)))
            for total, limit, out, word in zip(totals, limits, outs, blocks, strict=True):
                rows = _at_most(builder, builder.load(total), limit)
                builder.store(rows, builder.gep(out, [block.index]))
                found = builder.zext(builder.icmp_unsigned("!=", rows, _WORD(0)), _WORD)
                builder.store(builder.or_(builder.load(word), builder.shl(found, block.index)), word)

    with builder.if_else(builder.icmp_signed("==", stops.nitems, _WORD(1))) as (one_group, several):
        with one_group:
            each_block(lambda block: _byte_sums(builder, block, entries, _WORD(0), first_stop))
        with several:
            each_block(lambda block: _wide_sums(builder, block, entries, stops))
    return cgutils.pack_array(builder, [builder.load(word) for word in blocks])


def _zeros(builder: ir.IRBuilder, kind: ir.Type) -> list[ir.Value]:
    return [cgutils.alloca_once_value(builder, kind(None)) for _ in range(2)]


def _add_to(builder: ir.IRBuilder, total: ir.Value, value: ir.Value) -> None:
    name = f"llvm.uadd.sat.v{BLOCK}{value.type.element}"
    builder.store(call(builder, name, value.type, builder.load(total), value), total)


def _byte_sums(
    builder: ir.IRBuilder, codes: ir.Value, tables: list[ir.Value], first: ir.Value, stop: ir.Value
) -> list[ir.Value]:
    """Emit the sums of a block's entries in each table, over one group of strips. They stop at 255."""
    totals = _zeros(builder, ir.VectorType(_BYTE, BLOCK))
    with cgutils.for_range(builder, stop, start=first) as strip:
        picks = builder.gep(codes, [builder.mul(strip.index, _WORD(BLOCK))])
        for total, table in zip(totals, tables, strict=True):
            entries = builder.gep(table, [builder.mul(strip.index, _WORD(WIDTH))])
            _add_to(builder, total, _look_up(builder, entries, picks))
    return totals


def _wide_sums(builder: ir.IRBuilder, codes: ir.Value, tables: list[ir.Value], stops: Any) -> list[ir.Value]:
    """Emit the sums of all groups' `_byte_sums`, in 16 bits."""
    wide = ir.VectorType(_SHORT, BLOCK)
    totals, first = _zeros(builder, wide), cgutils.alloca_once_value(builder, _WORD(0))
    with cgutils.for_range(builder, stops.nitems) as group:
        stop = builder.load(builder.gep(stops.data, [group.index]))
        for total, part in zip(totals, _byte_sums(builder, codes, tables, builder.load(first), stop), strict=True):
            _add_to(builder, total, builder.zext(builder.load(part), wide))
        builder.store(stop, first)
    return totals


def _at_most(builder: ir.IRBuilder, sums: ir.Value, limit: ir.Value) -> ir.Value:
    most = repeat(builder, builder.trunc(limit, sums.type.element), BLOCK // 2)
    return pack_bits(builder, [builder.icmp_unsigned("<=", half, most) for half in split(builder, sums, BLOCK // 2)])
