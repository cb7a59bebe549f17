"""Distances between all pairs of rows, or between paired rows."""

from collections.abc import Iterator

import numpy as np

from nearkin.engine.emit import PART, WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import gather, natural, store, transpose
from nearkin.engine.layout import CELLS_PER_BLOCK, by_column
from nearkin.engine.memory import aligned, empty_matrix
from nearkin.engine.packing import packed
from nearkin.engine.plan import Floats, Ints, Plan, has_gaps
from nearkin.engine.terms import add_terms, bare_sum, distances
from nearkin.engine.threads import run_blocks, slices

_TERMS_PER_BLOCK = 1 << 25  # some milliseconds: long beside a thread's start, short beside a wait after Ctrl-C
_CELLS_IN_CACHE = 3000
_BAND = 16  # rows that share a tile of columns. With more, their new pages would leave the cache before they are filled
_WORTH_MIRRORING = 3 * PART  # cells: with fewer, computing a distance again is quicker than copying it
_MIRRORED = 512  # rows at a time


def pairwise(plan: Plan, a: Floats, b: Floats, n_jobs: int | None = None) -> Floats:
    """Return the distance from each row of a to each row of b."""
    (plan, a, b), count = _prepared(plan, a, b), len(b)
    if a is not b or (plan.plain and plan.p in (1, 2) and len(plan.terms) * (1 + plan.gappy) < _WORTH_MIRRORING):
        return against(plan, a, by_column(b), count, n_jobs)
    out, positions = empty_matrix(count, count), np.arange(count)
    _fill(plan, a, by_column(a), count, positions // WIDTH * WIDTH, positions * count, out, n_jobs)
    run_blocks(lambda rows: _mirror(out, positions, rows.start, rows.stop), slices(count, _MIRRORED)[::-1], n_jobs)
    return out


def _prepared(plan: Plan, a: Floats, b: Floats) -> tuple[Plan, Floats, Floats]:
    return packed(plan.given(has_gaps(a) or has_gaps(b)), a, b)


@kernel
def _mirror(out: Floats, positions: Ints, first: int, stop: int) -> None:
    """Fill some rows of a symmetric matrix from the other side, up to the last whole vector before the diagonal."""
    for band in range(0, stop, 8 * WIDTH):
        for row in range(first, stop):
            for start in range(band, min(band + 8 * WIDTH, row - WIDTH + 1), WIDTH):
                store(out, row, start, gather(out, positions[natural(start) :], row))


def chunks(plan: Plan, a: Floats, b: Floats, size: int, n_jobs: int | None = None) -> Iterator[Floats]:
    """Yield the matrix of `pairwise`, `size` rows at a time."""
    plan, a, b = _prepared(plan, a, b)
    columns = by_column(b)
    for chunk in slices(len(a), size):
        yield against(plan, a[chunk], columns, len(b), n_jobs)


def against(plan: Plan, rows: Floats, columns: Floats, count: int, n_jobs: int | None = None) -> Floats:
    """Return the distances from some rows to the first `count` of a table that is stored by column."""
    out = empty_matrix(len(rows), count)
    _fill(plan, rows, columns, count, np.zeros(len(rows), np.int64), np.arange(len(rows)) * count, out, n_jobs)
    return out


def condensed(plan: Plan, rows: Floats, n_jobs: int | None = None) -> Floats:
    """Return the distance from each row to each later one, in the order of SciPy's `pdist`."""
    (plan, rows, _), count = _prepared(plan, rows, rows), len(rows)
    out = empty_matrix(count * (count - 1) // 2)
    firsts = np.arange(1, count + 1)
    _fill(plan, rows, by_column(rows), count, firsts, np.cumsum(count - firsts) - count, out, n_jobs)
    return out


def _fill(
    plan: Plan, rows: Floats, columns: Floats, count: int, firsts: Ints, offsets: Ints, out: Floats, n_jobs: int | None
) -> None:
    """Write each row's distances to the `count` columns, from its own first one on, to `out.flat[offset + column]`."""
    flat = out.reshape(1, -1)

    def work(block: slice) -> None:
        _fill_block(plan, rows[block], columns, count, firsts[block], offsets[block], flat, np.empty((1, WIDTH)))

    run_blocks(work, slices(len(rows), max(4, _TERMS_PER_BLOCK // max(1, count * len(columns)))), n_jobs)


@kernel
def _fill_block(
    plan: Plan, rows: Floats, columns: Floats, count: int, firsts: Ints, offsets: Ints, out: Floats, tail: Floats
) -> None:
    tile = max(1, _CELLS_IN_CACHE // len(columns) // WIDTH) * WIDTH
    for band in range(0, len(rows), _BAND):
        for tile_start in range(firsts[band] // tile * tile, count, tile):
            for i in range(band, min(band + _BAND, len(rows))):
                span = max(tile_start, firsts[i]), min(tile_start + tile, count)
                _fill_run(plan, rows[i], columns, span, out, offsets[i], tail)


@inlined
def _fill_run(plan: Plan, a: Floats, b: Floats, span: tuple[int, int], out: Floats, offset: int, tail: Floats) -> None:
    first, stop = span
    if plan.bare and plan.averaged and not plan.gappy:  # the default distance doesn't ask again for each vector
        while first + WIDTH <= stop:
            store(out, 0, offset + first, bare_sum(plan, a, b, first, 1.0)[0] / plan.weight)
            first += WIDTH
    for start in range(first, stop, WIDTH):
        total, compared = add_terms(plan, a, b, start)
        found = distances(plan, a, b, start, total, compared, -1)
        if start + WIDTH <= stop:
            store(out, 0, offset + start, found)
        else:
            store(tail, 0, 0, found)
            for lane in range(stop - start):
                out[0, offset + start + lane] = tail[0, lane]


def paired(plan: Plan, a: Floats, b: Floats, n_jobs: int | None = None) -> Floats:
    """Return the distance from each row of a to the row of b at the same position."""
    plan, out = plan.given(gaps=True), np.empty(len(a))

    def work(block: slice) -> None:
        scratch = aligned((3, a.shape[1], WIDTH))
        _fill_paired(plan, a[block], b[block], out[None, block], np.zeros(WIDTH, np.int64), scratch)

    run_blocks(work, slices(len(a), max(WIDTH, CELLS_PER_BLOCK // a.shape[1])), n_jobs)
    return out


@kernel
def _fill_paired(plan: Plan, a: Floats, b: Floats, out: Floats, picks: Ints, scratch: Floats) -> None:
    for start in range(0, len(a), WIDTH):
        for lane in range(WIDTH):
            picks[lane] = min(start + lane, len(a) - 1)
        transpose(a, picks, scratch[0], 0)
        transpose(b, picks, scratch[1], 0)
        _fill_run(plan, scratch[0], scratch[1], (0, min(WIDTH, len(a) - start)), out, start, scratch[2])
