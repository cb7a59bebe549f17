"""Fit the bounding boxes of a kd-tree, and find the leaf of a query."""

import math

import numpy as np

from nearkin.arrays import Floats2D, Ints1D
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.simd.f64 import load, movemask, reduce_min, splat, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.split import Nodes
from nearkin.engine.search.tree import Tree

_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)[None]


@kernel
def fit_boxes(tree: Tree, first: int, stop: int) -> None:
    """Fit the boxes of some nodes, whose children are among them or done."""
    for at in range(stop - 1, first - 1, -1):
        node, varying = tree.nodes[at], 0
        for feature in range(len(tree.columns)):
            low, high, has_missing = math.inf, -math.inf, False
            if node.left:
                for child in range(node.left, node.left + 2):
                    low = tree.boxes[child, feature, 0] if tree.boxes[child, feature, 0] < low else low
                    high = tree.boxes[child, feature, 1] if tree.boxes[child, feature, 1] > high else high
                    has_missing |= tree.has_missing[child, feature]
            else:
                lows, highs, absent = splat(math.inf), splat(-math.inf), 0
                for start in range(node.start, node.stop, WIDTH):
                    values, inside = load(tree.columns, feature, start), load(_LANE_NUMBERS, 0, 0) < node.stop - start
                    absent |= movemask(inside) & ~movemask(values < math.inf)
                    values = where(inside, values, math.nan)
                    lows, highs = vmin(values, lows), vmax(values, highs)
                low, high, has_missing = reduce_min(lows), -reduce_min(0.0 - highs), absent != 0
            varying |= ((low < high) | (low == high) & has_missing) << feature % 64
            if low > high:
                low = high = math.nan
            tree.boxes[at, feature, 0], tree.boxes[at, feature, 1], tree.has_missing[at, feature] = (
                low,
                high,
                has_missing,
            )
        node.varying = varying


@kernel
def find_home_leaves(nodes: Nodes, queries: Floats2D, leaves: Ints1D) -> None:
    """Move each query down from its node in `leaves` to the leaf that it belongs in."""
    for start in range(0, len(queries), WIDTH):
        moving = 1
        while moving:  # interleaving several descents hides the latency of their loads
            moving = 0
            for i in range(nonneg(start), nonneg(min(start + WIDTH, len(queries)))):
                node = nodes[nonneg(leaves[i])]
                inner = -(node.left != 0)
                child = node.left + (not queries[i, nonneg(node.feature)] <= node.pivot)
                leaves[i], moving = child & inner | leaves[i] & ~inner, moving | inner
