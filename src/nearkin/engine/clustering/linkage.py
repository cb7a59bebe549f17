"""Hierarchies, as SciPy's linkage matrices: from a spanning tree, or by the nearest-neighbour chain (Murtagh, 1983).

SciPy's own `linkage` can't start from clusters of several rows, and needs the distances twice.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Flags, Floats, Floats1D, Ints, Ints1D
from nearkin.engine import pairwise
from nearkin.engine.clustering.points import TERMS_PER_BLOCK, fill_incomparable
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import slices

AVERAGE, COMPLETE, WARD = range(3)
METHODS = {"average": AVERAGE, "complete": COMPLETE, "ward": WARD}


class Edges(NamedTuple):
    """Pairs of rows, each with a weight."""

    a: Ints1D
    b: Ints1D
    weights: Floats1D

    def only(self, chosen: Flags | Ints) -> "Edges":
        """Return some of the edges."""
        return Edges(self.a[chosen], self.b[chosen], self.weights[chosen])

    @staticmethod
    def joined(parts: Iterable["Edges"]) -> "Edges":
        """Return the edges of several sets."""
        return Edges._make(map(np.concatenate, zip(*parts, strict=True)))


class Chain(NamedTuple):
    """The clusters that are yet to be joined, and a path from each of some to its nearest."""

    distances: Floats1D  # condensed
    offsets: Ints1D  # the distance between a and a later b is at offsets[a] + b
    sizes: Floats1D
    active: Ints1D
    path: Ints1D


def linkage_matrix(tree: Edges) -> Floats:
    """Return the hierarchy that a tree's edges make, from the lightest up. Of equal ones, the first comes first."""
    out = np.empty((len(tree.a), 4))
    kernels.fill_linkage_matrix(tree.only(np.argsort(tree.weights, kind="stable")), np.arange(2 * len(out) + 1), out)
    return out


def agglomerate(plan: Plan, rows: Floats, sizes: Ints, method: str) -> Edges:
    """Return the joins of clusters that start as so many copies of each row, with their heights as weights."""
    count, ids = len(rows), np.arange(len(rows))
    offsets = np.cumsum(count - ids - 1) - count
    chain = Chain(pairwise.condensed(plan, rows), offsets, sizes.astype(np.float64), ids, np.empty(count + 1, np.int64))
    # Missing values can set a row apart from its own copies. Ward's distance is between the centres of such clouds.
    spreads = distances_to_self(plan, rows) ** 2 * (1 - 1 / sizes) / 2
    for row in range(count):
        later = fill_incomparable(chain.distances[offsets[row] + row + 1 : offsets[row] + count])
        if method == "ward" and sizes.sum() > count:
            squares = np.maximum(later**2 - spreads[row] - spreads[row + 1 :], 0)
            later[:] = np.sqrt(squares * 2 * sizes[row] * sizes[row + 1 :] / (sizes[row] + sizes[row + 1 :]))
    edges, length = Edges(np.empty(count - 1, np.int64), np.empty(count - 1, np.int64), np.empty(count - 1)), 0
    for block in slices(count - 1, TERMS_PER_BLOCK // count):
        length = kernels.follow_chain(chain, METHODS[method], length, block.start, block.stop, edges)
    return edges


def distances_to_self(plan: Plan, rows: Floats) -> Floats:
    """Return each row's distance to a copy of itself. No other row is nearer."""
    return fill_incomparable(pairwise.paired(plan, rows, rows))


def parents_in(matrix: Floats) -> Ints:
    """Return the parent of each node of a linkage matrix. The root is its own."""
    parents = np.full(2 * len(matrix) + 1, 2 * len(matrix))
    parents[matrix[:, :2].astype(np.int64)] = np.arange(len(matrix) + 1, len(parents))[:, None]
    return parents


def first_marked(parents: Ints, marked: Flags) -> Ints:
    """Return, for each node, the first marked one on the way from it to the root, or else the root."""
    found = np.where(marked, np.arange(len(parents)), parents)
    while not np.array_equal(further := found[found], found):  # pointer jumping
        found = further
    return found


def cut(matrix: Floats, clusters: int) -> Ints:
    """Return the node that each row is in when the last joins are undone, so that there are so many clusters."""
    parents = parents_in(matrix)
    return first_marked(parents, parents > len(parents) - clusters)[: len(matrix) + 1]
