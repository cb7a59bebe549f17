"""Build a kd-tree (Bentley, 1975) whose nodes have tight bounding boxes."""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags2D, Floats, Floats2D, Floats3D, Ints, Ints1D
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH, by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices
from nearkin.engine.search.split import NODE, Nodes, split_rows

LEAF_SIZE = 2 * WIDTH
NO_CELLS = np.empty(0)
_VALUES_PER_THREAD = 1 << 16


class Tree(NamedTuple):
    """Rows, and the boxes that let a search skip most of them."""

    rows: Floats2D
    positions: Ints1D  # of the rows, leaf after leaf, padded so that a vector may start at any row
    columns: Floats2D  # the rows in that order, by column
    nodes: Nodes
    depth: int
    boxes: Floats3D  # (node, feature, lowest and highest value); NaN where no row has the feature
    # For a word of a set, these are the members that all rows have, and those that any has.
    has_missing: Flags2D  # (node, feature): whether any row misses the feature

    @property
    def order(self) -> Ints:
        """The positions of the rows, leaf after leaf."""
        return self.positions[:-WIDTH]


def build_tree(plan: Plan, rows: Floats, cells: Floats = NO_CELLS) -> Tree:
    """Build the tree for at least one row: its top first, and then its branches side by side.

    If the rows have cells, those are separated first.
    """
    count, width = rows.shape
    positions = np.arange(count + WIDTH)
    order = positions[:count]
    if len(cells):
        order[:] = np.sort(cells.astype(np.int64) * count + order) % count  # several times as quick as argsort

    def grow_branch(tip: int) -> Nodes:
        return split_rows(plan, rows, cells, order, top[["start", "stop", "depth"]][tip].item(), LEAF_SIZE)

    threaded = rows.size > _VALUES_PER_THREAD
    top = split_rows(plan, rows, cells, order, (0, count, 0), max(LEAF_SIZE, count // 3) if threaded else LEAF_SIZE)
    parts, spans, size = [top], [], len(top)
    tips = np.flatnonzero((top["left"] == 0) & (top["stop"] - top["start"] > LEAF_SIZE))
    tips = tips[np.argsort(top["start"][tips] - top["stop"][tips])]  # the largest first
    for tip, branch in zip(tips, run_blocks(grow_branch, tips.tolist()), strict=True):
        branch["left"][branch["left"] > 0] += size - 1
        top[tip] = branch[0]
        parts.append(branch[1:])
        spans.append((size, size := size + len(branch) - 1))
    nodes = np.concatenate([part.view(np.int64) for part in parts]).view(NODE)

    boxes, has_missing = np.empty((size, width, 2)), np.empty((size, width), np.bool_)
    tree = Tree(rows, positions, by_column(rows, order), nodes, int(nodes["depth"].max()), boxes, has_missing)
    run_blocks(lambda span: kernels.fit_boxes(plan, tree, *span), spans)
    kernels.fit_boxes(plan, tree, 0, len(top))
    return tree


def home_leaves(tree: Tree, queries: Floats, cells: Floats = NO_CELLS, root: int = 0) -> Ints:
    """Return the leaf under a node in which each query would have been put."""
    leaves = np.full(len(queries), root, np.int64)
    run_blocks(
        lambda rows: kernels.find_home_leaves(tree.nodes, queries[rows], cells[rows], leaves[rows]),
        slices(len(leaves), 1 << 14),
    )
    return leaves


def own_leaves(tree: Tree) -> Ints:
    """Return the leaf of each of the tree's rows, in the tree's order."""
    leaves = np.flatnonzero(tree.nodes["left"] == 0)
    leaves = leaves[np.argsort(tree.nodes["start"][leaves])]
    return np.repeat(leaves, tree.nodes["stop"][leaves] - tree.nodes["start"][leaves])


def branches(tree: Tree, count: int) -> list[int]:
    """Return up to so many nodes of about one size, which share out the rows."""
    nodes, found = tree.nodes, [0]
    while len(found) < count:
        largest = max(found, key=lambda at: nodes["stop"][at] - nodes["start"][at])
        if not (left := int(nodes["left"][largest])):
            break
        found = [*(at for at in found if at != largest), left, left + 1]
    return found


def node_groups(tree: Tree, groups: Floats) -> Floats:
    """Return the group that all rows of each node are in, or -1."""
    groups, first, last = groups[tree.order], tree.nodes["start"], tree.nodes["stop"] - 1
    runs = np.cumsum(np.diff(groups, prepend=0) != 0)
    return np.where(runs[first] == runs[last], groups[first], -1)
