"""Sort rows into a tree of tiles, each with a box around its values.

A node is split on the cell that adds most to the distances within it. Splits keep equal values together, so the
categories of a real table soon part, and each keeps its rows in their first order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.jit import kernel, step
from nearkin.engine.lanes import WIDTH, bits, count_bits, gather, load, store, total_of, where
from nearkin.engine.pairs import by_column
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.terms import cell_gap, raised

TILE = 2 * WIDTH
_OWN_BRANCH = 8  # this many rows that miss a split's cell get a branch of their own

_NODE = np.dtype(
    [
        ("start", np.int64),  # its rows are order[start:stop]
        ("stop", np.int64),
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
    boxes: Floats  # (node, cell, lowest and highest value); NaN where no row has the cell
    gaps: NDArray[np.bool_]  # (node, cell): whether any row misses the cell


def build_tree(plan: Plan, rows: Floats) -> Tree:
    """Build the tree for at least one row."""
    count, width = rows.shape
    order, nodes = np.arange(count), np.empty(2 * count, _NODE)  # pages that stay unused cost nothing
    sample = np.empty((8, WIDTH), np.int64)
    size = _split_nodes(plan, rows, order, nodes, np.empty_like(order), sample, np.empty(sample.shape))
    boxes, gaps = np.empty((size, width, 2)), np.empty((size, width), np.bool_)
    tree = Tree(rows, order, by_column(rows, order), nodes[:size].copy(), boxes, gaps)
    _fit_boxes(tree)
    return tree


@kernel
def _split_nodes(
    plan: Plan, rows: Floats, order: Ints, nodes: NDArray[np.void], spare: Ints, sample: Ints, values: Floats
) -> int:
    """Split the root, and its children in turn, down to tiles. Return the number of nodes."""
    nodes[0].start, nodes[0].stop = 0, len(rows)
    size, at = 1, 0
    while at < size:
        node = nodes[at]
        members = order[node.start : node.stop]
        node.first, node.left = members[0], 0
        at += 1
        if len(members) <= TILE:
            continue
        node.cell, node.pivot = _choose_split(plan, rows, members, sample, values)
        low = _partition(rows, members, node.cell, node.pivot, spare)
        if low == 0 or low == len(members):  # equal rows: halve them by position
            low = len(members) // 2
        node.left = size
        nodes[size].start, nodes[size].stop = node.start, node.start + low
        nodes[size + 1].start, nodes[size + 1].stop = node.start + low, node.stop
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
            spread += total_of(raised(where(gap > 0.0, gap, 0.0), min(plan.p, 2.0)))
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
        member = members[low] = spare[high] = members[i]
        is_low = rows[member, cell] <= pivot
        low += is_low
        high += not is_low
    for i in range(high):
        members[low + i] = spare[i]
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
                for value in tree.columns[cell, node.start : node.stop]:
                    low = value if value < low else low
                    high = value if value > high else high
                    gaps |= math.isnan(value)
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
