"""Work on the bits of float64 lanes: for `pow`, packed labels and sets."""

from llvmlite import ir
from numba import types

from nearkin.engine.compile.intrinsics import primitive
from nearkin.engine.kernels.simd.f64 import vmax, vmin
from nearkin.engine.kernels.simd.ir import I8, I32, I64, LANES, call, repeat
from nearkin.engine.plan import WORD_BITS
from nearkin.engine.runtime.layout import WIDTH

_I64S = ir.VectorType(I64, WIDTH)


@primitive(LANES, LANES, types.intp)
def shift_bits(builder: ir.IRBuilder, value: ir.Value, places: ir.Value) -> ir.Value:
    """`shift_bits(x, places)`: the floats whose bits are x's moved left, or right if `places` is negative."""
    words, right = builder.bitcast(value, _I64S), builder.icmp_signed("<", places, I64(0))
    moved = builder.lshr(words, repeat(builder, builder.neg(places))), builder.shl(words, repeat(builder, places))
    return builder.bitcast(builder.select(right, *moved), LANES.llvm)


@primitive(LANES, LANES, types.int64, types.int64)
def masked_bits(builder: ir.IRBuilder, value: ir.Value, keep: ir.Value, put: ir.Value) -> ir.Value:
    """`masked_bits(x, keep, put)`: the floats whose bits are `x & keep | put`."""
    kept = builder.and_(builder.bitcast(value, _I64S), repeat(builder, keep))
    return builder.bitcast(builder.or_(kept, repeat(builder, put)), LANES.llvm)


@primitive(LANES, LANES, LANES, LANES)
def scaled_bits(builder: ir.IRBuilder, value: ir.Value, factor: ir.Value, offset: ir.Value) -> ir.Value:
    """`scaled_bits(x, factor, offset)`: the finite floats whose high halves are about x's times factor, plus offset."""
    floats32, halves, half = (
        ir.VectorType(ir.FloatType(), WIDTH),
        ir.VectorType(I32, WIDTH),
        repeat(builder, I64(32)),
    )
    high = builder.sitofp(builder.trunc(builder.lshr(builder.bitcast(value, _I64S), half), halves), floats32)
    high = builder.fadd(builder.fmul(high, builder.fptrunc(factor, floats32)), builder.fptrunc(offset, floats32))
    high = vmin(builder, vmax(builder, high, floats32(None)), repeat(builder, floats32.element(0x7FE00000)))
    return builder.bitcast(builder.shl(builder.zext(builder.fptosi(high, halves), _I64S), half), LANES.llvm)


@primitive(LANES, LANES, LANES)
def differing_bytes(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`differing_bytes(a, b)`: in how many of their eight bytes two floats differ."""
    a, b = (builder.bitcast(value, ir.VectorType(I8, 8 * WIDTH)) for value in values)
    flags = call(builder, f"llvm.umin.v{8 * WIDTH}i8", a.type, builder.xor(a, b), repeat(builder, I8(1), 8 * WIDTH))
    return _count_bits(builder, builder.bitcast(flags, _I64S))


@primitive(LANES, LANES, LANES)
def common_bits(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`common_bits(a, b)`: how many members two words of a set have in common."""
    both = builder.and_(*(builder.bitcast(value, _I64S) for value in values))
    return _count_bits(builder, builder.and_(both, repeat(builder, I64((1 << WORD_BITS) - 1))))


def _count_bits(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
    counts = call(builder, f"llvm.ctpop.v{WIDTH}i64", _I64S, words)
    whole = repeat(builder, LANES.llvm.element(2.0**52))  # its last bit counts 1
    return builder.fsub(builder.bitcast(builder.or_(counts, builder.bitcast(whole, _I64S)), LANES.llvm), whole)
