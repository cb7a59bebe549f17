"""Sort rows into a tree of tiles, each with a box around its values."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import kernel
from nearkin.engine.lanes import (
    bits,
    greater,
    least_of,
    lesser,
    load,
    natural,
    splat,
    where,
)
from nearkin.engine.layout import by_column
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.splits import NODE, split_rows
from nearkin.engine.threads import run_blocks, slices

TILE = 2 * WIDTH
_CELLS_PER_THREAD = 1 << 16
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)[None]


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


def build_tree(plan: Plan, rows: Floats, n_jobs: int | None = None) -> Tree:
    """Build the tree for at least one row: its top first, and then its branches side by side."""
    count, width = rows.shape
    positions = np.arange(count + WIDTH)
    order = positions[:count]

    def grow_branch(tip: int) -> NDArray[np.void]:
        return split_rows(plan, rows, order, top["start"][tip], top["stop"][tip], top["depth"][tip], TILE)

    threaded = rows.size > _CELLS_PER_THREAD
    top = split_rows(plan, rows, order, 0, count, 0, max(TILE, count // 3) if threaded else TILE)
    parts, branches, size = [top], [], len(top)
    tips = np.flatnonzero((top["left"] == 0) & (top["stop"] - top["start"] > TILE))
    tips = tips[np.argsort(top["start"][tips] - top["stop"][tips])]  # the largest first
    for tip, branch in zip(tips, run_blocks(grow_branch, tips.tolist(), n_jobs), strict=True):
        branch["left"][branch["left"] > 0] += size - 1
        top[tip] = branch[0]
        parts.append(branch[1:])
        branches.append((size, size := size + len(branch) - 1))
    nodes = np.concatenate([part.view(np.int64) for part in parts]).view(NODE)

    boxes, gaps = np.empty((size, width, 2)), np.empty((size, width), np.bool_)
    tree = Tree(rows, positions, by_column(rows, order, n_jobs), nodes, int(nodes["depth"].max()), boxes, gaps)
    run_blocks(lambda branch: _fit_boxes(tree, *branch), branches, n_jobs)
    _fit_boxes(tree, 0, len(top))
    return tree


@kernel
def _fit_boxes(tree: Tree, first: int, stop: int) -> None:
    """Fit the boxes of some nodes, whose children are among them or done."""
    for at in range(stop - 1, first - 1, -1):
        node, varying = tree.nodes[at], 0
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
            varying |= ((low < high) | (low == high) & gaps) << cell % 64
            if low > high:
                low = high = math.nan
            tree.boxes[at, cell, 0], tree.boxes[at, cell, 1], tree.gaps[at, cell] = low, high, gaps
        node.varying = varying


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
