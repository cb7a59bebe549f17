"""Sort rows into a tree of tiles, each with a box around its values.

A node is split on the cell that adds most to the distances within it. Splits keep equal values together, so the
categories of a real table soon part, and each keeps its rows in their first order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import (
    WIDTH,
    bits,
    count_bits,
    greater,
    least_of,
    lesser,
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
from nearkin.engine.pairs import by_column
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import cell_gap
from nearkin.engine.threads import run_blocks, slices

TILE = 2 * WIDTH
_CELLS_PER_THREAD = 1 << 16
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)[None]
_SAMPLE = 8 * WIDTH  # rows of a large node, by which its split is chosen
_OWN_BRANCH = 8  # this many rows that miss a split's cell get a branch of their own

_NODE = np.dtype(
    [
        ("start", np.int64),  # its rows are order[start:stop]
        ("stop", np.int64),
        ("depth", np.int64),
        ("first", np.int64),  # the lowest of their positions
        ("left", np.int64),  # its children are left and left + 1; 0 for a tile
        ("cell", np.int64),  # the left child has the rows whose value of this cell is at most the pivot
        ("pivot", np.float64),
    ]
)


class Tree(NamedTuple):
    """Rows, and the boxes that let a search skip most of them."""

    rows: Floats
    positions: Ints  # of the rows, tile after tile, padded so that a vector may start at any row
    columns: Floats  # the rows in that order, by column
    nodes: NDArray[np.void]
    depth: int
    boxes: Floats  # (node, cell, lowest and highest value); NaN where no row has the cell
    gaps: NDArray[np.bool_]  # (node, cell): whether any row misses the cell

    @property
    def order(self) -> Ints:
        """The positions of the rows, tile after tile."""
        return self.positions[:-WIDTH]


class _Scratch(NamedTuple):
    spare: Ints  # a slot for each row
    waiting: Ints  # a slot for each node
    sample: Ints  # (vector, lane): some rows of a node
    cells: Floats  # theirs, by column


def build_tree(plan: Plan, rows: Floats, n_jobs: int | None = None) -> Tree:
    """Build the tree for at least one row: its top first, and then its branches side by side."""
    count, width = rows.shape
    positions = np.arange(count + WIDTH)
    order = positions[:count]

    def grow(start: int, stop: int, depth: int, largest: int) -> NDArray[np.void]:
        nodes = np.empty(2 * (stop - start), _NODE)  # pages that stay unused cost nothing
        nodes[0] = start, stop, depth, 0, 0, 0, 0
        sample = np.empty((_SAMPLE // WIDTH, WIDTH), np.int64)
        spare, waiting = np.empty((2, stop - start + 1), np.int64)
        scratch = _Scratch(spare, waiting, sample, aligned((width, _SAMPLE)))
        return nodes[: _split_nodes(plan, rows, order, nodes, largest, scratch)]

    def grow_branch(tip: int) -> NDArray[np.void]:
        return grow(top["start"][tip], top["stop"][tip], top["depth"][tip], TILE)

    threaded = rows.size > _CELLS_PER_THREAD
    top = grow(0, count, 0, max(TILE, count // 3) if threaded else TILE)
    parts, branches, size = [top], [], len(top)
    tips = np.flatnonzero((top["left"] == 0) & (top["stop"] - top["start"] > TILE))
    tips = tips[np.argsort(top["start"][tips] - top["stop"][tips])]  # the largest first
    for tip, branch in zip(tips, run_blocks(grow_branch, tips.tolist(), n_jobs), strict=True):
        branch["left"][branch["left"] > 0] += size - 1
        top[tip] = branch[0]
        parts.append(branch[1:])
        branches.append((size, size := size + len(branch) - 1))
    nodes = np.concatenate([part.view(np.int64) for part in parts]).view(_NODE)

    boxes, gaps = np.empty((size, width, 2)), np.empty((size, width), np.bool_)
    tree = Tree(rows, positions, by_column(rows, order, n_jobs), nodes, int(nodes["depth"].max()), boxes, gaps)
    run_blocks(lambda branch: _fit_boxes(tree, *branch), branches, n_jobs)
    _fit_boxes(tree, 0, len(top))
    return tree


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
        spread = total_of(terms) * plan.terms[cell].weight
        best, widest = cell if spread > widest else best, max(widest, spread)
    if widest == 0.0:
        return _any_split(rows, members)
    present = _count_up_to(cells, best, size, math.inf)
    if (size - present) * stride >= _OWN_BRANCH:
        return best, math.inf
    return best, _halving_value(cells, best, size, present)


@inlined
def _count_up_to(cells: Floats, cell: int, size: int, value: float) -> int:
    count = 0
    for start in range(0, size, WIDTH):
        count += count_bits(bits(load(cells, cell, start) <= value))
    return count


@inlined
def _halving_value(cells: Floats, cell: int, size: int, present: int) -> float:
    """Return the value that has the nearest to half of the others at or below it, and some above."""
    best, least_excess = math.inf, math.inf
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


@kernel
def _fit_boxes(tree: Tree, first: int, stop: int) -> None:
    """Fit the boxes of some nodes, whose children are among them or done."""
    for at in range(stop - 1, first - 1, -1):
        node = tree.nodes[at]
        for cell in range(len(tree.columns)):
            low, high, gaps = math.inf, -math.inf, False
            if node.left:
                for child in range(node.left, node.left + 2):
                    low = tree.boxes[child, cell, 0] if tree.boxes[child, cell, 0] < low else low
                    high = tree.boxes[child, cell, 1] if tree.boxes[child, cell, 1] > high else high
                    gaps |= tree.gaps[child, cell]
            else:
                lows, highs, absent = splat(math.inf), splat(-math.inf), 0
                for start in range(node.start, node.stop, WIDTH):
                    values, inside = load(tree.columns, cell, start), load(_LANE_NUMBERS, 0, 0) < node.stop - start
                    absent |= bits(inside) & ~bits(values < math.inf)
                    values = where(inside, values, math.nan)
                    lows, highs = lesser(values, lows), greater(values, highs)
                low, high, gaps = least_of(lows), -least_of(0.0 - highs), absent != 0
            if low > high:
                low = high = math.nan
            tree.boxes[at, cell, 0], tree.boxes[at, cell, 1], tree.gaps[at, cell] = low, high, gaps


def home_tiles(tree: Tree, queries: Floats, n_jobs: int | None) -> Ints:
    """Return the tile in which each query would have been put."""
    tiles = np.zeros(len(queries), np.int64)
    run_blocks(lambda rows: _descend(tree.nodes, queries[rows], tiles[rows]), slices(len(tiles), 1 << 14), n_jobs)
    return tiles


def own_tiles(tree: Tree) -> Ints:
    """Return the tile of each of the tree's rows, in the tree's order."""
    tiles = np.flatnonzero(tree.nodes["left"] == 0)
    tiles = tiles[np.argsort(tree.nodes["start"][tiles])]
    return np.repeat(tiles, tree.nodes["stop"][tiles] - tree.nodes["start"][tiles])


@kernel
def _descend(nodes: NDArray[np.void], queries: Floats, tiles: Ints) -> None:
    for start in range(0, len(queries), WIDTH):
        moving = 1
        while moving:  # several queries take turns, so that none waits for its next node
            moving = 0
            for i in range(natural(start), natural(min(start + WIDTH, len(queries)))):
                node = nodes[natural(tiles[i])]
                inner = -(node.left != 0)
                child = node.left + (not queries[i, natural(node.cell)] <= node.pivot)
                tiles[i], moving = child & inner | tiles[i] & ~inner, moving | inner
