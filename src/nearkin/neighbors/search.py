"""Search for the nearest rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, check_overlap, check_positive
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.runtime.threads import limited_to
from nearkin.estimator import MetricEstimator
from nearkin.messages import NearkinError, NearkinTypeError, Option, check_choice
from nearkin.neighbors.questions import Nearest, Within
from nearkin.neighbors.shard import index_rows
from nearkin.rows import Parts, Rows, Search
from nearkin.sources import rows_of
from nearkin.table import TableLike, as_table

_MODES = "connectivity", "distance"


class Searcher(MetricEstimator):
    """What the neighbour estimators share: an index of the fitted rows, and the search for the k nearest."""

    n_neighbors: Any
    min_overlap: float

    def _fit_index(self, rows: Rows, payload: Parts[NDArray[Any]] | None = None) -> None:
        check_overlap(self.min_overlap)
        self._index = index_rows(rows, self.metric_, payload)
        self.n_samples_fit_ = len(rows)

    def _common(self) -> tuple[Any, float]:
        """Return the first arguments of every `Question`."""
        return self._encoder(), check_overlap(self.min_overlap)

    def _search(self, X: TableLike | None, search: Search, lazy: bool = True) -> Parts[Any]:
        """Put a question to the fitted rows. Without queries, each of those is one, and is no neighbour of itself."""
        queries = None if X is None else rows_of(X)
        queries_in_memory = queries is None or queries.in_memory
        if not (lazy or (queries_in_memory and self._index.in_memory)):
            raise NearkinTypeError(
                f"This method of {type(self).__name__} builds its result in memory, so neither the queries nor the "
                "fitted rows can be on Dask. Use kneighbors, or compute() the table first."
            )
        with limited_to(self.n_jobs):
            if queries is not None and not queries_in_memory:
                search.encode(queries.head)  # report an absent column now, not when the result is computed
            return self._index.search(queries, search)

    def _given_k(self) -> int | None:
        """Return `n_neighbors` of an estimator that also takes "auto", or None for that."""
        return None if self.n_neighbors == "auto" else check_count("n_neighbors, unless 'auto',", self.n_neighbors)

    def _default_k(self) -> int:
        return check_count("n_neighbors", self.n_neighbors)

    def _checked_k(self, X: TableLike | None, k: int | None = None) -> int:
        check_fitted(self, "_index")
        k = self._default_k() if k is None else check_count("n_neighbors", k)
        if k > self.n_samples_fit_ - (X is None):
            others = f", of which each has only {self.n_samples_fit_ - 1} others" if X is None else ""
            raise NearkinError(
                Option("n_neighbors", k),
                f" is more than the fitted rows can give: n_samples_fit = {self.n_samples_fit_}"
                f"{others}. Ask for fewer neighbours.",
            )
        return k

    def kneighbors(
        self, X: TableLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and positions of each row's nearest fitted rows, ordered by distance, then position.

        Without X, each fitted row is searched against the others. Rows with nothing to compare come last, at NaN.
        """
        k = self._checked_k(X, n_neighbors)
        search = Nearest(*self._common(), k, filled=True)
        found = self._search(X, search).joined(search.example)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: TableLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """Return `kneighbors` as a sparse matrix of ones or of distances, without the pairs at NaN."""
        check_choice("mode", mode, _MODES)
        k = self._checked_k(X, n_neighbors)
        distances, positions = self._search(X, Nearest(*self._common(), k, filled=False), lazy=False).take(None)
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
        min_overlap: Where a distance skips missing values, a row that has under this share of the query's observed
            weight counts as having nothing to compare.
        n_jobs: The number of threads. None is all cores that the process may use.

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

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and index the rows. Only some distances need y."""
        self._default_k()
        self._fit_metric(rows := rows_of(X), y)
        self._fit_index(rows)
        return self

    def _within(self, X: TableLike | None, radius: float | None, split: bool) -> Parts[Any]:
        radius = check_positive("radius", self.radius if radius is None else radius, zero=True, infinity=True)
        return self._search(X, Within(*self._common(), radius, split), lazy=split)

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
        found = self._within(X, radius, split=True).joined((np.empty(0, object),) * 2)
        return found if return_distance else found[1]

    def radius_neighbors_graph(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> csr_matrix:
        """Return `radius_neighbors` as a sparse matrix of ones or of distances."""
        check_choice("mode", mode, _MODES)
        distances, positions, offsets = self._within(X, radius, split=False).take(None)
        return self._graph(distances, positions, offsets, mode)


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

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and index the rows. Only some distances need y."""
        self._default_k()
        check_choice("mode", self.mode, _MODES)
        self._fit_metric(rows := rows_of(as_table(X)), y)  # the graph is built in memory
        self._fit_index(rows)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: TableLike) -> csr_matrix:
        """Return the graph from these rows to the fitted ones."""
        return self.kneighbors_graph(X, self._default_k() + (self.mode == "distance"), self.mode)
