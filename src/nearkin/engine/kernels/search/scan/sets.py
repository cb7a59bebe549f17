"""Bound the terms of sets for 64 rows at a time, as a bit-sliced signature file does (Faloutsos and Chan, 1988).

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
from nearkin.engine.kernels.simd.ir import I8, I64, address, call, read, repeat, write
from nearkin.engine.kernels.simd.scalar import bits_of, lowest_bit, nonneg
from nearkin.engine.kernels.terms import to_power
from nearkin.engine.plan import JACCARD, SET_DIFFERENCE, WORD_BITS
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.codes import BLOCK
from nearkin.engine.search.state import SearchState

_BYTES = ir.VectorType(I8, BLOCK)


@kernel
def slice_word(words: Floats1D, count: int, slices: Ints2D) -> None:
    """Set each row's bit in the slice of each member of its word."""
    for row in range(count):
        members = MEMBERS if math.isnan(words[row]) else bits_of(words[row]) & MEMBERS
        while members:
            slices[lowest_bit(members), row // BLOCK] |= 1 << row % BLOCK
            members &= members - 1


@step
def bound_sets(state: SearchState, lane: int, query: Floats, scale: float, first: int, end: int) -> None:
    """Write after a query's look-up tables the least that its sets add for each row of some blocks."""
    plan, packet, start = state.plan, state.packet, state.bins.stops[-1] * WIDTH
    sums, feature = packet.tables[lane, start : start + (end - first) * BLOCK], nonneg(plan.singles)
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
            each = most * max(plan.p, 1.0) / max(count, 1)  # the tangent, where the power is convex
            asked = first, end - first, count, int(min(most, 255.0)), int(min(each, 254.0)) + 1
            _add_set_terms(sums, state.bins.slices, packet.bits, asked)
        feature = stop


@primitive(types.none, types.Array, types.Array, types.Array, types.UniTuple(types.int64, 5))
def _add_set_terms(builder: ir.IRBuilder, sums: Any, slices: Any, members: Any, asked: ir.Value) -> None:
    """Add to each row's byte `most`, less `each` for each of `count` members that it has. Bytes saturate."""
    first, blocks, count, *units = cgutils.unpack_tuple(builder, asked)
    most, each = (repeat(builder, builder.trunc(unit, I8), BLOCK) for unit in units)
    left = cgutils.alloca_once(builder, _BYTES)
    with cgutils.for_range(builder, blocks) as block:
        builder.store(most, left)
        with cgutils.for_range(builder, count) as member:
            own = builder.load(builder.gep(members.data, [member.index]))
            rows = read(builder, address(builder, slices, own, builder.add(first, block.index)), I64)
            parts = builder.select(builder.bitcast(rows, ir.VectorType(ir.IntType(1), BLOCK)), each, _BYTES(None))
            builder.store(call(builder, f"llvm.usub.sat.v{BLOCK}i8", _BYTES, builder.load(left), parts), left)
        place = builder.gep(sums.data, [builder.mul(block.index, I64(BLOCK))])
        before = read(builder, place, _BYTES)
        write(builder, place, call(builder, f"llvm.uadd.sat.v{BLOCK}i8", _BYTES, before, builder.load(left)))
