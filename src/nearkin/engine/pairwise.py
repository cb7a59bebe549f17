"""Distances between all pairs of rows, or between paired rows."""

from collections.abc import Iterator

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.packing import packed
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import VALUES_PER_BLOCK, WIDTH, by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned, empty_matrix
from nearkin.engine.runtime.threads import run_blocks, slices

_TERMS_PER_BLOCK = 1 << 25  # some milliseconds: enough to pay for a thread, and short enough for Ctrl-C
_WORTH_MIRRORING = 3  # features for each float64 of a register; with fewer, computing a distance beats copying it
_MIRRORED = 512  # rows at a time


def matrix(plan: Plan, a: Floats, b: Floats) -> Floats:
    """Return the distance from each row of a to each row of b."""
    (plan, a, b), count = packed(plan, a, b), len(b)
    few = len(plan.terms) * (1 + plan.has_missing) < _WORTH_MIRRORING * kernels.register_doubles()
    if a is not b or (plan.obeys_triangle and plan.p in (1, 2) and few):
        return against(plan, a, by_column(b), count)
    out, positions = empty_matrix(count, count), np.arange(count)
    _fill(plan, a, by_column(a), count, positions // WIDTH * WIDTH, positions * count, out)
    run_blocks(
        lambda rows: kernels.mirror_matrix(out, positions, rows.start, rows.stop), slices(count, _MIRRORED)[::-1]
    )
    return out


def chunks(plan: Plan, a: Floats, b: Floats, size: int) -> Iterator[Floats]:
    """Yield the `matrix`, `size` rows at a time."""
    plan, a, b = packed(plan, a, b)
    columns = by_column(b)
    for chunk in slices(len(a), size):
        yield against(plan, a[chunk], columns, len(b))


def against(plan: Plan, rows: Floats, columns: Floats, count: int) -> Floats:
    """Return the distances from some rows to the first `count` of a table that is stored by column."""
    out = empty_matrix(len(rows), count)
    _fill(plan, rows, columns, count, np.zeros(len(rows), np.int64), np.arange(len(rows)) * count, out)
    return out


def condensed(plan: Plan, rows: Floats) -> Floats:
    """Return the distance from each row to each later one, in the order of SciPy's `pdist`."""
    (plan, rows, _), count = packed(plan, rows, rows), len(rows)
    out = empty_matrix(count * (count - 1) // 2)
    firsts = np.arange(1, count + 1)
    _fill(plan, rows, by_column(rows), count, firsts, np.cumsum(count - firsts) - count, out)
    return out


def _fill(plan: Plan, rows: Floats, columns: Floats, count: int, firsts: Ints, offsets: Ints, out: Floats) -> None:
    """Write each row's distances to the `count` columns, from its own first one on, to `out.flat[offset + column]`."""
    flat = out.reshape(1, -1)

    def work(block: slice) -> None:
        kernels.fill_matrix(
            plan, rows[block], columns, count, firsts[block], offsets[block], flat, np.empty((1, WIDTH))
        )

    run_blocks(work, slices(len(rows), max(4, _TERMS_PER_BLOCK // max(1, count * len(columns)))))


def paired(plan: Plan, a: Floats, b: Floats) -> Floats:
    """Return the distance from each row of a to the row of b at the same position."""
    plan.check_rows(a, b)
    if len(a) != len(b):
        raise ValueError(f"Paired rows must be as many, not {len(a)} and {len(b)}.")
    plan, out = plan.with_missing(True), np.empty(len(a))

    def work(block: slice) -> None:
        scratch = aligned((3, a.shape[1], WIDTH))
        kernels.fill_paired(plan, a[block], b[block], out[None, block], np.zeros(WIDTH, np.int64), scratch)

    run_blocks(work, slices(len(a), max(WIDTH, VALUES_PER_BLOCK // a.shape[1])))
    return out
