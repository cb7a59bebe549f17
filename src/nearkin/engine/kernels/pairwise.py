"""Fill a matrix of distances, in tiles that stay in the cache (loop blocking)."""

from nearkin.arrays import Floats, Floats2D, Floats3D, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.simd.f64 import Lanes, gather, store, transpose
from nearkin.engine.kernels.simd.ir import PART
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.kernels.terms import add_terms, exact_distances, unweighted_sum
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH

_VALUES_IN_CACHE = 3000
_BAND = 16  # rows that share a tile of columns. With more, their new pages would leave the cache before they are filled


@kernel
def register_doubles() -> int:
    """Return how many float64 values this form computes at a time."""
    return PART


@kernel
def mirror_matrix(out: Floats2D, positions: Ints1D, first: int, stop: int) -> None:
    """Fill some rows of a symmetric matrix from the other side, up to the last whole vector before the diagonal."""
    for band in range(0, stop, 8 * WIDTH):
        for row in range(first, stop):
            for start in range(band, min(band + 8 * WIDTH, row - WIDTH + 1), WIDTH):
                store(out, row, start, gather(out, positions[nonneg(start) :], row))


@kernel
def fill_matrix(
    plan: Plan,
    rows: Floats2D,
    columns: Floats2D,
    count: int,
    firsts: Ints1D,
    offsets: Ints1D,
    out: Floats2D,
    tail: Floats2D,
) -> None:
    """Write each row's distances to the columns from its first on, to `out[0, offset + column]`."""
    tile = max(1, _VALUES_IN_CACHE // len(columns) // WIDTH) * WIDTH
    for band in range(0, len(rows), _BAND):
        for tile_start in range(firsts[band] // tile * tile, count, tile):
            for i in range(band, min(band + _BAND, len(rows))):
                span = max(tile_start, firsts[i]), min(tile_start + tile, count)
                _fill_run(plan, rows[i], columns, span, out, offsets[i], tail)


@inlined
def _fill_run(plan: Plan, a: Floats, b: Floats, span: tuple[int, int], out: Floats, offset: int, tail: Floats) -> None:
    first, stop = span
    if plan.unweighted and plan.averaged and not plan.has_missing:  # hoists the default distance's branches
        while first + WIDTH <= stop:
            store(out, 0, offset + first, unweighted_sum(plan, a, b, first, 1.0)[0] / plan.weight)
            first += WIDTH
    for start in range(first, stop, WIDTH):
        total, compared = add_terms(plan, a, b, start)
        store_first(out, 0, offset + start, exact_distances(plan, a, b, start, total, compared, -1), stop - start, tail)


@inlined
def store_first(out: Floats, row: int, start: int, values: Lanes, count: int, tail: Floats) -> None:
    """Store at most `count` lanes. Fewer than all go by way of `tail`."""
    if count >= WIDTH:
        store(out, row, start, values)
    else:
        store(tail, 0, 0, values)
        for lane in range(count):
            out[row, start + lane] = tail[0, lane]


@kernel
def fill_paired(plan: Plan, a: Floats2D, b: Floats2D, out: Floats2D, picks: Ints1D, scratch: Floats3D) -> None:
    """Write the distance between the rows of a and b at each position to `out[0]`."""
    for start in range(0, len(a), WIDTH):
        for lane in range(WIDTH):
            picks[lane] = min(start + lane, len(a) - 1)
        transpose(a, picks, scratch[0], 0)
        transpose(b, picks, scratch[1], 0)
        _fill_run(plan, scratch[0], scratch[1], (0, min(WIDTH, len(a) - start)), out, start, scratch[2])
