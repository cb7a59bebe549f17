"""Rule out 64 rows at a time, by a lower bound on their distance that is added up in bytes.

A query gets a table with the least term for each bin, rounded down to a byte. One shuffle and one addition then bound
a cell's term for a whole vector of rows, whatever the formula. A CPU without shuffles goes the other way round: a
row's code picks a vector with the entries of sixteen queries.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.engine.bins import BLOCK, Bins, Bytes
from nearkin.engine.emit import (
    BYTE,
    CPU_FEATURES,
    INT,
    LANES,
    SHORT,
    WIDTH,
    WORD,
    address,
    call,
    join,
    pack_bits,
    primitive,
    read,
    repeat,
    split,
    write,
)
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import lesser, load, natural, splat, where
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.terms import least_term

Terms = Callable[[ir.Value], list[ir.Value]]  # emits the vectors of bytes that a strip adds to some sums

_WIDE_SHUFFLES = {32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}
_SHUFFLED = 64 if "+avx512bw" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else WIDTH  # bytes at a time
TOGETHER = 2 if _SHUFFLED == BLOCK else 1  # blocks that share each load of a table


def has_shuffles() -> bool:
    """Tell whether the CPU can shuffle bytes."""
    return not {"+ssse3", "+avx2", "+neon"}.isdisjoint(CPU_FEATURES)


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
        _store_entries(tables, lane, part.strip * WIDTH, lesser(units, 255.0))


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def _store_entries(builder: ir.IRBuilder, tables: Any, lane: ir.Value, start: ir.Value, value: ir.Value) -> None:
    """Store bytes at `tables[lane, start:]`. Without shuffles, the tables' memory is laid out as (entry, lane)."""
    entries = builder.trunc(builder.fptosi(value, ir.VectorType(INT, WIDTH)), ir.VectorType(BYTE, WIDTH))
    if has_shuffles():
        return write(builder, address(builder, tables, lane, start), entries)
    first = builder.gep(tables.data, [builder.add(builder.mul(start, WORD(WIDTH)), lane)])
    for code in range(WIDTH):
        builder.store(builder.extract_element(entries, INT(code)), builder.gep(first, [WORD(code * WIDTH)]))


def _look_up(builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
    """Emit `table[codes[:BLOCK]]`, from pointers to both."""
    entries = read(builder, table, ir.VectorType(BYTE, WIDTH))
    entries = join(builder, [entries] * (_SHUFFLED // WIDTH))
    parts = []
    for start in range(0, BLOCK, entries.type.count):
        picks = read(builder, builder.gep(codes, [INT(start)]), entries.type)
        if entries.type.count > WIDTH:
            part = call(builder, _WIDE_SHUFFLES[_SHUFFLED], entries.type, entries, picks)
        else:  # LLVM knows this pattern as one shuffle on other CPUs
            part, picks = entries.type(None), builder.and_(picks, repeat(builder, BYTE(WIDTH - 1)))
            for lane in map(INT, range(WIDTH)):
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
    As blocks are tested `TOGETHER`, the one after the last may be tested too.
    """
    numbers = cgutils.unpack_tuple(builder, asked)
    lanes, limits = numbers[::2], numbers[1::2]
    entries, outs = ([address(builder, array, lane, WORD(0)) for lane in lanes] for array in (tables, passed))
    blocks = [cgutils.alloca_once_value(builder, WORD(0)) for _ in lanes]

    def each_block(add_up: Callable[[Terms], list[ir.Value]]) -> None:
        count = builder.extract_value(codes.shape, 0)
        with cgutils.for_range_slice(builder, WORD(0), count, WORD(TOGETHER)) as (at, _):
            tests = list(product((builder.add(at, WORD(ahead)) for ahead in range(TOGETHER)), range(len(lanes))))

            def terms(strip: ir.Value) -> list[ir.Value]:
                own = [builder.gep(table, [builder.mul(strip, WORD(WIDTH))]) for table in entries]
                start = builder.mul(strip, WORD(BLOCK))
                return [_look_up(builder, own[query], address(builder, codes, block, start)) for block, query in tests]

            for total, (block, query) in zip(add_up(terms), tests, strict=True):
                parts = split(builder, total, max(_SHUFFLED, BLOCK // 2))
                most = repeat(builder, builder.trunc(limits[query], total.type.element), parts[0].type.count)
                rows = pack_bits(builder, [builder.icmp_unsigned("<=", part, most) for part in parts])
                _note(builder, rows, outs[query], blocks[query], block)

    first_stop, sizes = builder.load(stops.data), [BLOCK] * len(lanes) * TOGETHER
    with builder.if_else(builder.icmp_signed("==", stops.nitems, WORD(1))) as (one_group, several):
        with one_group:
            each_block(lambda terms: _byte_sums(builder, terms, sizes, WORD(0), first_stop))
        with several:
            each_block(lambda terms: _wide_sums(builder, terms, sizes, stops))
    return cgutils.pack_array(builder, [builder.load(word) for word in blocks])


@primitive(types.int64, types.Array, types.Array, types.Array, LANES, types.Array)
def sift_plainly(builder: ir.IRBuilder, codes: Any, stops: Any, tables: Any, limits: ir.Value, out: Any) -> ir.Value:
    """`sift_plainly(codes, stops, tables, limits, out)`: test one block for all queries, without shuffles.

    `out[row]` gets a bit for each lane within its limit, and the result a bit for each row that has any.
    """
    most = builder.trunc(builder.fptosi(limits, ir.VectorType(INT, WIDTH)), ir.VectorType(SHORT, WIDTH))
    rows = cgutils.alloca_once_value(builder, WORD(0))
    with cgutils.for_range(builder, WORD(BLOCK)) as row:

        def terms(strip: ir.Value) -> list[ir.Value]:
            code = builder.load(builder.gep(codes.data, [builder.add(builder.mul(strip, WORD(BLOCK)), row.index)]))
            entry = builder.add(builder.mul(strip, WORD(WIDTH)), builder.zext(code, WORD))
            entries = builder.gep(tables.data, [builder.mul(entry, WORD(WIDTH))])
            return [read(builder, entries, ir.VectorType(BYTE, WIDTH))]

        (total,) = _wide_sums(builder, terms, [WIDTH], stops)
        _note(builder, pack_bits(builder, [builder.icmp_unsigned("<=", total, most)]), out.data, rows, row.index)
    return builder.load(rows)


def _note(builder: ir.IRBuilder, word: ir.Value, out: ir.Value, summary: ir.Value, at: ir.Value) -> None:
    """Emit `out[at] = word`, and set that bit of the summary if the word has any."""
    builder.store(word, builder.gep(out, [at]))
    found = builder.zext(builder.icmp_unsigned("!=", word, WORD(0)), WORD)
    builder.store(builder.or_(builder.load(summary), builder.shl(found, at)), summary)


def _add_to(builder: ir.IRBuilder, totals: list[ir.Value], values: list[ir.Value]) -> None:
    for total, value in zip(totals, values, strict=True):
        name = f"llvm.uadd.sat.v{value.type.count}{value.type.element}"
        builder.store(call(builder, name, value.type, builder.load(total), value), total)


def _byte_sums(
    builder: ir.IRBuilder, terms: Terms, sizes: list[int], first: ir.Value, stop: ir.Value
) -> list[ir.Value]:
    """Emit the sums of the terms of one group of strips. They stop at 255."""
    totals = [cgutils.alloca_once_value(builder, ir.VectorType(BYTE, size)(None)) for size in sizes]
    with cgutils.for_range(builder, stop, start=first) as strip:
        _add_to(builder, totals, terms(strip.index))
    return [builder.load(total) for total in totals]


def _wide_sums(builder: ir.IRBuilder, terms: Terms, sizes: list[int], stops: Any) -> list[ir.Value]:
    """Emit the sums of all groups' `_byte_sums`, in 16 bits."""
    totals = [cgutils.alloca_once_value(builder, ir.VectorType(SHORT, size)(None)) for size in sizes]
    first = cgutils.alloca_once_value(builder, WORD(0))
    with cgutils.for_range(builder, stops.nitems) as group:
        stop = builder.load(builder.gep(stops.data, [group.index]))
        parts = _byte_sums(builder, terms, sizes, builder.load(first), stop)
        _add_to(builder, totals, [builder.zext(part, ir.VectorType(SHORT, part.type.count)) for part in parts])
        builder.store(stop, first)
    return [builder.load(total) for total in totals]
