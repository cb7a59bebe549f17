"""Search for the nearest rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.checks import check_count, check_overlap, check_positive
from nearkin.dispatch import is_dask, is_remote, on_dask
from nearkin.distances import Metric
from nearkin.distances.conventions import check_fitted
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.search import Groups, Index, fill_positions
from nearkin.estimator import MetricEstimator
from nearkin.messages import NearkinError, NearkinTypeError, Option, check_choice
from nearkin.table import TableLike, as_table

_MODES = "connectivity", "distance"


class Searcher(MetricEstimator):
    """What the neighbour estimators share: an index of the fitted rows, and the search for the k nearest."""

    n_neighbors: Any
    min_overlap: float
    n_jobs: int | None

    def _fit_index(self, rows: Floats) -> None:
        check_overlap(self.min_overlap)
        if not len(rows):
            raise NearkinError("The table has no rows. At least 1 sample is needed to fit.")
        self._index = Index(self.metric_.plan_, rows, self.n_jobs)
        self.n_samples_fit_ = len(rows)

    def _queries(self, X: TableLike | None) -> tuple[Floats, Groups | None]:
        """Return the cells of the queries. Without any, each fitted row is one, and is no neighbour of itself."""
        check_fitted(self, "_index")
        if is_dask(X) or is_remote(self):
            raise NearkinTypeError(
                f"This method of {type(self).__name__} builds its result in memory, so neither the queries nor the "
                "fitted rows can be on Dask. Use kneighbors, or compute() the table first."
            )
        if X is not None:
            return self._encode(X), None
        own = np.arange(self.n_samples_fit_)
        return self._index.rows, Groups(own, own)

    def _default_k(self) -> int:
        return check_count("n_neighbors", self.n_neighbors)

    def _checked_k(self, X: TableLike | None, k: int | None) -> int:
        k = self._default_k() if k is None else check_count("n_neighbors", k)
        if k > self.n_samples_fit_ - (X is None):
            others = f", of which each has only {self.n_samples_fit_ - 1} others" if X is None else ""
            raise NearkinError(
                Option("n_neighbors", k),
                f" is more than the fitted rows can give: n_samples_fit = {self.n_samples_fit_}"
                f"{others}. Ask for fewer neighbours.",
            )
        return k

    def _nearest(self, X: TableLike | None, k: int | None = None) -> tuple[Floats, Ints]:
        """Search, leaving NaN and -1 where there is nothing to compare."""
        queries, own = self._queries(X)
        k = self._checked_k(X, k)
        return self._index.nearest(queries, k, min_overlap=self.min_overlap, groups=own, n_jobs=self.n_jobs)

    @on_dask("kneighbors")
    def kneighbors(
        self, X: TableLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and positions of each row's nearest fitted rows, ordered by distance, then position.

        Without X, each fitted row is searched against the others. Rows with nothing to compare come last, at NaN.
        """
        distances, positions = self._nearest(X, n_neighbors)
        if X is not None or self._index.plan.gappy:  # complete rows can all be compared
            fill_positions(positions, np.arange(len(positions)) if X is None else None)
        return (distances, positions) if return_distance else positions

    def kneighbors_graph(
        self, X: TableLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """Return `kneighbors` as a sparse matrix of ones or of distances, without the pairs at NaN."""
        check_choice("mode", mode, _MODES)
        distances, positions = self._nearest(X, n_neighbors)
        found = positions >= 0
        return self._graph(distances[found], positions[found], np.append(0, np.cumsum(found.sum(axis=1))), mode)

    def _graph(self, distances: Floats, positions: Ints, offsets: Ints, mode: str) -> csr_matrix:
        values = distances if mode == "distance" else np.ones(len(distances))
        return csr_matrix((values, positions, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))


class NearestNeighbors(Searcher):
    """Exact search for the nearest rows of a mixed table.

    Args:
        n_neighbors: How many rows `kneighbors` returns by default.
        radius: How far `radius_neighbors` looks by default.
        metric: A distance or its name.
        min_overlap: Where a distance skips gaps, a row that has under this share of the query's observed weight
            counts as having nothing to compare.
        n_jobs: The number of threads. None follows `NUMBA_NUM_THREADS`.

    Attributes:
        metric_: The fitted distance.
        n_samples_fit_: The number of fitted rows.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        metric: Metric = "gower",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.metric = metric
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    @on_dask("fit_search")
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and index the rows. Only some distances need y."""
        self._default_k()
        self._fit_index(self._fit_metric(as_table(X), y))
        return self

    def _checked_radius(self, radius: float | None) -> float:
        return check_positive("radius", self.radius if radius is None else radius, zero=True, infinity=True)

    def _within(self, X: TableLike | None, radius: float | None) -> tuple[Floats, Ints, Ints]:
        queries, own = self._queries(X)
        radius = self._checked_radius(radius)
        return self._index.within(queries, radius, min_overlap=self.min_overlap, groups=own, n_jobs=self.n_jobs)

    @on_dask("radius_neighbors")
    def radius_neighbors(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """Return, for each row, arrays of the distances and positions of the fitted rows at most `radius` away.

        They are ordered by distance, then position, whatever `sort_results` says.
        """
        distances, positions, offsets = self._within(X, radius)
        split = ragged(positions, offsets)
        return (ragged(distances, offsets), split) if return_distance else split

    def radius_neighbors_graph(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> csr_matrix:
        """Return `radius_neighbors` as a sparse matrix of ones or of distances."""
        check_choice("mode", mode, _MODES)
        return self._graph(*self._within(X, radius), mode)


def ragged(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """Return an array of the arrays between the offsets."""
    bounds = offsets.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, bounds, bounds[1:])), object, len(bounds) - 1)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Searcher):
    """Turn rows into the sparse graph of their neighbours that scikit-learn takes as `metric="precomputed"`.

    As in scikit-learn, a fitted row counts as its own neighbour, so the "distance" mode stores one more than
    `n_neighbors`. The other options are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: Metric = "gower",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and index the rows. Only some distances need y."""
        self._default_k()
        check_choice("mode", self.mode, _MODES)
        self._fit_index(self._fit_metric(as_table(X), y))
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: TableLike) -> csr_matrix:
        """Return the graph from these rows to the fitted ones."""
        return self.kneighbors_graph(X, self._default_k() + (self.mode == "distance"), self.mode)
