"""Hierarchical clustering."""

import math
from typing import Any, Literal, Self

import numpy as np

from nearkin.arrays import Ints
from nearkin.checks import check_count, check_positive
from nearkin.cluster.hierarchy import HierarchicalClusterer, hierarchy_of_all, numbered_by_size
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.clustering.canonical import Canonical
from nearkin.engine.clustering.linkage import METHODS, Edges, agglomerate, cut, distances_to_self, linkage_matrix
from nearkin.engine.clustering.seeds import TooFewRowsError
from nearkin.engine.clustering.spanning import spanning_tree
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.memory import free_bytes
from nearkin.engine.search.index import Index
from nearkin.messages import Option, check_choice, plural, warn
from nearkin.table import TableLike

_SMALL_CLUSTERS = 5000
_MEMORY_SHARE = 0.75  # of what is free
_REMOTE_SHARE = 0.1  # of the small clusters start from the rows that are farthest from the others'

Linkage = Literal["average", "complete", "single", "ward"]


class AgglomerativeClustering(HierarchicalClusterer):
    """Join the two nearest clusters again and again, from single rows up to the whole table.

    Args:
        n_clusters: The number of clusters in `labels_`. `cut` gives those of any other number.
        linkage: How far apart two clusters are: the "average", the least ("single") or the greatest ("complete")
            distance between their rows, or by how much joining them adds to the sum of squares ("ward").
        metric: A distance or its name. "auto" is `ClusterDistance`.
        max_leaves: A table with more distinct rows is first gathered into so many small clusters. None does that,
            with 5,000 and a warning, only if the distances don't fit in memory. Single linkage never needs it.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        labels_: Each row's cluster, from 0 for the largest.
        linkage_matrix_: The hierarchy of all rows, in SciPy's form.
        exact_: False if it starts from small clusters, whose rows are then joined at a height of 0.
        metric_: The fitted distance.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.AgglomerativeClustering(2).fit(table).labels_
        array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        linkage: Linkage = "average",
        metric: Metric = "auto",
        max_leaves: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.max_leaves = max_leaves
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance, build the hierarchy and cut it. Only some distances need y."""
        check_count("n_clusters", self.n_clusters)
        check_choice("linkage", self.linkage, [*METHODS, "single"])
        if self.max_leaves is not None:
            check_count("max_leaves", self.max_leaves)
        leaves, plan = self._distinct_rows(X, y), self.metric_.plan_
        count = self._leaf_count(len(leaves.rows))
        self.exact_ = count == len(leaves.rows)
        leaves = leaves if self.exact_ else _small_clusters(plan, leaves, count)
        tree = joins(plan, leaves, self.linkage)
        heights = distances_to_self(plan, leaves.rows) if self.exact_ else np.zeros(len(leaves.rows))
        self.linkage_matrix_ = hierarchy_of_all(leaves, tree, heights)
        self._of_leaves, self._sizes, self._leaves = linkage_matrix(tree), leaves.sizes, leaves.inverse
        self.labels_ = self.cut(self.n_clusters)
        return self

    def cut(self, n_clusters: int) -> Ints:
        """Return each fitted row's cluster where the hierarchy has so many. Equal rows stay together."""
        check_fitted(self, "linkage_matrix_")
        if check_count("n_clusters", n_clusters) > len(self._sizes):
            raise TooFewRowsError(
                Option("n_clusters", n_clusters),
                " is too many: the hierarchy starts from only ",
                Option("n_samples", len(self._sizes)),
                plural(" distinct row" if self.exact_ else " small cluster", len(self._sizes)),
                ". Ask for fewer clusters.",
            )
        return numbered_by_size(cut(self._of_leaves, n_clusters), self._sizes)[self._leaves]

    def cut_large(self, n_clusters: int, min_cluster_size: float) -> Ints:
        """Cut where the hierarchy first has so many clusters of this size, or else the most. Smaller ones are -1."""
        check_fitted(self, "linkage_matrix_")
        sides, sizes = self._of_leaves[:, :2].astype(np.int64), self._sizes.tolist()
        for a, b in sides.tolist():
            sizes.append(sizes[a] + sizes[b])
        large = np.array(sizes) >= check_positive("min_cluster_size", min_cluster_size)
        counts = np.cumsum(np.append(large[-1], (large[sides].sum(axis=1) - large[len(self._sizes) :])[::-1]))
        labels = self.cut(int(np.minimum(counts, check_count("n_clusters", n_clusters)).argmax()) + 1)
        return np.where(np.bincount(labels)[labels] < min_cluster_size, -1, labels)

    def _leaf_count(self, rows: int) -> int:
        if self.linkage == "single":
            return rows
        if self.max_leaves is not None:
            return min(self.max_leaves, rows)
        if rows <= _SMALL_CLUSTERS or 8 * math.comb(rows, 2) <= _MEMORY_SHARE * free_bytes():
            return rows
        warn(
            f"The distances between {rows:,} distinct rows would take {8 * math.comb(rows, 2) / 1e9:,.1f} GB, so the "
            f"hierarchy is approximate: it joins {_SMALL_CLUSTERS:,} small clusters, weighted by their sizes. ",
            Option("linkage", "single"),
            " is exact at any size.",
        )
        return _SMALL_CLUSTERS


def joins(plan: Plan, leaves: Canonical, linkage: str) -> Edges:
    """Return a pair of leaves for each join of two clusters, with its height."""
    if linkage == "single":
        return spanning_tree(plan, leaves.rows, leaves.sizes)[0]
    return agglomerate(plan, leaves.rows, leaves.sizes, linkage)


def _small_clusters(plan: Plan, distinct: Canonical, count: int) -> Canonical:
    """Let each row stand as a copy of the nearest of a sample, to which remote rows are added."""
    remote = int(_REMOTE_SHARE * count)
    seeds = distinct.sample(plan, count - remote)[0]
    distances = Index(plan, distinct.rows[seeds]).nearest(distinct.rows, 1)[0][:, 0]
    seeds = np.union1d(seeds, np.argsort(distances - distances_to_self(plan, distinct.rows))[::-1][:remote])
    nearest = Index(plan, distinct.rows[seeds]).nearest(distinct.rows, 1)[1][:, 0]
    nearest[seeds] = np.arange(len(seeds))
    inverse = np.maximum(nearest, 0)[distinct.inverse]  # a row that can be compared with none joins the first
    return Canonical(distinct.rows[seeds], distinct.firsts[seeds], np.bincount(inverse), inverse)
