"""A lower bound for 64 rows at a time, as in PQ Fast Scan (André, Kermarrec and Le Scouarnec, 2015).

A query gets a look-up table with the least term for each bin, rounded down to a byte. One SIMD shuffle (`pshufb` on
x86, `tbl` on ARM) and one saturating addition then bound a feature's term for a whole vector of rows, whatever the
formula.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types

from nearkin.arrays import Bytes2D, Floats
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.compile.targets import TARGET
from nearkin.engine.kernels.simd.f64 import load, splat, vmin, where
from nearkin.engine.kernels.simd.ir import (
    I8,
    I16,
    I32,
    I64,
    LANES,
    address,
    call,
    join,
    pack_bits,
    read,
    repeat,
    split,
    write,
)
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.kernels.terms import term_lower_bound
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.codes import BLOCK, Bins

Terms = Callable[[ir.Value], list[ir.Value]]  # emits the vectors of bytes that a subquantizer adds to some sums

_BYTES, _WORDS = ir.VectorType(I8, BLOCK), ir.VectorType(I16, BLOCK)
_SHUFFLED = TARGET.instructions.shuffle_bytes
TOGETHER = 2 if _SHUFFLED == BLOCK else 1  # blocks that share each load of a table


@inlined
def full_scale(bins: Bins) -> int:
    """Return the quantised sum of a row at the bound. With several groups, each byte has headroom over its share."""
    return 254 if len(bins.stops) == 1 else min(170 * len(bins.stops), 60_000)


@step
def fill_table(plan: Plan, bins: Bins, query: Floats, worst: float, bound: float, tables: Bytes2D, lane: int) -> None:
    """Make `tables[lane]` rule out rows whose terms add up to more than `bound`, the sum for the distance `worst`."""
    scale = full_scale(bins) / bound
    units = splat(0.0)
    for at in range(len(bins.parts)):
        part, low, high = bins.parts[at], load(bins.lows, at, 0), load(bins.highs, at, 0)
        least = term_lower_bound(
            plan, nonneg(part.feature), splat(query[nonneg(part.feature)]), low, high, False, splat(worst)
        )
        share = where(least > bound, 255.0, 0.0) if plan.p == math.inf else least * scale
        units = where(low > high, 0.0, share) + (units if part.digit > 1 else splat(0.0))
        _store_entries(tables, lane, part.subquantizer * WIDTH, vmin(units, 255.0))


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def _store_entries(builder: ir.IRBuilder, tables: Any, lane: ir.Value, start: ir.Value, value: ir.Value) -> None:
    """Store bytes at `tables[lane, start:]`."""
    entries = builder.trunc(builder.fptosi(value, ir.VectorType(I32, WIDTH)), ir.VectorType(I8, WIDTH))
    write(builder, address(builder, tables, lane, start), entries)


def _look_up(builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
    """Emit `table[codes[:BLOCK]]`, from pointers to both."""
    entries = read(builder, table, ir.VectorType(I8, WIDTH))
    entries = join(builder, [entries] * (_SHUFFLED // WIDTH))
    picks = (read(builder, builder.gep(codes, [I32(start)]), entries.type) for start in range(0, BLOCK, _SHUFFLED))
    return join(builder, [call(builder, TARGET.instructions.shuffle, entries.type, entries, own) for own in picks])


@primitive(
    types.UniTuple(types.int64, 2), types.Array, types.Array, types.Array, types.Array, types.UniTuple(types.int64, 6)
)
def scan_codes(builder: ir.IRBuilder, codes: Any, stops: Any, tables: Any, passed: Any, asked: ir.Value) -> ir.Value:
    """`scan_codes(codes, stops, tables, passed, (lane, bound, other_lane, other_bound, blocks, stride))`: test two.

    `passed[lane, block]` gets a bit for each row within the bound, and each result a bit for each block that has any.
    Two go together, as loading the codes for just one would take longer than looking them up.
    A block's sums start from the bytes after a query's tables, of which each block has its own if there is a stride.
    As blocks are tested `TOGETHER`, the one after the last may be tested too.
    """
    *numbers, count, stride = cgutils.unpack_tuple(builder, asked)
    lanes, bounds = numbers[::2], numbers[1::2]
    entries, outs = ([address(builder, array, lane, I64(0)) for lane in lanes] for array in (tables, passed))
    blocks = [cgutils.alloca_once_value(builder, I64(0)) for _ in lanes]

    last_stop = builder.load(builder.gep(stops.data, [builder.sub(stops.nitems, I64(1))]))
    after_tables = [builder.gep(table, [builder.mul(last_stop, I64(WIDTH))]) for table in entries]

    def each_block(add_up: Callable[[Terms, list[ir.Value]], list[ir.Value]]) -> None:
        with cgutils.for_range_slice(builder, I64(0), count, I64(TOGETHER)) as (at, _):
            tests = list(product((builder.add(at, I64(ahead)) for ahead in range(TOGETHER)), range(len(lanes))))

            def terms(subquantizer: ir.Value) -> list[ir.Value]:
                own = [builder.gep(table, [builder.mul(subquantizer, I64(WIDTH))]) for table in entries]
                start = builder.mul(subquantizer, I64(BLOCK))
                return [_look_up(builder, own[query], address(builder, codes, block, start)) for block, query in tests]

            starts = (builder.gep(after_tables[query], [builder.mul(block, stride)]) for block, query in tests)
            firsts = [read(builder, start, _BYTES) for start in starts]
            for total, (block, query) in zip(add_up(terms, firsts), tests, strict=True):
                parts = split(builder, total, max(_SHUFFLED, BLOCK // 2))
                most = repeat(builder, builder.trunc(bounds[query], total.type.element), parts[0].type.count)
                rows = pack_bits(builder, [builder.icmp_unsigned("<=", part, most) for part in parts])
                _record(builder, rows, outs[query], blocks[query], block)

    with builder.if_else(builder.icmp_signed("==", stops.nitems, I64(1))) as (one_group, several):
        with one_group:
            each_block(lambda terms, firsts: _byte_sums(builder, terms, firsts, I64(0), last_stop))
        with several:
            each_block(lambda terms, firsts: _wide_sums(builder, terms, firsts, stops))
    return cgutils.pack_array(builder, [builder.load(word) for word in blocks])


def _record(builder: ir.IRBuilder, word: ir.Value, out: ir.Value, summary: ir.Value, at: ir.Value) -> None:
    """Emit `out[at] = word`, and set that bit of the summary if the word has any."""
    builder.store(word, builder.gep(out, [at]))
    found = builder.zext(builder.icmp_unsigned("!=", word, I64(0)), I64)
    builder.store(builder.or_(builder.load(summary), builder.shl(found, at)), summary)


def _add_to(builder: ir.IRBuilder, totals: list[ir.Value], values: list[ir.Value]) -> None:
    for total, value in zip(totals, values, strict=True):
        name = f"llvm.uadd.sat.v{value.type.count}{value.type.element}"
        builder.store(call(builder, name, value.type, builder.load(total), value), total)


def _byte_sums(
    builder: ir.IRBuilder, terms: Terms, firsts: list[ir.Value], first: ir.Value, stop: ir.Value
) -> list[ir.Value]:
    """Emit the sums of the terms of one group of subquantizers. They saturate at 255."""
    totals = [cgutils.alloca_once_value(builder, value) for value in firsts]
    with cgutils.for_range(builder, stop, start=first) as subquantizer:
        _add_to(builder, totals, terms(subquantizer.index))
    return [builder.load(total) for total in totals]


def _wide_sums(builder: ir.IRBuilder, terms: Terms, firsts: list[ir.Value], stops: Any) -> list[ir.Value]:
    """Emit the sums of all groups' `_byte_sums`, in 16 bits."""
    totals = [cgutils.alloca_once_value(builder, builder.zext(value, _WORDS)) for value in firsts]
    first = cgutils.alloca_once_value(builder, I64(0))
    with cgutils.for_range(builder, stops.nitems) as group:
        stop = builder.load(builder.gep(stops.data, [group.index]))
        parts = _byte_sums(builder, terms, [_BYTES(None)] * len(firsts), builder.load(first), stop)
        _add_to(builder, totals, [builder.zext(part, _WORDS) for part in parts])
        builder.store(stop, first)
    return [builder.load(total) for total in totals]
