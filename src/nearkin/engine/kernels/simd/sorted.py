"""The operations of a sorted list that is held in SIMD registers."""

from llvmlite import ir

from nearkin.engine.compile.decorators import inlined
from nearkin.engine.compile.intrinsics import primitive
from nearkin.engine.kernels.simd.f64 import by_parts
from nearkin.engine.kernels.simd.ir import I32, I64, LANES, MASK, PART
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.runtime.layout import WIDTH

_REGISTERS = WIDTH // PART


@inlined
def interleaved_lane(slot: int) -> int:
    """Return the lane of a slot in a list that is interleaved across the registers, which makes `shift_in` cheap."""
    return nonneg(slot) % _REGISTERS * PART + nonneg(slot) // _REGISTERS


@primitive(LANES, LANES, LANES)
def shift_in(builder: ir.IRBuilder, value: ir.Value, first: ir.Value) -> ir.Value:
    """`shift_in(x, first)`: the `interleaved_lane` list x moved up by one slot, behind the first lane of `first`."""
    picks = [WIDTH, *range(WIDTH - PART, WIDTH - 1), *range(WIDTH - PART)]
    return builder.shuffle_vector(value, first, ir.VectorType(I32, WIDTH)(picks))


@primitive(MASK, LANES, LANES, LANES, LANES)
def lex_greater(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`lex_greater(a, i, b, j)`: whether (a, i) sorts after (b, j). None may be negative, and NaN sorts last."""

    def compare(builder: ir.IRBuilder, *parts: ir.Value) -> ir.Value:
        a, i, b, j = (builder.bitcast(part, ir.VectorType(I64, PART)) for part in parts)
        return builder.icmp_signed(">", builder.sub(a, builder.sext(builder.icmp_signed(">", i, j), a.type)), b)

    return by_parts(compare)(builder, *values)
