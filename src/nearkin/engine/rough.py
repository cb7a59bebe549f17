"""Add up the terms between sixteen queries and a row or box of a sketch, in a few instructions for each cell.

A rough sum may fall short of the true one by any amount, which only costs time, but never exceeds its `reach_of`.
It leaves out what a query's own gaps add to all its sums alike, which would drown their differences. In an averaged
plan it is the mean times the weight that the query has observed.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import (
    Lanes,
    bits,
    count_bits,
    greater,
    lesser,
    load,
    lowest_bit,
    magnitude,
    natural,
    splat,
    sqrt,
    where,
)
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Plan
from nearkin.engine.singles import TAG_BITS, Singles, line, narrowed, run_of, set_line, spread
from nearkin.engine.sketch import Rough, Sketch, coordinates
from nearkin.engine.terms import SLACK, combined
from nearkin.engine.tree import TILE, Tree

Pair = tuple[Singles, Singles]
Form = tuple[float, bool, bool]  # p, and whether there may be bends and gaps
Visit = tuple[int, int, int, Singles]  # a node, a bit for each row to try and each lane that needs it, and the reach

_MARGIN = 2.0 ** (TAG_BITS - 23)  # as much as a tag changes a sum, and far more than adding up does
_FEW_LANES = 5  # for more, testing a tile lane by lane saves nothing
_NEGLIGIBLE = 1e-20  # smaller sums may have underflowed

# The rows of Probes.totals.
_OBSERVED, _NEEDED = 0, 1  # the weight that the query has, and that a row must share with it
_ERROR = 2  # how far rounded coordinates can move a sum, or at p = 2 its root
_FLOOR = 3  # and what is added to that for underflow, and for the slack of a limit


class Probes(NamedTuple):
    """Sixteen queries on a sketch, by cell and lane."""

    points: Rough
    weights: Rough  # 0 where the query has a gap
    caps: Rough  # two for each cell: the most that its term can be, and the most if the row has a gap
    totals: Rough

    @classmethod
    def empty(cls, width: int) -> Self:
        """Allocate the memory."""
        lines = aligned((4 * width + _FLOOR + 1, WIDTH), np.float32)
        return cls(lines[:width], lines[width : 2 * width], lines[2 * width : 4 * width], lines[4 * width :])


@inlined
def aim(plan: Plan, sketch: Sketch, probes: Probes, cells: Floats, needed: Lanes) -> Lanes:
    """Place sixteen queries, given by column. Return what their rough sums leave out."""
    observed, error, left_out = spread(0.0), spread(0.0), splat(0.0)
    for cell in range(len(cells)):
        set_line(probes.points, cell, coordinates(sketch, cell, load(cells, cell, 0)))
        axis, size = sketch.axes[cell], magnitude(line(probes.points, cell))
        present = size <= math.inf
        cap, weight = where(present, axis.cap, 0.0), where(present, axis.weight, 0.0)
        if plan.p == math.inf:
            cap = where(present, cap, axis.missing)
        else:
            left_out += where(load(cells, cell, 0) < math.inf, 0.0, axis.missing)
        set_line(probes.caps, 2 * cell, cap)
        set_line(probes.caps, 2 * cell + 1, lesser(cap, axis.missing))
        set_line(probes.weights, cell, weight)
        observed += weight
        stretch = plan.weight / axis.weight if plan.averaged and plan.gappy else 1.0  # a mean may be of one cell
        error += _raised(where(present, size, 0.0) * axis.rounding, plan.p) * stretch
    set_line(probes.totals, _OBSERVED, observed)
    set_line(probes.totals, _NEEDED, greater(narrowed(needed) * (1 - _MARGIN), _NEGLIGIBLE))
    set_line(probes.totals, _ERROR, sqrt(error) if plan.p == 2.0 else error)
    set_line(probes.totals, _FLOOR, narrowed(left_out * (SLACK**4 - 1) + _NEGLIGIBLE))
    return left_out


@inlined
def reach_of(plan: Plan, probes: Probes, total: Singles, times: float) -> Singles:
    """Return the most that a rough sum can be, given the true one, allowing for its errors some times over."""
    total = total * (1 + times * _MARGIN) + line(probes.totals, _FLOOR) * times
    error = line(probes.totals, _ERROR) * times
    return _raised(sqrt(greater(total, 0.0)) + error, 2.0) if plan.p == 2.0 else total + error


@inlined
def reach_of_limits(plan: Plan, probes: Probes, limits: Lanes) -> Singles:
    """Return the most that a rough sum can be, given each query's `LIMIT` less what is left out."""
    weight = line(probes.totals, _OBSERVED) if plan.averaged else spread(1.0)
    return reach_of(plan, probes, narrowed(limits) * weight, 1.0)


@inlined
def _raised(gap: Singles, p: float) -> Singles:
    return gap * gap if p == 2.0 else sqrt(magnitude(gap)) if p == 0.5 else magnitude(gap)


@inlined
def _term(sketch: Sketch, cell: int, gap: Singles, cap: Singles, form: Form) -> Singles:
    p, bent, _ = form
    term, bend = _raised(gap, p), sketch.axes[cell].bend
    return lesser(term / (term * bend + 1.0) if bent and bend else term, cap)  # a NaN gives the cap


@inlined
def _with_box(tree: Tree, sketch: Sketch, probes: Probes, at: int, cell: int, total: Singles, form: Form) -> Singles:
    p, _, gappy = form
    x, low, high = line(probes.points, cell), sketch.boxes[at, cell, 0], sketch.boxes[at, cell, 1]
    cap = line(probes.caps, 2 * cell + (gappy & tree.gaps[at, cell]))
    return combined(total, _term(sketch, cell, x - lesser(greater(x, low), high), cap, form), p)


@inlined
def _with_row(sketch: Sketch, probes: Probes, row: int, cell: int, sums: Pair, form: Form) -> Pair:
    (total, shared), (p, _, gappy), y = sums, form, spread(sketch.columns[cell, row])
    term = _term(sketch, cell, line(probes.points, cell) - y, line(probes.caps, 2 * cell), form)
    if gappy:
        term = where(y <= math.inf, term, line(probes.caps, 2 * cell + 1))
        shared += where(y <= math.inf, line(probes.weights, cell), 0.0)
    return combined(total, term, p), shared


@step
def rough_bounds(plan: Plan, tree: Tree, sketch: Sketch, probes: Probes, a: int, b: int) -> Pair:
    """Return the least rough sums for any row of each of two nodes."""
    # With constants for its options, the compiler makes a loop without branches for each common plan.
    if plan.plain and plan.p == 1.0:
        return _add_boxes(tree, sketch, probes, natural(a), natural(b), (1.0, False, True))
    if plan.plain and plan.p == 2.0:
        return _add_boxes(tree, sketch, probes, natural(a), natural(b), (2.0, False, True))
    return _add_boxes(tree, sketch, probes, natural(a), natural(b), (plan.p, True, True))


@inlined
def _add_boxes(tree: Tree, sketch: Sketch, probes: Probes, a: int, b: int, form: Form) -> Pair:
    to_a = to_b = spread(0.0)
    for cell in range(len(sketch.axes)):
        to_a = _with_box(tree, sketch, probes, a, cell, to_a, form)
        to_b = _with_box(tree, sketch, probes, b, cell, to_b, form)
    return to_a, to_b


@inlined
def rough_sums(plan: Plan, tree: Tree, sketch: Sketch, probes: Probes, visit: Visit, out: Rough) -> int:
    """Write the rough sums for those of a visit's rows that may be in reach, and return a bit for each of them."""
    if plan.plain and plan.p == 1.0 and plan.gappy:
        return _add_rows(plan, tree, sketch, probes, visit, out, (1.0, False, True))
    if plan.plain and plan.p == 1.0:
        return _add_rows(plan, tree, sketch, probes, visit, out, (1.0, False, False))
    if plan.plain and plan.p == 2.0 and not plan.gappy:
        return _add_rows(plan, tree, sketch, probes, visit, out, (2.0, False, False))
    return _add_rows(plan, tree, sketch, probes, visit, out, (plan.p, True, plan.gappy))


@inlined
def _add_rows(plan: Plan, tree: Tree, sketch: Sketch, probes: Probes, visit: Visit, out: Rough, form: Form) -> int:
    (at, rows, lanes, reach), (_, _, gappy) = visit, form
    start, varying = natural(tree.nodes[at].start), tree.nodes[at].varying
    total = shared = spread(0.0)
    cells = ~varying & ((2 << (len(sketch.axes) - 1)) - 1)  # in two steps, as a shift by 64 is undefined
    while cells:  # these are the same in all rows
        cell, cells = lowest_bit(cells), cells & (cells - 1)
        total = _with_box(tree, sketch, probes, at, cell, total, form)
        shared += line(probes.weights, cell) * (0.0 if tree.gaps[at, cell] else 1.0)
    if not gappy and count_bits(lanes) <= _FEW_LANES:
        set_line(out, 0, total)
        set_line(out, 1, reach)
        rows &= _rows_in_reach(sketch, probes, start, varying, lanes, out, form)

    rest = rows
    for slot in range(0, count_bits(rows), 4):
        first, rest = _next_row(start, rest)
        second, rest = _next_row(start, rest)
        third, rest = _next_row(start, rest)
        fourth, rest = _next_row(start, rest)
        a = b = c = d = total, shared
        cells = varying
        while cells:
            cell, cells = lowest_bit(cells), cells & (cells - 1)
            a = _with_row(sketch, probes, first, cell, a, form)
            b = _with_row(sketch, probes, second, cell, b, form)
            c = _with_row(sketch, probes, third, cell, c, form)
            d = _with_row(sketch, probes, fourth, cell, d, form)
        for offset, sums in enumerate((a, b, c, d)):
            set_line(out, slot + offset, _filled_up(probes, sums) if gappy and plan.averaged else sums[0])
    return rows


@inlined
def _next_row(start: int, rows: int) -> tuple[int, int]:
    return natural(start + lowest_bit(rows | 1 << TILE - 1)), rows & (rows - 1)


@inlined
def _rows_in_reach(
    sketch: Sketch, probes: Probes, start: int, varying: int, lanes: int, known: Rough, form: Form
) -> int:
    """Test a tile for one query at a time, with the rows in the lanes. `known` has their sums so far, and reaches."""
    (p, _, _), rows = form, 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        low = high = spread(known[0, lane])
        cells = varying
        while cells:
            cell, cells = lowest_bit(cells), cells & (cells - 1)
            x, cap = spread(probes.points[cell, lane]), spread(probes.caps[2 * cell, lane])
            low = combined(low, _term(sketch, cell, x - run_of(sketch.columns, cell, start), cap, form), p)
            high = combined(high, _term(sketch, cell, x - run_of(sketch.columns, cell, start + WIDTH), cap, form), p)
        rows |= bits(low <= known[1, lane]) | bits(high <= known[1, lane]) << WIDTH
    return rows


@inlined
def _filled_up(probes: Probes, sums: Pair) -> Singles:
    """Return a sum as if the row had all that the query has, or infinity if it has too little of that."""
    total, shared = sums
    return where(line(probes.totals, _NEEDED) <= shared, total * line(probes.totals, _OBSERVED) / shared, math.inf)
