"""HDBSCAN's clusters (Campello, Moulavi and Sander, 2013), from the hierarchy under mutual reachability.

As in the paper, all edges of one weight are cut at once. Cutting them one by one would let their order decide.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.linkage import first_marked, parents_in


class CondensedTree(NamedTuple):
    """The clusters that appear as the density rises, each before its parent. A density is 1 over a distance."""

    parents: Ints  # the last cluster holds all rows, and is its own parent
    stabilities: Floats  # the sum over its rows of the range of densities in which it has them
    peaks: Floats  # the density at which it splits or vanishes
    last_clusters: Ints  # for each row, the last cluster that has it
    densities: Floats  # for each row, the density at which it leaves that


def condense(matrix: Floats, min_cluster_size: int) -> CondensedTree:
    """Follow the clusters down a linkage matrix. One splits only where two of its parts are large enough."""
    rows, parents = len(matrix) + 1, parents_in(matrix)
    heights, sizes = np.append(np.full(rows, np.nan), matrix[:, 2]), np.append(np.ones(rows), matrix[:, 3])
    is_real = heights != heights[parents]  # not just a step in a join of several parts
    parents = first_marked(parents, is_real)[parents]
    is_large = is_real & (sizes >= min_cluster_size)
    is_top = is_large & (np.bincount(parents[is_large], minlength=len(parents)) > 1)[parents]
    is_top[-1] = True
    tops = np.flatnonzero(is_top)
    clusters = (np.cumsum(is_top) - 1)[first_marked(parents, is_top)]
    with np.errstate(divide="ignore", over="ignore"):
        densities = 1 / heights
    exits = first_marked(parents, is_large)[:rows]
    splits, leaving = parents[tops[:-1]], np.bincount(exits, minlength=len(parents))
    np.add.at(leaving, splits, sizes[tops[:-1]].astype(np.int64))  # rows leave a cluster singly, or as its children
    births, nodes, peaks = np.append(densities[splits], 0), np.flatnonzero(leaving), np.zeros(len(tops))
    np.maximum.at(peaks, clusters[nodes], densities[nodes])
    stabilities = np.zeros(len(tops))
    np.add.at(stabilities, clusters[nodes], leaving[nodes] * (densities[nodes] - births[clusters[nodes]]))
    return CondensedTree(clusters[parents[tops]], stabilities, peaks, clusters[exits], densities[exits])


def select(tree: CondensedTree, leaves: bool = False) -> tuple[Ints, Floats]:
    """Return each row's cluster, or -1, and how firmly it belongs. The clusters are the most stable, or the leaves."""
    root = len(tree.parents) - 1
    below, wins = [0.0] * (root + 1), np.zeros(root + 1, np.bool_)
    for cluster, (parent, own) in enumerate(zip(tree.parents[:-1].tolist(), tree.stabilities.tolist(), strict=False)):
        wins[cluster] = own >= below[cluster]
        below[parent] += max(own, below[cluster])
    if leaves:
        wins[:root] = np.bincount(tree.parents, minlength=root + 1)[:root] == 0
    chosen = np.full(root + 1, -1)
    for cluster in reversed(range(root)):
        above = chosen[tree.parents[cluster]]
        chosen[cluster] = cluster if above < 0 and wins[cluster] else above
    labels = chosen[tree.last_clusters]
    peaks = tree.peaks[labels]
    strengths = np.divide(tree.densities, peaks, out=np.ones(len(labels)), where=tree.densities < peaks)
    return labels, strengths * (labels >= 0)
