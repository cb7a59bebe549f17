"""What the neighbour estimators share, and the graph of neighbours."""

import math
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.arrays import Flags, Floats, Ints
from nearkin.checks import check_count, check_overlap
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.runtime.threads import limited_to
from nearkin.estimator import MetricEstimator
from nearkin.messages import NearkinError, NearkinTypeError, Option, check_choice
from nearkin.neighbors.filters import read_mask
from nearkin.neighbors.questions import Listing, Nearest
from nearkin.neighbors.shard import alive_in, index_rows
from nearkin.rows import Parts, Rows, Search
from nearkin.rows.local import LocalIndex
from nearkin.sources import rows_of
from nearkin.table import TableLike, as_table
from nearkin.waiting import working_on

Mode: TypeAlias = Literal["connectivity", "distance"]
MODES = "connectivity", "distance"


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
        count = 0 if not queries_in_memory else self.n_samples_fit_ if queries is None else len(queries)
        with limited_to(self.n_jobs), working_on(count, "Searching", measured=isinstance(search, Listing)):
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

    def _listing(self, where: Any) -> tuple[Any, float, float, Flags | None]:
        """Return the first arguments of every `Listing`."""
        return *self._common(), math.inf, None if where is None else read_mask(where, self.n_samples_fit_)

    def _is_filtered(self) -> bool:
        return isinstance(self._index, LocalIndex) and any(shard.alive is not None for shard in self._index.shards)

    def _local_index(self, method: str) -> LocalIndex:
        check_fitted(self, "_index")
        if not isinstance(self._index, LocalIndex):
            raise NearkinTypeError(f"{method} needs a model that was fitted in memory, not on Dask.")
        return self._index

    def _checked_positions(self, positions: Any) -> Ints:
        rows = np.atleast_1d(np.asarray(positions))
        if rows.size and (rows.dtype.kind not in "iu" or rows.ndim > 1):
            raise NearkinTypeError("Rows are given by their positions. For a mask, use np.flatnonzero(mask).")
        if len(beyond := rows[(rows < 0) | (rows >= self.n_samples_fit_)]):
            raise NearkinError(f"There is no row {beyond[0]}: positions are from 0 to {self.n_samples_fit_ - 1:,}.")
        return rows.astype(np.int64)

    def _remove(self, positions: Any) -> None:
        index = self._local_index("remove").without(self._checked_positions(positions))
        if (alive := alive_in(index.shards)) is not None and not alive.any():
            raise NearkinError("That would remove every row. Add the new rows first, or fit again.")
        self._index = index

    @overload
    def kneighbors(
        self,
        X: TableLike | None = None,
        n_neighbors: int | None = None,
        return_distance: Literal[True] = True,
        *,
        where: Any = None,
    ) -> tuple[Floats, Ints]: ...
    @overload
    def kneighbors(
        self,
        X: TableLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        where: Any = None,
    ) -> tuple[Floats, Ints] | Ints: ...
    def kneighbors(
        self,
        X: TableLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        where: Any = None,
    ) -> tuple[Floats, Ints] | Ints:
        """Return the distances and positions of each row's nearest fitted rows, ordered by distance, then position.

        Without X, each fitted row is searched against the others. Rows with nothing to compare come last, at NaN.
        `where` has a truth value for each fitted row, which says whether it may be listed. If a filter or `remove`
        leaves too few rows, the rest are NaN and -1.
        """
        k = self._checked_k(X, n_neighbors)
        search = Nearest(*self._listing(where), k, filled=where is None and not self._is_filtered())
        found = self._search(X, search).joined(search.example)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self,
        X: TableLike | None = None,
        n_neighbors: int | None = None,
        mode: Mode = "connectivity",
        *,
        where: Any = None,
    ) -> csr_matrix:
        """Return `kneighbors` as a sparse matrix of ones or of distances, without the pairs at NaN."""
        check_choice("mode", mode, MODES)
        k = self._checked_k(X, n_neighbors)
        distances, positions = self._search(X, Nearest(*self._listing(where), k, filled=False), lazy=False).take(None)
        found = positions >= 0
        return self._graph(distances[found], positions[found], np.append(0, np.cumsum(found.sum(axis=1))), mode)

    def _graph(self, distances: Floats, positions: Ints, offsets: Ints, mode: str) -> csr_matrix:
        values = distances if mode == "distance" else np.ones(len(distances))
        return csr_matrix((values, positions, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Searcher):
    """Turn rows into the sparse graph of their neighbours that scikit-learn takes as `metric="precomputed"`.

    As in scikit-learn, a fitted row counts as its own neighbour, so the "distance" mode stores one more than
    `n_neighbors`. The other options are those of `NearestNeighbors`.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.KNeighborsTransformer(n_neighbors=2).fit_transform(table).shape
        (6, 6)
    """

    def __init__(
        self,
        *,
        mode: Mode = "distance",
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
        check_choice("mode", self.mode, MODES)
        self._fit_metric(rows := rows_of(as_table(X)), y)  # the graph is built in memory
        self._fit_index(rows)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: TableLike) -> csr_matrix:
        """Return the graph from these rows to the fitted ones."""
        return self.kneighbors_graph(X, self._default_k() + (self.mode == "distance"), self.mode)
