"""Sort rows into a tree of tiles, each with a box around its values.

A node is split on the cell that adds most to the distances within it. Splits keep equal values together, so the
categories of a real table soon part, and each keeps its rows in their first order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.jit import kernel, step
from nearkin.engine.lanes import (
    WIDTH,
    bits,
    count_bits,
    gather,
    greater,
    least_of,
    lesser,
    load,
    natural,
    splat,
    store,
    total_of,
    where,
)
from nearkin.engine.pairs import by_column
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import cell_gap
from nearkin.engine.threads import run_blocks

TILE = 2 * WIDTH
_CELLS_PER_THREAD = 1 << 16
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)[None]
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
    order: Ints  # the positions of the rows, tile after tile
    columns: Floats  # the rows in that order, by column
    nodes: NDArray[np.void]
    depth: int
    boxes: Floats  # (node, cell, lowest and highest value); NaN where no row has the cell
    gaps: NDArray[np.bool_]  # (node, cell): whether any row misses the cell


def build_tree(plan: Plan, rows: Floats, n_jobs: int | None = None) -> Tree:
    """Build the tree for at least one row: its top first, and then its branches side by side."""
    count, width = rows.shape
    order = np.arange(count)

    def grow(start: int, stop: int, depth: int, largest: int) -> NDArray[np.void]:
        nodes = np.empty(2 * (stop - start), _NODE)  # pages that stay unused cost nothing
        nodes[0] = start, stop, depth, 0, 0, 0, 0
        spare, sample = np.empty(stop - start, np.int64), np.empty((8, WIDTH), np.int64)
        return nodes[: _split_nodes(plan, rows, order, nodes, largest, spare, sample, np.empty(sample.shape))]

    def grow_branch(tip: int) -> NDArray[np.void]:
        return grow(top["start"][tip], top["stop"][tip], top["depth"][tip], TILE)

    threaded = rows.size > _CELLS_PER_THREAD
    top = grow(0, count, 0, max(TILE, count // 3) if threaded else TILE)
    parts, size = [top], len(top)
    tips = np.flatnonzero((top["left"] == 0) & (top["stop"] - top["start"] > TILE))
    tips = tips[np.argsort(top["start"][tips] - top["stop"][tips])]  # the largest first
    for tip, branch in zip(tips, run_blocks(grow_branch, tips.tolist(), n_jobs), strict=True):
        branch["left"][branch["left"] > 0] += size - 1
        top[tip], size = branch[0], size + len(branch) - 1
        parts.append(branch[1:])
    nodes = np.concatenate([part.view(np.int64) for part in parts]).view(_NODE)

    boxes, gaps = np.empty((size, width, 2)), np.empty((size, width), np.bool_)
    tree = Tree(rows, order, by_column(rows, order, n_jobs), nodes, int(nodes["depth"].max()), boxes, gaps)
    _fit_boxes(tree)
    return tree


@kernel
def _split_nodes(
    plan: Plan,
    rows: Floats,
    order: Ints,
    nodes: NDArray[np.void],
    largest: int,
    spare: Ints,
    sample: Ints,
    values: Floats,
) -> int:
    """Split the first node, and its children in turn, down to `largest` rows. Return the number of nodes."""
    size, at = 1, 0
    while at < size:
        node = nodes[at]
        members = order[node.start : node.stop]
        node.first, node.left = members[0], 0
        at += 1
        if len(members) <= largest:
            continue
        node.cell, node.pivot = _choose_split(plan, rows, members, sample, values)
        low = _partition(rows, members, natural(node.cell), node.pivot, spare)
        if low == 0 or low == len(members):  # equal rows: halve them by position
            low = len(members) // 2
        node.left = size
        nodes[size].start, nodes[size].stop, nodes[size].depth = node.start, node.start + low, node.depth + 1
        nodes[size + 1].start, nodes[size + 1].stop, nodes[size + 1].depth = node.start + low, node.stop, node.depth + 1
        size += 2
    return size


@step
def _choose_split(plan: Plan, rows: Floats, members: Ints, sample: Ints, values: Floats) -> tuple[int, float]:
    """Return the cell with the largest terms between some pairs of the rows, and a value that halves them."""
    count = len(members)
    groups = 2 if count < 256 else len(sample)
    stride = count / (groups * WIDTH)
    for group in range(groups):
        for lane in range(WIDTH):
            shuffled = (lane * (6 * group + 1) + 5 * group) % WIDTH  # so that pairs are near and far in sorted tables
            sample[group, shuffled] = members[int((lane * groups + group) * stride)]

    best, widest = 0, 0.0
    for cell in range(rows.shape[1]):
        spread = 0.0
        for group in range(0, groups, 2):
            gap = cell_gap(plan, cell, gather(rows, sample[group], cell), gather(rows, sample[group + 1], cell))
            gap = where(gap > 0.0, gap, 0.0)
            spread += total_of(gap * gap if plan.p > 1.5 else gap)
        if spread * plan.terms[cell].weight > widest:
            best, widest = cell, spread * plan.terms[cell].weight
    if widest == 0.0:
        return _any_split(rows, members)

    present = 0
    for group in range(groups):
        picked = gather(rows, sample[group], best)
        store(values, group, 0, picked)
        present += count_bits(bits(picked < math.inf))
    if (groups * WIDTH - present) * stride >= _OWN_BRANCH:
        return best, math.inf
    return best, _halving_value(values[:groups], present)


@step
def _halving_value(values: Floats, present: int) -> float:
    """Return the value that has the nearest to half of the others at or below it, and some above."""
    best, least_excess = math.inf, 2 * present
    for group in range(len(values)):
        for lane in range(WIDTH):
            low = 0
            for other in range(len(values)):
                low += count_bits(bits(load(values, other, 0) <= values[group, lane]))
            if 0 < low < present and abs(2 * low - present) < least_excess:
                best, least_excess = values[group, lane], abs(2 * low - present)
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
def _fit_boxes(tree: Tree) -> None:
    for at in range(len(tree.nodes) - 1, -1, -1):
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


def home_tiles(tree: Tree, queries: Floats) -> Ints:
    """Return the tile in which each query would have been put."""
    tiles = np.empty(len(queries), np.int64)
    _descend(tree.nodes, queries, tiles)
    return tiles


def own_tiles(tree: Tree) -> Ints:
    """Return the tile of each of the tree's rows, in the tree's order."""
    tiles = np.flatnonzero(tree.nodes["left"] == 0)
    tiles = tiles[np.argsort(tree.nodes["start"][tiles])]
    return np.repeat(tiles, tree.nodes["stop"][tiles] - tree.nodes["start"][tiles])


@kernel
def _descend(nodes: NDArray[np.void], queries: Floats, tiles: Ints) -> None:
    for i in range(len(queries)):
        at = 0
        while nodes[at].left:
            at = nodes[at].left + (not queries[i, nodes[at].cell] <= nodes[at].pivot)
        tiles[i] = at
