"""Bound the terms of sets for 256 rows at a time, as a bit-sliced signature file does (Faloutsos and Chan, 1988).

A row that has none of a query's members is at the greatest diff. Each member that it has takes a part off.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types

from nearkin.arrays import Floats, Floats1D, Ints2D
from nearkin.engine.compile.decorators import kernel, step
from nearkin.engine.compile.intrinsics import cgutils, primitive
from nearkin.engine.kernels.joint_diffs import MEMBERS, after_joint
from nearkin.engine.kernels.simd.f64 import reduce_min, splat
from nearkin.engine.kernels.simd.ir import I8, I16, I32, I64, address, call, read, repeat, write
from nearkin.engine.kernels.simd.scalar import bits_of, lowest_bit, nonneg
from nearkin.engine.kernels.terms import to_power
from nearkin.engine.plan import JACCARD, SET_DIFFERENCE, WORD_BITS
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.codes import BLOCK, SLICED
from nearkin.engine.search.state import SearchState

_WORDS, _PAIRS, _BYTES = (ir.VectorType(kind, 64 * SLICED // kind.width) for kind in (I64, I16, I8))
_EACH_BYTE = 0x0101010101010101
_COUNTED = 15  # members at a time: as many as half a byte holds


@kernel
def slice_word(words: Floats1D, count: int, slices: Ints2D) -> None:
    """Set each row's bit in the slice of each member of its word. Consecutive rows go to consecutive bytes."""
    for row in range(count):
        members = MEMBERS if math.isnan(words[row]) else bits_of(words[row]) & MEMBERS
        while members:
            slices[lowest_bit(members), row // BLOCK] |= 1 << row % 8 * 8 + row % BLOCK // 8
            members &= members - 1


@step
def bound_sets(state: SearchState, lane: int, query: Floats, scale: float, first: int, end: int) -> None:
    """Write after a query's look-up tables the least that its sets add for each row of some blocks."""
    plan, packet, start = state.plan, state.packet, state.bins.stops[-1] * WIDTH
    sums, feature = (
        packet.tables[lane, start : start + -(-(end - first) // SLICED) * SLICED * BLOCK],
        nonneg(plan.singles),
    )
    sums[:] = 0
    while feature < len(plan.terms):
        term, stop = plan.terms[feature], after_joint(plan, feature)
        if JACCARD <= term.form <= SET_DIFFERENCE and query[feature] > 0:
            count = 0
            for word in range(feature + 1, stop):
                members = bits_of(query[word]) & MEMBERS
                while members:
                    packet.bits[count] = (word - plan.singles) * WORD_BITS + lowest_bit(members)
                    members, count = members & (members - 1), count + 1
            diff = min(term.cap, 1.0 if term.form == JACCARD else count * term.parameter)
            most = reduce_min(to_power(splat(diff), plan.p)) * term.weight * scale
            each = int(min(most * max(plan.p, 1.0) / max(count, 1), 254.0)) + 1  # the tangent, if the power is convex
            asked = first, end - first, count, int(min(most, 255 // each * each)), each
            _add_set_terms(sums, state.bins.slices, packet.bits, asked)
        feature = stop
    _put_in_row_order(sums, end - first)


@primitive(types.none, types.Array, types.Array, types.Array, types.UniTuple(types.int64, 5))
def _add_set_terms(builder: ir.IRBuilder, sums: Any, slices: Any, members: Any, asked: ir.Value) -> None:
    """Add to each row's byte `most`, less `each` for each of `count` members that it has. Bytes saturate.

    Members are counted in the two halves of each byte, so four additions serve all eight of its bits.
    """
    first, blocks, count, most, each = cgutils.unpack_tuple(builder, asked)
    most, most_counted = (
        repeat(builder, builder.trunc(own, I8), _BYTES.count) for own in (most, builder.udiv(I64(255), each))
    )
    each = repeat(builder, builder.trunc(each, I16), _PAIRS.count)
    counters = [cgutils.alloca_once(builder, _WORDS) for _ in range(4)]
    lefts = [cgutils.alloca_once(builder, _BYTES) for _ in range(8)]

    def on_bytes(name: str, *values: ir.Value) -> ir.Value:
        return call(
            builder, f"llvm.{name}.v{_BYTES.count}i8", _BYTES, *(builder.bitcast(own, _BYTES) for own in values)
        )

    def shifted(words: ir.Value, places: int, mask: int) -> ir.Value:
        return builder.and_(builder.lshr(words, _WORDS([places] * SLICED)), _WORDS([mask * _EACH_BYTE] * SLICED))

    with cgutils.for_range_slice(builder, I64(0), blocks, I64(SLICED)) as (block, _):
        for left in lefts:
            builder.store(most, left)
        with cgutils.for_range_slice(builder, I64(0), count, I64(_COUNTED)) as (start, _):
            for counter in counters:
                builder.store(_WORDS(None), counter)
            stop = call(builder, "llvm.smin.i64", I64, builder.add(start, I64(_COUNTED)), count)
            with cgutils.for_range(builder, stop, start=start) as member:
                own = builder.load(builder.gep(members.data, [member.index]))
                rows = read(builder, address(builder, slices, own, builder.add(first, block)), _WORDS)
                for bit, counter in enumerate(counters):
                    builder.store(builder.add(builder.load(counter), shifted(rows, bit, 0x11)), counter)
            for bit, left in enumerate(lefts):
                counts = on_bytes("umin", shifted(builder.load(counters[bit % 4]), bit // 4 * 4, 0x0F), most_counted)
                less = builder.mul(builder.bitcast(counts, _PAIRS), each)  # no byte overflows into the next
                builder.store(on_bytes("usub.sat", builder.load(left), less), left)
        for bit, left in enumerate(lefts):
            place = builder.gep(sums.data, [builder.add(builder.mul(block, I64(BLOCK)), I64(bit * _BYTES.count))])
            write(builder, place, on_bytes("uadd.sat", read(builder, place, _BYTES), builder.load(left)))


@primitive(types.none, types.Array, types.int64)
def _put_in_row_order(builder: ir.IRBuilder, sums: Any, blocks: ir.Value) -> None:
    """Transpose runs of eight bytes from (bit, block) to (block, bit)."""
    runs = ir.VectorType(I64, 8 * SLICED)
    order = ir.VectorType(I32, runs.count)([bit * SLICED + block for block in range(SLICED) for bit in range(8)])
    with cgutils.for_range_slice(builder, I64(0), builder.mul(blocks, I64(BLOCK)), I64(SLICED * BLOCK)) as (start, _):
        given = read(builder, builder.gep(sums.data, [start]), runs)
        write(builder, builder.gep(sums.data, [start]), builder.shuffle_vector(given, given, order))
