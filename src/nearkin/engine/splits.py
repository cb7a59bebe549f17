"""Split rows in two, again and again, each time on the cell that adds most to their distances.

Splits keep equal values together, so the categories of a real table soon part, and each keeps its rows in their order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import (
    bits,
    count_bits,
    greater,
    least_of,
    load,
    lowest_bit,
    magnitude,
    natural,
    splat,
    total_of,
    transpose,
    where,
)
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import cell_gap

_SAMPLE = 8 * WIDTH  # rows of a large node, by which its split is chosen
_LABELS_FIRST = 4.0  # a split of labels leaves their whole gap between its sides, and one of numbers only a part
_OWN_BRANCH = 8  # this many rows that miss a split's cell get a branch of their own

NODE = np.dtype(
    [
        ("start", np.int64),  # its rows are order[start:stop]
        ("stop", np.int64),
        ("depth", np.int64),
        ("first", np.int64),  # the lowest of their positions
        ("left", np.int64),  # its children are left and left + 1; 0 for a tile
        ("cell", np.int64),  # the left child has the rows whose value of this cell is at most the pivot
        ("pivot", np.float64),
        ("varying", np.int64),  # a bit for each cell in which its rows differ, modulo 64
    ]
)


class _Scratch(NamedTuple):
    spare: Ints  # a slot for each row
    waiting: Ints  # a slot for each node
    sample: Ints  # (vector, lane): some rows of a node
    cells: Floats  # theirs, by column


def split_rows(
    plan: Plan, rows: Floats, order: Ints, start: int, stop: int, depth: int, largest: int
) -> NDArray[np.void]:
    """Split `order[start:stop]` in place into parts of at most `largest` rows, and return the nodes."""
    nodes = np.empty(2 * (stop - start), NODE)  # pages that stay unused cost nothing
    nodes[0] = start, stop, depth, 0, 0, 0, 0, 0
    spare, waiting = np.empty((2, stop - start + 1), np.int64)
    scratch = _Scratch(spare, waiting, np.empty((_SAMPLE // WIDTH, WIDTH), np.int64), aligned((rows.shape[1], _SAMPLE)))
    return nodes[: _split_nodes(plan, rows, order, nodes, largest, scratch)]


@kernel
def _split_nodes(
    plan: Plan, rows: Floats, order: Ints, nodes: NDArray[np.void], largest: int, scratch: _Scratch
) -> int:
    """Split the first node down to `largest` rows, depth first to stay in the cache. Return the number of nodes."""
    size, scratch.waiting[0], top = 1, 0, 1
    while top:
        top -= 1
        node = nodes[scratch.waiting[top]]
        members = order[node.start : node.stop]
        node.first, node.left = members[0], 0
        if len(members) <= largest:
            continue
        low = 0
        if not math.isnan(node.pivot):  # or the parent's rows were all equal already
            node.cell, node.pivot = _choose_split(plan, rows, members, scratch)
            low = _partition(rows, members, natural(node.cell), node.pivot, scratch.spare)
        if low == 0 or low == len(members):  # equal rows: halve them by position
            low = len(members) // 2
        for side, (start, stop) in enumerate(((node.start, node.start + low), (node.start + low, node.stop))):
            child = nodes[size + side]
            child.start, child.stop, child.depth, child.cell, child.pivot = start, stop, node.depth + 1, 0, node.pivot
            scratch.waiting[top + 1 - side] = size + side
        node.left, size, top = size, size + 2, top + 2
    return size


@inlined
def _choose_split(plan: Plan, rows: Floats, members: Ints, scratch: _Scratch) -> tuple[int, float]:
    """Return the cell with the largest gaps between some pairs of the rows, and a value that halves them."""
    size, cells = 2 * WIDTH if len(members) < 2 * _SAMPLE else _SAMPLE, scratch.cells
    vectors, stride = size // WIDTH, len(members) / size
    for vector in range(vectors):
        for lane in range(WIDTH):
            shuffled = natural(lane * (6 * vector + 1) + 5 * vector) % WIDTH  # so that pairs in sorted tables vary
            scratch.sample[vector, shuffled] = members[natural(int((lane * vectors + vector) * stride))]
        transpose(rows, scratch.sample[vector], cells, vector * WIDTH)

    best, widest = 0, 0.0
    for cell in range(len(cells)):
        terms = splat(0.0)
        for start in range(0, size, 2 * WIDTH):
            gap = greater(cell_gap(plan, cell, load(cells, cell, start), load(cells, cell, start + WIDTH)), 0.0)
            terms += gap * gap  # whatever p is, large gaps help a bound most
        weight = plan.terms[cell].weight
        spread = total_of(terms) * (weight if 1.5 < plan.p < math.inf else weight * weight)
        spread *= _LABELS_FIRST if cell < plan.mismatches else 1.0
        best, widest = cell if spread > widest else best, max(widest, spread)
    pivot = math.inf
    if widest == 0.0:
        best, pivot = _any_split(rows, members)
        if not pivot < math.inf:
            return best, pivot
    present = _count_up_to(cells, best, size, math.inf)
    if (size - present) * stride >= _OWN_BRANCH:
        return best, math.inf
    return best, _halving_value(cells, best, size, present, pivot)


@inlined
def _count_up_to(cells: Floats, cell: int, size: int, value: float) -> int:
    count = 0
    for start in range(0, size, WIDTH):
        count += count_bits(bits(load(cells, cell, start) <= value))
    return count


@inlined
def _halving_value(cells: Floats, cell: int, size: int, present: int, otherwise: float) -> float:
    """Return the value that has the nearest to half of the others at or below it, and some above."""
    best, least_excess = otherwise, math.inf
    for start in range(0, size, WIDTH):
        values, low = load(cells, cell, start), splat(0.0)
        for other in range(size):
            low += where(values >= cells[natural(cell), other], 1.0, 0.0)
        excess = where((low > 0.0) & (low < present), magnitude(low + low - present), math.inf)
        if least_of(excess) < least_excess:
            least_excess = least_of(excess)
            best = cells[cell, start + lowest_bit(bits(excess == least_excess))]
    return best


@step
def _any_split(rows: Floats, members: Ints) -> tuple[int, float]:
    """Find any way to part rows whose sample showed no difference."""
    for member in members:
        for cell in range(rows.shape[1]):
            x, y = rows[members[0], cell], rows[member, cell]
            if math.isnan(x) != math.isnan(y):
                return cell, math.inf
            if x < y or x > y:
                return cell, x if x < y else y
    return 0, math.nan


@step
def _partition(rows: Floats, members: Ints, cell: int, pivot: float, spare: Ints) -> int:
    """Move the members whose cell is at most the pivot to the front, keeping their order, and count them."""
    low = high = 0
    for i in range(len(members)):
        member = members[natural(low)] = spare[natural(high)] = members[i]
        is_low = rows[natural(member), natural(cell)] <= pivot
        low += is_low
        high += not is_low
    for i in range(high):
        members[natural(low + i)] = spare[i]
    return low
