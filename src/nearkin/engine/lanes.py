"""Sixteen float64 values as one Numba value.

Arithmetic and comparisons work lane by lane, and a number stands for sixteen copies of itself. LLVM turns them
into whatever vectors the CPU has. Nothing is fused or reordered, so every CPU gives the same bits.
Whole numbers that are loaded from an array travel as their bits, for `follows` and `where` to work on.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_cast

from nearkin.engine.emit import (
    BYTE,
    INT,
    LANES,
    MASK,
    PART,
    WIDTH,
    WORD,
    Vector,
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
from nearkin.engine.jit import inlined

_WORDS = ir.VectorType(WORD, WIDTH)
_QUARTER, _PARTS = WIDTH // 4, WIDTH // PART

Lanes: TypeAlias = Any
Mask: TypeAlias = Any


@lower_cast(types.Number, Vector)
def _broadcast(context: Any, builder: ir.IRBuilder, kind: Any, vector: Vector, value: ir.Value) -> ir.Value:
    return repeat(builder, context.cast(builder, value, kind, types.float64 if vector == LANES else types.float32))


def define_operators(names: str, result: Vector, operand: Vector, emit: Callable[..., Any]) -> None:
    """Give a vector type the operators that have these names in the module `operator`."""
    for name in names.split():
        primitive(result, operand, operand)(emit, getattr(operator, name))


def _parts(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    return cgutils.unpack_tuple(builder, value) if value.type == MASK.llvm else split(builder, value)


def _by_parts(emit: Callable[..., Any]) -> Callable[..., Any]:
    def whole(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
        parts = [emit(builder, *each) for each in zip(*(_parts(builder, value) for value in operands), strict=True)]
        return cgutils.pack_array(builder, parts) if parts[0].type == MASK.llvm.element else join(builder, parts)

    return whole


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        # The fence keeps LLVM from comparing all parts as one, and then taking the result apart bit by bit.
        return builder.fcmp_ordered(symbol, call(builder, f"llvm.arithmetic.fence.v{PART}f64", a.type, a), b)

    return _by_parts(compare)


define_operators("add iadd", LANES, LANES, ir.IRBuilder.fadd)
define_operators("sub isub", LANES, LANES, ir.IRBuilder.fsub)
define_operators("mul imul", LANES, LANES, ir.IRBuilder.fmul)
define_operators("truediv", LANES, LANES, ir.IRBuilder.fdiv)
define_operators("and_", MASK, MASK, _by_parts(ir.IRBuilder.and_))
define_operators("or_", MASK, MASK, _by_parts(ir.IRBuilder.or_))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    define_operators(_name, MASK, LANES, _comparison(_symbol))


@primitive(LANES, LANES)
def splat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`splat(x)`: the number x in every lane."""
    return value


@primitive(LANES, types.Array, types.intp, types.intp)
def load(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value) -> ir.Value:
    """`load(array, row, start)`: `array[row, start : start + WIDTH]`, or copies of `array[row]` if it is 1-D."""
    if array.shape.type.count == 1:
        return builder.bitcast(repeat(builder, builder.load(builder.gep(array.data, [row]))), LANES.llvm)
    return read(builder, address(builder, array, row, start), LANES.llvm)


@primitive(LANES, types.Array, types.intp)
def load_run(builder: ir.IRBuilder, array: Any, start: ir.Value) -> ir.Value:
    """`load_run(array, start)`: `array[start : start + WIDTH]`."""
    return read(builder, builder.gep(array.data, [start]), LANES.llvm)


@primitive(types.none, types.Array, types.intp, types.intp, LANES)
def store(builder: ir.IRBuilder, array: Any, row: ir.Value, start: ir.Value, value: ir.Value) -> None:
    """`store(array, row, start, x)`: `array[row, start : start + WIDTH] = x`."""
    write(builder, address(builder, array, row, start), value)


def _build(builder: ir.IRBuilder, pointer_of: Callable[[ir.Value], ir.Value]) -> ir.Value:
    vector = LANES.llvm(None)
    for lane in map(WORD, range(WIDTH)):
        vector = builder.insert_element(vector, read(builder, pointer_of(lane), LANES.llvm.element), lane)
    return vector


@primitive(LANES, types.Array, types.Array, types.intp)
def gather(builder: ir.IRBuilder, array: Any, rows: Any, column: ir.Value) -> ir.Value:
    """`gather(array, rows, column)`: `array[rows[:WIDTH], column]`."""
    return _build(builder, lambda lane: address(builder, array, builder.load(builder.gep(rows.data, [lane])), column))


@primitive(types.none, types.Array, types.Array, types.Array, types.intp)
def transpose(builder: ir.IRBuilder, array: Any, rows: Any, out: Any, start: ir.Value) -> None:
    """`transpose(array, rows, out, start)`: `out[:, start : start + WIDTH] = array[rows[:WIDTH]].T`."""
    picks = [builder.load(builder.gep(rows.data, [WORD(lane)])) for lane in range(WIDTH)]
    starts = [address(builder, array, row, WORD(0)) for row in picks]
    width, two = builder.extract_value(array.shape, 1), ir.VectorType(ir.DoubleType(), 2)
    with cgutils.for_range_slice(builder, WORD(1), width, WORD(2)) as (odd, _):
        even = builder.sub(odd, WORD(1))
        for lane in range(0, WIDTH, _QUARTER):  # two columns of four rows take four loads and two shuffles
            a, b, c, d = (read(builder, builder.gep(row, [even]), two) for row in starts[lane : lane + _QUARTER])
            pairs = join(builder, [a, c]), join(builder, [b, d])
            for column, picks in (even, [0, 4, 2, 6]), (odd, [1, 5, 3, 7]):
                values = builder.shuffle_vector(*pairs, ir.VectorType(INT, _QUARTER)(picks))
                write(builder, builder.gep(address(builder, out, column, start), [WORD(lane)]), values)
    with builder.if_then(builder.trunc(width, ir.IntType(1))):
        last = builder.sub(width, WORD(1))
        values = _build(builder, lambda lane: builder.gep(starts[lane.constant], [last]))
        write(builder, address(builder, out, last, start), values)


@primitive(types.none, types.Array, types.intp)
def prefetch(builder: ir.IRBuilder, array: Any, row: ir.Value) -> None:
    """`prefetch(array, row)`: start bringing a row into the cache."""

    def fetch(pointer: ir.Value) -> None:
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT(0), INT(2), INT(1))

    if array.shape.type.count == 1:
        return fetch(builder.gep(array.data, [row]))
    length = builder.extract_value(array.shape, 1)
    with cgutils.for_range_slice(builder, WORD(0), builder.add(length, WORD(7)), WORD(8)) as (start, _):
        fetch(address(builder, array, row, start))


@inlined
def dealt(slot: int) -> int:
    """Return the lane of a slot in a list that is dealt out to the registers in turn, which makes `pushed` cheap."""
    return natural(slot) % _PARTS * PART + natural(slot) // _PARTS


@primitive(LANES, LANES, LANES)
def pushed(builder: ir.IRBuilder, value: ir.Value, first: ir.Value) -> ir.Value:
    """`pushed(x, first)`: the `dealt` list x moved up by one slot, behind the first lane of `first`."""
    picks = [WIDTH, *range(WIDTH - PART, WIDTH - 1), *range(WIDTH - PART)]
    return builder.shuffle_vector(value, first, ir.VectorType(INT, WIDTH)(picks))


@primitive(MASK, LANES, LANES, LANES, LANES)
def follows(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`follows(a, i, b, j)`: whether the pair (a, i) sorts after (b, j). None may be negative, and NaN sorts last."""

    def compare(builder: ir.IRBuilder, *parts: ir.Value) -> ir.Value:
        a, i, b, j = (builder.bitcast(part, ir.VectorType(WORD, PART)) for part in parts)
        return builder.icmp_signed(">", builder.sub(a, builder.sext(builder.icmp_signed(">", i, j), a.type)), b)

    return _by_parts(compare)(builder, *values)


@primitive(LANES, types.Array, LANES)
def take(builder: ir.IRBuilder, array: Any, positions: ir.Value) -> ir.Value:
    """`take(array, x)`: `array[int(x)]`."""
    whole = builder.fptosi(positions, ir.VectorType(INT, WIDTH))
    return _build(builder, lambda lane: builder.gep(array.data, [builder.extract_element(whole, lane)]))


@primitive(LANES, MASK, LANES, LANES)
def where(builder: ir.IRBuilder, mask: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """`where(mask, a, b)`, as in NumPy."""
    return _by_parts(ir.IRBuilder.select)(builder, mask, a, b)


@primitive(LANES, LANES, LANES)
def lesser(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`lesser(a, b)`: the minimum, or b if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@primitive(LANES, LANES, LANES)
def greater(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`greater(a, b)`: the maximum, or b if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(LANES, LANES)
def magnitude(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`magnitude(x)`: the absolute value."""
    return call(builder, f"llvm.fabs.v{WIDTH}{value.type.element.intrinsic_name}", value.type, value)


@primitive(LANES, LANES)
def sqrt(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`sqrt(x)`: the square root."""
    return call(builder, f"llvm.sqrt.v{WIDTH}{value.type.element.intrinsic_name}", value.type, value)


@primitive(LANES, LANES, types.intp)
def shifted(builder: ir.IRBuilder, value: ir.Value, places: ir.Value) -> ir.Value:
    """`shifted(x, places)`: the floats whose bits are x's moved left, or right if `places` is negative."""
    words, right = builder.bitcast(value, _WORDS), builder.icmp_signed("<", places, WORD(0))
    moved = builder.lshr(words, repeat(builder, builder.neg(places))), builder.shl(words, repeat(builder, places))
    return builder.bitcast(builder.select(right, *moved), LANES.llvm)


@primitive(LANES, LANES, types.int64, types.int64)
def patched(builder: ir.IRBuilder, value: ir.Value, keep: ir.Value, put: ir.Value) -> ir.Value:
    """`patched(x, keep, put)`: the floats whose bits are `x & keep | put`."""
    kept = builder.and_(builder.bitcast(value, _WORDS), repeat(builder, keep))
    return builder.bitcast(builder.or_(kept, repeat(builder, put)), LANES.llvm)


@primitive(LANES, LANES, LANES, LANES)
def scaled_bits(builder: ir.IRBuilder, value: ir.Value, factor: ir.Value, offset: ir.Value) -> ir.Value:
    """`scaled_bits(x, factor, offset)`: the finite floats whose high halves are about x's times factor, plus offset."""
    singles, halves, half = (
        ir.VectorType(ir.FloatType(), WIDTH),
        ir.VectorType(INT, WIDTH),
        repeat(builder, WORD(32)),
    )
    high = builder.sitofp(builder.trunc(builder.lshr(builder.bitcast(value, _WORDS), half), halves), singles)
    high = builder.fadd(builder.fmul(high, builder.fptrunc(factor, singles)), builder.fptrunc(offset, singles))
    high = lesser(builder, greater(builder, high, singles(None)), repeat(builder, singles.element(0x7FE00000)))
    return builder.bitcast(builder.shl(builder.zext(builder.fptosi(high, halves), _WORDS), half), LANES.llvm)


@primitive(LANES, LANES, LANES)
def differing_bytes(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
    """`differing_bytes(a, b)`: in how many of their eight bytes two floats differ."""
    a, b = (builder.bitcast(value, ir.VectorType(BYTE, 8 * WIDTH)) for value in values)
    flags = call(builder, f"llvm.umin.v{8 * WIDTH}i8", a.type, builder.xor(a, b), repeat(builder, BYTE(1), 8 * WIDTH))
    counts = call(builder, f"llvm.ctpop.v{WIDTH}i64", _WORDS, builder.bitcast(flags, _WORDS))
    whole = repeat(builder, LANES.llvm.element(2.0**52))  # its last bit counts 1
    return builder.fsub(builder.bitcast(builder.or_(counts, builder.bitcast(whole, _WORDS)), LANES.llvm), whole)


@primitive(types.float64, LANES)
def total_of(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`total_of(x)`: the sum of the lanes, added pairwise."""
    while value.type.count > 1:
        value = builder.fadd(*split(builder, value, value.type.count // 2))
    return builder.extract_element(value, INT(0))


@primitive(types.float64, LANES)
def least_of(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`least_of(x)`: the least of the lanes, of which none may be NaN."""
    while value.type.count > 1:
        value = lesser(builder, *split(builder, value, value.type.count // 2))
    return builder.extract_element(value, INT(0))


@primitive(types.int64, MASK)
def bits(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """`bits(mask)`: an integer with one bit for each true lane."""
    return pack_bits(builder, _parts(builder, mask))


@primitive(types.int64, types.int64)
def lowest_bit(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """`lowest_bit(word)`: the position of the lowest set bit."""
    return builder.and_(builder.cttz(word, cgutils.true_bit), WORD(63))


@primitive(types.int64, types.int64)
def count_bits(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """`count_bits(word)`: the number of set bits."""
    return builder.ctpop(word)


@primitive(types.int64, types.int64)
def natural(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """`natural(n)`: n, which must not be negative. As an index, it then needs no code to count from the end."""
    return builder.and_(number, WORD(2**62 - 1))
