"""Work on the bits of float64 lanes, from which `pow` is built."""

from llvmlite import ir
from numba import types

from nearkin.engine.compile.intrinsics import primitive
from nearkin.engine.kernels.simd.f64 import vmax, vmin
from nearkin.engine.kernels.simd.ir import I32, I64, LANES, repeat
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
