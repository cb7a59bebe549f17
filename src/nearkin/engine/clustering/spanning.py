"""The exact minimum spanning tree, by Borůvka's rounds on the search.

An edge weighs the most of its distance and its two rows' core distances: the mutual reachability of Campello, Moulavi
and Sander (2013). In a round, each component takes its lightest edge to another. Each row has a few known edges, and a
floor under the weight of all its others, so it is only searched when its floor is below its component's best edge.
"""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.linkage import Edges
from nearkin.engine.clustering.points import INCOMPARABLE, fill_incomparable
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.threads import slices
from nearkin.engine.search.filters import Allowed, Groups
from nearkin.engine.search.index import Index

_KEPT = 8  # edges of a row, from one search
_SLOTS_AT_ONCE = 1 << 21
_BLOCKS, _LEAST_BLOCK = 6, 2048
_PROBED = 16  # one row in so many is searched first, as its edges spare many of the others a search


def spanning_tree(plan: Plan, rows: Floats, sizes: Ints, min_samples: int = 1) -> tuple[Edges, Floats]:
    """Return the tree of rows that each stand for so many copies, and their core distances.

    A core distance is that to the `min_samples`-th nearest row, of which the row itself is the first.
    """
    index = Index(plan, rows)
    cores, distances, neighbors = _core_distances(index, sizes, min_samples)
    forest = _Forest(index, cores, distances, neighbors)
    del distances, neighbors
    while forest.count > 1 and forest.grow():
        pass
    return forest.tree(), cores


def _core_distances(index: Index, sizes: Ints, min_samples: int) -> tuple[Floats, Floats, Ints]:
    """Return the core distances, and the first neighbours with their distances."""
    rows = index.rows
    k = min(max(min_samples, _KEPT), len(rows))
    shape = len(rows), min(k, _KEPT)
    cores, distances, neighbors = np.empty(len(rows)), np.empty(shape), np.empty(shape, np.int64)
    for block in slices(len(rows), _SLOTS_AT_ONCE // k):
        ids = index.trees.tree.order[block]
        found, positions = index.nearest(rows[ids], k)
        last = (np.cumsum(sizes[positions], axis=1) < min_samples).sum(axis=1)
        cores[ids] = found[np.arange(len(ids)), np.minimum(last, k - 1)]
        distances[ids], neighbors[ids] = found[:, : shape[1]], positions[:, : shape[1]]
    return fill_incomparable(cores.copy()), distances, neighbors


class _Forest:
    """The components so far, and what is known of the edges between them."""

    def __init__(self, index: Index, cores: Floats, distances: Floats, neighbors: Ints) -> None:
        self.count = len(cores)
        self._index, self._cores, self._components = index, cores, np.arange(self.count)
        self._floors, self._best = cores.copy(), np.full(self.count, np.inf)  # by row, and by component
        self._known, self._taken = list[Edges](), list[Edges]()
        for block in slices(self.count, _SLOTS_AT_ONCE // _KEPT):
            self._learn(self._components[block], distances[block], neighbors[block])

    def grow(self) -> bool:
        """Join each component to its nearest. Tell whether any had one that it can be compared with."""
        largest = np.bincount(self._components).argmax()  # the others will find it, which saves the most searches
        unsure = np.flatnonzero((self._floors < self._best[self._components]) & (self._components != largest))
        self._settle(unsure[::_PROBED])
        self._settle(unsure)

        known, lightest = Edges.joined(self._known), np.full(self.count, -1)
        ends = self._components[known.a], self._components[known.b]
        for end in ends:
            best = np.flatnonzero(known.weights == self._best[end])
            lightest[end[best]] = best
        lightest[largest] = -1
        if not len(lightest := np.unique(lightest[lightest >= 0])):
            return False
        merged = self._take(known.only(lightest))
        self._known, self._best = [], np.full(self.count, np.inf)
        self._add(known.only(np.flatnonzero(merged[ends[0]] != merged[ends[1]])))
        return True

    def tree(self) -> Edges:
        """Return the edges that were taken, and those that join the components that can't be compared."""
        firsts = np.unique(self._components, return_index=True)[1]
        return Edges.joined([*self._taken, Edges(firsts[:-1], firsts[1:], np.full(self.count - 1, INCOMPARABLE))])

    def _settle(self, ids: Ints) -> None:
        """Search until none of these rows can have an unknown edge that is lighter than its component's best."""
        k = 2
        while len(ids := ids[self._floors[ids] < self._best[self._components[ids]]]):
            ids = ids[np.argsort(self._best[self._components[ids]])]  # so that a block's rows need about one radius
            for block in slices(len(ids), min(max(len(ids) // _BLOCKS, _LEAST_BLOCK), _SLOTS_AT_ONCE // k)):
                own, components = ids[block], self._components[ids[block]]
                groups, radius = Groups(components, self._components, in_regions=True), self._best[components].max()
                found = self._index.nearest(self._index.rows[own], k, radius=radius, allowed=Allowed(groups=groups))
                self._learn(own, *found, radius)
            k *= 4  # near rows with large core distances may hide a lighter edge

    def _learn(self, ids: Ints, distances: Floats, neighbors: Ints, radius: float = np.inf) -> None:
        """Keep the lightest edges from some rows to their nearest in other components, and raise their floors."""
        weights = np.maximum(np.maximum(distances, self._cores[neighbors]), self._cores[ids, None])
        floors = np.where(neighbors[:, -1] < 0, radius, distances[:, -1])
        if weights.shape[1] > _KEPT:
            order = np.argpartition(weights, _KEPT, axis=1)
            floors = np.fmin(floors, weights[np.arange(len(ids)), order[:, _KEPT]])
            weights, neighbors = (np.take_along_axis(each, order[:, :_KEPT], 1) for each in (weights, neighbors))
        self._floors[ids] = np.maximum(self._floors[ids], floors)
        real = (neighbors >= 0) & (neighbors != ids[:, None])
        self._add(Edges(np.repeat(ids, real.sum(axis=1)), neighbors[real], weights[real]))

    def _add(self, edges: Edges) -> None:
        self._known.append(edges)
        for end in edges.a, edges.b:
            np.minimum.at(self._best, self._components[end], edges.weights)

    def _take(self, edges: Edges) -> Ints:
        """Join components by their lightest edges, and return the new number of each."""
        from scipy.sparse import coo_array, csgraph  # slow to load

        # Edges of equal weight can close a cycle, from which any one may be dropped.
        ends = self._components[edges.a].astype(np.int32), self._components[edges.b].astype(np.int32)
        numbered = coo_array((np.arange(1.0, len(edges.a) + 1), ends), shape=(self.count, self.count))
        acyclic = csgraph.minimum_spanning_tree(numbered)
        self._taken.append(edges.only(acyclic.data.astype(np.int64) - 1))
        self.count, merged = csgraph.connected_components(acyclic, directed=False)
        self._components = merged.astype(np.int64)[self._components]
        return merged
