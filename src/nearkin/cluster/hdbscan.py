"""Dense groups of any shape, and the rows that are in none."""

from typing import Any, Literal, Self

from nearkin.checks import check_count
from nearkin.cluster.hierarchy import HierarchicalClusterer, hierarchy_of_all, numbered_by_size
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing
from nearkin.engine.clustering.density import condense, select
from nearkin.engine.clustering.spanning import spanning_tree
from nearkin.messages import NearkinError, Option, check_choice, plural
from nearkin.table import TableLike


class HDBSCAN(HierarchicalClusterer):
    """Clusters that last the longest as the density rises (Campello et al., 2013), found without a matrix.

    Args:
        min_cluster_size: The fewest rows that make a cluster.
        min_samples: The density at a row is judged by so many nearest rows, itself included. More leave more rows as
            noise, and take longer. None is `min_cluster_size`.
        metric: A distance or its name. "auto" is `ClusterDistance`.
        cluster_selection_method: "eom" takes the most stable clusters, and "leaf" the finest.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        labels_: Each row's cluster, from 0 for the largest, or -1 for noise.
        probabilities_: How firmly each row belongs to its cluster, from 0 for noise to 1 at its densest.
        n_clusters_: The number of clusters.
        linkage_matrix_: The hierarchy under mutual reachability, in SciPy's form.
        metric_: The fitted distance.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.HDBSCAN(min_cluster_size=3, metric="gower").fit(table).labels_
        array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        *,
        metric: Metric = "auto",
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        n_jobs: int | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.metric = metric
        self.cluster_selection_method = cluster_selection_method
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and cluster the rows. Only some distances need y."""
        check_choice("cluster_selection_method", self.cluster_selection_method, ["eom", "leaf"])
        if check_count("min_cluster_size", self.min_cluster_size) < 2:
            raise NearkinError(Option("min_cluster_size"), " must be at least 2, as a single row is no cluster.")
        name = "min_cluster_size" if self.min_samples is None else "min_samples"
        min_samples, distinct = check_count(name, getattr(self, name)), self._distinct_rows(X, y)
        if (rows := len(distinct.inverse)) < max(min_samples, 2):
            raise NearkinError(
                Option(name, min_samples),
                " needs more rows: the table has only ",
                Option("n_samples", rows),
                f" {plural('row', rows)}.",
            )
        tree, cores = spanning_tree(self.metric_.plan_, distinct.rows, distinct.sizes, min_samples)
        self.linkage_matrix_ = hierarchy_of_all(distinct, tree, cores)
        condensed = condense(self.linkage_matrix_, self.min_cluster_size)
        labels, self.probabilities_ = select(condensed, leaves=self.cluster_selection_method == "leaf")
        self.labels_ = numbered_by_size(labels[distinct.firsts], distinct.sizes)[distinct.inverse]
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self
