"""What the clusterers that build a hierarchy share."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from nearkin.arrays import Floats, Ints
from nearkin.engine.clustering.canonical import Canonical
from nearkin.engine.clustering.linkage import Edges, linkage_matrix
from nearkin.estimator import MetricEstimator
from nearkin.sources import rows_of
from nearkin.table import TableLike, as_table


class HierarchicalClusterer(ClusterMixin, MetricEstimator):
    """An estimator that joins the distinct rows of a table in memory, whatever their order."""

    labels_: Ints
    linkage_matrix_: Floats

    def _distinct_rows(self, X: TableLike, y: Any) -> Canonical:
        """Fit the distance, and return the rows under it."""
        self._fit_metric(rows_of(table := as_table(X)), y)
        return Canonical.of(self._encoder()(table))

    def fit_predict(self, X: TableLike, y: Any = None) -> Ints:
        """Fit, and return each row's cluster."""
        return self.fit(X, y).labels_


def hierarchy_of_all(distinct: Canonical, tree: Edges, heights: Floats) -> Floats:
    """Return a table's linkage matrix, given a tree of its distinct rows and the heights at which copies join."""
    copies = np.flatnonzero(distinct.firsts[distinct.inverse] != np.arange(len(distinct.inverse)))
    copies = copies[np.argsort(distinct.inverse[copies])]
    originals = distinct.inverse[copies]
    among_copies = Edges(distinct.firsts[originals], copies, heights[originals])
    return linkage_matrix(
        Edges.joined([among_copies, Edges(distinct.firsts[tree.a], distinct.firsts[tree.b], tree.weights)])
    )


def numbered_by_size(labels: Ints, sizes: Ints) -> Ints:
    """Number the clusters of distinct rows from the largest down. Noise stays -1."""
    clusters, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.lexsort((firsts, -np.bincount(codes, sizes), clusters < 0))
    return np.where(labels < 0, -1, np.argsort(order)[codes])
