"""Find the donors of each gap."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from nearkin.dispatch import on_dask
from nearkin.distances import Metric, make_metric
from nearkin.engine.plan import Flags, Floats, Ints
from nearkin.engine.search import Groups, Index
from nearkin.estimator import output_container
from nearkin.impute.donors import Donors
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, resolve_weighting, vote_shares
from nearkin.table import Table, TableLike, as_frame, as_table, with_cells

_DONORS_PER_QUERY = 20  # indexing this many rows takes about as long as a search loses without that


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Searcher):
    """Fill each gap from the k nearest fitted rows that have that cell.

    A quantity gets their mean, rounded if the column is whole-numbered; an ordinal their median level; a category
    their mode. Distances are taken before any cell is filled. A row that can be compared with no donor gets that
    statistic of the whole column. The result has the table's own type, dtypes, column order and index.

    Args:
        n_neighbors: The number of donors for each cell.
        weights: How donors count: "uniform", "distance", "softmax", or a function of their distances.
        metric: A distance that takes gaps, or its name.
        min_overlap: As for `NearestNeighbors`.
        n_jobs: The number of threads. None follows `NUMBA_NUM_THREADS`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        metric: Metric = "gower",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        self._default_k()
        if not (distance := make_metric(self.metric)).takes_gaps:
            raise NearkinError(
                f"{type(distance).__name__} is undefined for gaps, so it can't fill them. Use ",
                Option("metric", "gower"),
                ".",
            )

    @on_dask("fit_imputer")
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and keep the rows as donors. Only some distances need y."""
        self._check_parameters()
        table = as_table(X)
        self._fit_index(self._fit_metric(table, y))
        self.weighting_ = resolve_weighting(self.weights, self.metric_)
        schema = self.metric_.schema_
        columns = map(table.column, schema.locate(table, schema.used))
        self._donors: Sequence[Any] = list(map(Donors.of, schema.used, columns))
        return self

    @on_dask("impute")
    def transform(self, X: TableLike) -> TableLike:
        """Return a copy of the table with its gaps filled."""
        table = as_table(X)
        rows, gaps = self._encode(table), self._gaps(table)
        found = self._find_donors(self._index, self._donors, rows, gaps)
        return self._as_output(table, self._filled(table, gaps, found))

    def _gaps(self, table: Table) -> Flags:
        """Return the gaps that can be filled, by (column, row)."""
        fields = [donors.field for donors in self._donors]
        gaps = np.array([np.isnan(values) for values in self.metric_.schema_.values(table, fields)])
        empty = np.array([not donors.count for donors in self._donors])
        warn_unfilled([fields[at].name for at in np.flatnonzero(empty & gaps.any(axis=1))])
        gaps[empty] = False
        return gaps

    def _find_donors(
        self, index: Index, columns: Sequence[Donors], rows: Floats, gaps: Flags
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for the gaps of each column, the distances and values of their nearest donors in an index."""
        # One search with some neighbours to spare serves most cells of all columns.
        incomplete = np.flatnonzero(gaps.any(axis=0))
        shared = self._search(index, rows[incomplete], 2 * self.n_neighbors + 2)
        for donors, missing in zip(columns, gaps, strict=True):
            own = missing[incomplete]
            distances, positions = self._nearest_donors(index, donors, rows[missing], shared[0][own], shared[1][own])
            yield distances, donors.values[positions]

    def _filled(self, table: Table, gaps: Flags, found: Iterable[tuple[Floats, ...]]) -> TableLike:
        places = self.metric_.schema_.locate(table, [donors.field for donors in self._donors])
        cells = {
            at: (np.flatnonzero(missing), donors.fill(vote_shares(distances, self.weighting_), values))
            for donors, at, missing, (distances, values) in zip(self._donors, places, gaps, found, strict=True)
            if len(distances)
        }
        return with_cells(table, cells)

    def _search(self, index: Index, queries: Floats, k: int, groups: Groups | None = None) -> tuple[Floats, Ints]:
        k = min(k, len(index.rows))
        return index.nearest(queries, k, min_overlap=self.min_overlap, groups=groups, n_jobs=self.n_jobs)

    def _nearest_donors(
        self, index: Index, donors: Donors, queries: Floats, distances: Floats, positions: Ints
    ) -> tuple[Floats, Ints]:
        """Pick the donors among the queries' nearest rows, and search among the donors alone where they are too few."""
        k = min(self.n_neighbors, donors.count)
        gives = (positions >= 0) & ~np.isnan(donors.values[positions])
        short = np.flatnonzero((gives.sum(axis=1) < k) & (positions[:, -1] >= 0))
        first = np.argsort(~gives, axis=1, kind="stable")[:, :k]
        distances = np.take_along_axis(np.where(gives, distances, np.nan), first, axis=1)
        positions = np.take_along_axis(positions, first, axis=1)
        if len(short):
            distances[short], positions[short] = self._search_donors(index, donors, queries[short], k)
        return distances, positions

    def _search_donors(self, index: Index, donors: Donors, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Search past the rows that lack the cell, or for many queries, in an index without them."""
        lacking = np.isnan(donors.values)
        if len(queries) * _DONORS_PER_QUERY < donors.count:
            return self._search(index, queries, k, Groups(np.ones(len(queries), np.int64), lacking.astype(np.int64)))
        rows = np.flatnonzero(~lacking)
        distances, found = self._search(Index(self.metric_.plan_, index.rows[rows], self.n_jobs), queries, k)
        return distances, rows[found]

    def _as_output(self, table: Table, filled: TableLike) -> TableLike:
        """Under `set_output`, scikit-learn names the columns by position, so they must be in the fitted order."""
        output, schema = output_container(self), self.metric_.schema_
        if output == "default":
            return filled
        return as_frame(as_table(filled), schema.locate(table, schema.fields), output)


def warn_unfilled(names: Sequence[Any]) -> None:
    """Tell of any columns that have no donors."""
    if names:
        warn(f"No fitted row has a value in {listing(names)}, so the gaps there are left as they are.")
