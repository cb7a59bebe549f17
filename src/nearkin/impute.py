"""Fill the gaps of a table from its nearest rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from nearkin.dispatch import on_dask
from nearkin.distances import Metric, make_metric
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.search import Index
from nearkin.estimator import output_container
from nearkin.messages import listing, warn
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, exact_mean, resolve_weighting, vote_shares
from nearkin.table import Field, Table, TableLike, as_frame, as_table, with_cells
from nearkin.table.columns import Column, sort_labels

_DAY = 86_400.0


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
            raise ValueError(
                f"{type(distance).__name__} is undefined for gaps, so it can't fill them. Use Gower or HEOM."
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

    def _gaps(self, table: Table) -> NDArray[np.bool_]:
        """Return the gaps that can be filled, by (column, row)."""
        fields = [donors.field for donors in self._donors]
        gaps = np.array([np.isnan(values) for values in self.metric_.schema_.values(table, fields)])
        empty = np.array([not donors.count for donors in self._donors])
        warn_unfilled([fields[at].name for at in np.flatnonzero(empty & gaps.any(axis=1))])
        gaps[empty] = False
        return gaps

    def _find_donors(
        self, index: Index, columns: Sequence["Donors"], rows: Floats, gaps: NDArray[np.bool_]
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for the gaps of each column, the distances and values of their nearest donors in an index."""
        # One search with some neighbours to spare serves most cells of all columns.
        incomplete = np.flatnonzero(gaps.any(axis=0))
        shared = self._search(index, rows[incomplete], 2 * self.n_neighbors + 2)
        for donors, missing in zip(columns, gaps, strict=True):
            own = missing[incomplete]
            distances, positions = self._nearest_donors(index, donors, rows[missing], shared[0][own], shared[1][own])
            yield distances, donors.values[positions]

    def _filled(self, table: Table, gaps: NDArray[np.bool_], found: Iterable[tuple[Floats, ...]]) -> TableLike:
        places = self.metric_.schema_.locate(table, [donors.field for donors in self._donors])
        cells = {
            at: (np.flatnonzero(missing), donors.fill(vote_shares(distances, self.weighting_), values))
            for donors, at, missing, (distances, values) in zip(self._donors, places, gaps, found, strict=True)
            if len(distances)
        }
        return with_cells(table, cells)

    def _search(self, index: Index, queries: Floats, k: int) -> tuple[Floats, Ints]:
        return index.nearest(queries, min(k, len(index.rows)), min_overlap=self.min_overlap, n_jobs=self.n_jobs)

    def _nearest_donors(
        self, index: Index, donors: "Donors", queries: Floats, distances: Floats, positions: Ints
    ) -> tuple[Floats, Ints]:
        """Pick the donors among the queries' nearest rows, and search among the donors alone where they are too few."""
        k = min(self.n_neighbors, donors.count)
        gives = (positions >= 0) & ~np.isnan(donors.values[positions])
        short = np.flatnonzero((gives.sum(axis=1) < k) & (positions[:, -1] >= 0))
        first = np.argsort(~gives, axis=1, kind="stable")[:, :k]
        distances = np.take_along_axis(np.where(gives, distances, np.nan), first, axis=1)
        positions = np.take_along_axis(positions, first, axis=1)
        if len(short):
            rows = np.flatnonzero(~np.isnan(donors.values))
            own = Index(self.metric_.plan_, index.rows[rows], self.n_jobs)
            distances[short], found = self._search(own, queries[short], k)
            positions[short] = rows[found]
        return distances, positions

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


class Filler:
    """How a column's gaps are filled from the values of their donors."""

    field: Field
    count: int  # of the fitted rows that have a value
    grain: float | None  # what all their values are multiples of

    def overall(self) -> tuple[Floats, Ints]:
        """Return the fitted rows' distinct values and their counts, or for a quantity, their mean and their count."""
        raise NotImplementedError

    def fill(self, shares: Floats, values: Floats) -> list[Any]:
        """Return the value for each row of donors' shares and values."""
        voted = shares.any(axis=1)
        filled = np.empty(len(shares))
        filled[voted] = self._centres(shares[voted], np.nan_to_num(values[voted]))
        if not voted.all():
            values, counts = self.overall()
            order = np.argsort(-counts, kind="stable")[: 1 if self.field.is_category else None]
            filled[~voted] = self._centres(counts[None, order] / self.count, values[None, order])
        return self.field.decode(filled).tolist()

    def _centres(self, shares: Floats, values: Floats) -> Floats:
        if self.field.is_quantity:
            means = values[:, 0] + (shares * (values - values[:, :1])).sum(axis=1)
            return np.round(means / self.grain) * self.grain if self.grain else means
        if self.field.kind == "ordinal":
            order = np.argsort(values, axis=1, kind="stable")
            values = np.take_along_axis(values, order, axis=1)
            scores = np.take_along_axis(shares, order, axis=1).cumsum(axis=1) >= 0.5 - 1e-9
        else:  # the first of the best scores is the tied label with the nearest donor
            scores = np.column_stack(
                [(shares * (values == label[:, None])).cumsum(axis=1)[:, -1] for label in values.T]
            )
        return values[np.arange(len(values)), scores.argmax(axis=1)]


class Donors(Filler):
    """One column of the fitted rows."""

    def __init__(self, field: Field, values: Floats) -> None:
        self.field, self.values = field, values
        present = self.present()
        self.count = len(present)
        grains = (_DAY, 1.0) if field.unit in ("date", "duration") else (1.0,)
        self.grain = next((grain for grain in grains if (np.round(present / grain) * grain == present).all()), None)

    @classmethod
    def of(cls, field: Field, column: Column) -> Self:
        """Keep a whole column."""
        if field.kind == "nominal":  # a frozen distance may not know all of these labels
            field = replace(field, labels=tuple(sort_labels(column.as_labels().without(field.gaps).used())))
        return cls(field, field.encode(column).copy())

    def present(self) -> Floats:
        """Return the values that are not gaps."""
        return self.values[~np.isnan(self.values)]

    def overall(self) -> tuple[Floats, Ints]:
        """Count or average the values."""
        if self.field.is_quantity:
            return np.array([exact_mean(self.present())]), np.array([self.count])
        return np.unique(self.present(), return_counts=True)
