"""Fit the bounding boxes of a kd-tree, and find the leaf of a query."""

import math

import numpy as np

from nearkin.arrays import Floats1D, Floats2D, Floats3D, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.simd.f64 import load, movemask, reduce_min, splat, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import bits_of, from_bits, nonneg
from nearkin.engine.plan import WORD, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.split import BY_CELL, Nodes
from nearkin.engine.search.tree import Tree

_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)[None]


@kernel
def fit_boxes(plan: Plan, tree: Tree, first: int, stop: int) -> None:
    """Fit the boxes of some nodes, whose children are among them or done."""
    for at in range(stop - 1, first - 1, -1):
        node, varying = tree.nodes[at], 0
        for feature in range(len(tree.columns)):
            if plan.terms[feature].form == WORD:
                low, high, has_missing = _members_in(tree, at, feature)
            else:
                low, high, has_missing = _range_in(tree, at, feature)
            varying |= ((low < high) | (low == high) & has_missing) << feature % 64
            if low > high:
                low = high = math.nan
            tree.boxes[at, feature, 0], tree.boxes[at, feature, 1] = low, high
            tree.has_missing[at, feature] = has_missing
        node.varying, node.first = varying, tree.positions[node.start]
        if node.left:
            node.first = min(tree.nodes[node.left].first, tree.nodes[node.left + 1].first)
        for row in range(node.start, node.start if node.left else node.stop):
            node.first = min(node.first, tree.positions[row])


@inlined
def _range_in(tree: Tree, at: int, feature: int) -> tuple[float, float, bool]:
    """Return a node's least and greatest value, and whether any is missing."""
    node, low, high, has_missing = tree.nodes[at], math.inf, -math.inf, False
    if node.left:
        for child in range(node.left, node.left + 2):
            low = tree.boxes[child, feature, 0] if tree.boxes[child, feature, 0] < low else low
            high = tree.boxes[child, feature, 1] if tree.boxes[child, feature, 1] > high else high
            has_missing |= tree.has_missing[child, feature]
        return low, high, has_missing
    lows, highs, absent = splat(math.inf), splat(-math.inf), 0
    for start in range(node.start, node.stop, WIDTH):
        values, inside = load(tree.columns, feature, start), load(_LANE_NUMBERS, 0, 0) < node.stop - start
        absent |= movemask(inside) & ~movemask(values < math.inf)
        values = where(inside, values, math.nan)
        lows, highs = vmin(values, lows), vmax(values, highs)
    return reduce_min(lows), -reduce_min(0.0 - highs), absent != 0


@step
def _members_in(tree: Tree, at: int, word: int) -> tuple[float, float, bool]:
    """Return the members that all of a node's sets have, those that any has, and whether a set is missing."""
    node, in_all, in_any, has_missing = tree.nodes[at], -1, 0, False
    for item in range(node.left, node.left + 2) if node.left else range(node.start, node.stop):
        low = tree.boxes[item, word, 0] if node.left else tree.columns[word, item]
        high = tree.boxes[item, word, 1] if node.left else low
        has_missing |= tree.has_missing[item, word] if node.left else math.isnan(low)
        if not math.isnan(low):
            in_all, in_any = in_all & bits_of(low), in_any | bits_of(high)
    return (from_bits(in_all), from_bits(in_any), has_missing) if in_any else (math.inf, -math.inf, True)


@kernel
def fit_key_boxes(tree: Tree, keys: Floats2D, boxes: Floats3D) -> None:
    """Write the least and the greatest of each key in each node."""
    for at in range(len(boxes) - 1, -1, -1):
        node = tree.nodes[at]
        for key in range(keys.shape[1]):
            low, high = math.inf, -math.inf
            for child in range(node.left, node.left + 2 if node.left else 0):
                low, high = min(low, boxes[child, key, 0]), max(high, boxes[child, key, 1])
            for row in range(node.start, node.start if node.left else node.stop):
                value = keys[tree.positions[row], key]
                low, high = value if value < low else low, value if value > high else high
            boxes[at, key, 0], boxes[at, key, 1] = low, high


@kernel
def find_home_leaves(nodes: Nodes, queries: Floats2D, cells: Floats1D, leaves: Ints1D) -> None:
    """Move each query down from its node in `leaves` to the leaf that it belongs in."""
    for start in range(0, len(queries), WIDTH):
        moving = 1
        while moving:  # interleaving several descents hides the latency of their loads
            moving = 0
            for i in range(nonneg(start), nonneg(min(start + WIDTH, len(queries)))):
                node = nodes[nonneg(leaves[i])]
                inner = -(node.left != 0)
                value = cells[i] if node.feature == BY_CELL else queries[i, nonneg(node.feature)]
                child = node.left + (not from_bits(bits_of(value) & node.mask) <= node.pivot)
                leaves[i], moving = child & inner | leaves[i] & ~inner, moving | inner
