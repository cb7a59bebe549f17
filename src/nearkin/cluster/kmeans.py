"""K-means under any norm, which includes k-medians, k-modes and k-prototypes."""

from typing import Any, Literal

import numpy as np

from nearkin.arrays import Ints
from nearkin.checks import check_count, check_positive
from nearkin.cluster.centred import CentredClusterer
from nearkin.distances import Metric
from nearkin.engine.clustering.lloyd import Clustering, cost_of, lloyd
from nearkin.engine.clustering.points import Points
from nearkin.messages import check_choice


class KMeans(CentredClusterer):
    """Clusters around centres whose values each minimise their column's term: a mean, median, mode or the like.

    Args:
        n_clusters: The number of clusters. None of them is ever empty.
        metric: A distance or its name. "auto" is `ClusterDistance`. Class profiles have no centre.
        centers: "minimizer", or "mean" to take the mean of numbers under any norm, as Doherty et al. (2004) do.
        init: "k-means++", "random" rows, or a table of centres.
        n_init: The number of starts, of which the best is kept. "auto" is 10. Given centres are one start.
        max_iter: The most times that the centres are moved in one start.
        tol: Stop early once the centres hardly move, as scikit-learn does. At 0, stop when no label changes.
        random_state: The seed of the starts.
        n_jobs: The number of threads. None is all cores that the process may use. No result depends on it.

    Attributes:
        cluster_centers_: The centres, as a table like the fitted one.
        labels_: Each row's cluster.
        inertia_: The weighted sum of the p-th powers of the distances from the rows to their centres.
        n_iter_: How often the best start moved its centres.
        metric_: The fitted distance.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.KMeans(2, metric="gower", random_state=0).fit(table).labels_
        array([1, 1, 1, 0, 0, 0])
    """

    _auto_starts = 10

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "auto",
        centers: Literal["minimizer", "mean"] = "minimizer",
        init: Any = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.centers = centers
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("centers", self.centers, ["minimizer", "minimiser", "mean"])
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol, zero=True)

    def _cluster(self, space: Points, kept: Ints) -> Clustering:
        points, centring, given = self._prepare(space.subset(kept), means=self.centers == "mean")
        tolerance = 0.0
        if self.tol:
            spread = points.to_own(centring.overall()[None], np.zeros(len(points), np.int64))
            tolerance = self.tol * cost_of(spread, 1.0, points.plan.p) / points.rows.size

        def start(points: Points, rng: np.random.Generator) -> Clustering:
            return lloyd(points, centring, self._first_centres(points, given, rng), self.max_iter, tolerance)

        return self._best_start(points, start)
