"""The search for the nearest rows, under filters, with results for programs and for people."""

from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from nearkin.arrays import Flags, Floats, Ints
from nearkin.checks import check_overlap, check_positive
from nearkin.distances import Metric, frozen_distance, make_metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.messages import NearkinError, Option, check_choice
from nearkin.neighbors.filters import Caliper, Filters, Names, position_of
from nearkin.neighbors.questions import Nearest, Within
from nearkin.neighbors.reasons import reasons
from nearkin.neighbors.search import MODES, Mode, Searcher
from nearkin.neighbors.shard import alive_in, index_rows, with_filters
from nearkin.rows import Parts, Rows
from nearkin.rows.local import LocalIndex
from nearkin.sources import rows_of
from nearkin.table import Frame, FrameLibrary, Name, Table, TableLike, as_table, build_table, per_column
from nearkin.table.building import cells_of, free_name
from nearkin.table.frames import FRAMELESS
from nearkin.table.records import Records

Ragged: TypeAlias = NDArray[np.object_]  # an array for each query


class NearestNeighbors(Searcher):
    """Exact search for the nearest rows of a mixed table.

    Args:
        n_neighbors: How many rows `kneighbors` and `similar` return by default.
        radius: How far `radius_neighbors` looks by default.
        metric: A distance or its name.
        exact: The columns in which a neighbour must agree with the query. A missing value agrees with nothing.
        caliper: The greatest difference by column, in its own unit: levels if ordinal, and days or a timedelta for
            dates. A number is the greatest distance, and a list may have both.
        before: A column of dates or numbers in which a neighbour must be earlier than the query.
        group: A column, such as the patient's number, in which a neighbour must differ from the query.
        id: The column that names the rows in `similar`. Like `before` and `group`, it stays out of the distance
            unless that gives it a kind.
        min_overlap: Where a distance skips missing values, a row that has under this share of the query's observed
            weight counts as having nothing to compare.
        n_jobs: The number of threads. None is all cores that the process may use.

    Attributes:
        metric_: The fitted distance.
        n_samples_fit_: The number of positions: the fitted and added rows, with any that were removed.

    Examples:
        >>> visits = {"patient": ["a", "a", "b", "c"], "age": [61, 62, 64, 35], "sex": ["f", "f", "f", "m"]}
        >>> search = nk.NearestNeighbors(1, group="patient").fit(visits)
        >>> search.similar({"patient": "a", "age": 62, "sex": "f"}).select("patient", "why").rows()
        [('b', 'age 64 vs 62')]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        metric: Metric = "gower",
        exact: Names = None,
        caliper: Caliper = None,
        before: Name | None = None,
        group: Name | None = None,
        id: Name | None = None,
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.metric = metric
        self.exact = exact
        self.caliper = caliper
        self.before = before
        self.group = group
        self.id = id
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and index the rows. Only some distances need y."""
        self._default_k()
        check_overlap(self.min_overlap)
        self._fit_metric(rows := rows_of(X), y, self._metric_for(rows))
        self._conditions, self._filters = repr(conditions := self._given_conditions()), None
        if any(given is not None for given in conditions):
            self._filters = Filters.fit(rows.anew(), self.metric_.schema_, *conditions)
        self._index, self.n_samples_fit_ = index_rows(rows, self.metric_, filters=self._filters), len(rows)
        self._records = Records.of(rows.head) if rows.in_memory and rows.head.native is not None else None
        return self

    def _given_conditions(self) -> tuple[Names, Caliper, Name, Name]:
        return self.exact, self.caliper, self.before, self.group

    def _metric_for(self, rows: Rows) -> Metric:
        roles = {what: name for what in ("before", "group", "id") if (name := getattr(self, what)) is not None}
        for what, name in roles.items():
            position_of(what, name, rows.head)
        if not roles or frozen_distance(self.metric):
            return self.metric
        distance = make_metric(self.metric)
        kinds = per_column("kinds", distance.kinds, rows.head.names)
        return distance.set_params(kinds=dict.fromkeys(roles.values(), "ignore") | kinds)

    def _listing(self, where: Any) -> tuple[Any, float, float, Flags | None]:
        encoder, min_overlap, radius, mask = super()._listing(where)
        if repr(self._given_conditions()) != self._conditions:
            raise NearkinError("The filters have changed since the rows were indexed by them. Call fit again.")
        return (
            with_filters(encoder, self._filters),
            min_overlap,
            self._filters.radius if self._filters else radius,
            mask,
        )

    def _is_filtered(self) -> bool:
        return self._filters is not None or super()._is_filtered()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.get("_records"):
            state["_records"] = state["_records"].blanked(alive_in(self._index.gathered().shards))
        return state

    @all_or_nothing
    def add(self, X: TableLike) -> Self:
        """Index further rows under the fitted distance. They get the next positions."""
        index, table = self._local_index("add"), as_table(X)
        if len(features := self._listing(None)[0](table)):
            self._index, self.n_samples_fit_ = index.with_rows(features, None), self.n_samples_fit_ + len(table)
            self._records = self._records and self._records.with_rows(table)
        return self

    @all_or_nothing
    def remove(self, positions: Any) -> Self:
        """Never list the rows at these positions again. All other rows keep theirs."""
        self._remove(positions)
        return self

    def similar(self, X: TableLike | None = None, n_neighbors: int | None = None, *, where: Any = None) -> Frame:
        """Return a table with a line for each neighbour of each query, which may be a single dict or series.

        Its columns are `query` and `neighbor` (their `id`, or else their positions), `rank`, `distance`, the
        neighbour's own cells, and `why`: the cells that differ most, with the neighbour's first.
        """
        index, table = self._local_index("similar"), None if X is None else as_table(X)
        records, (queries, ranks, rows, distances) = self._require_records(), self._pairs(table, n_neighbors, where)
        theirs, ours = records.take(rows), records.take(queries) if table is None else self._cells(table, queries)
        asked = _features_at(index, queries) if table is None else self.metric_.encode(table)[queries]
        width = len(self.metric_.plan_.terms)  # the filters' keys come after
        why = reasons(self.metric_, (_features_at(index, rows)[:, :width], asked[:, :width]), (theirs, ours))
        columns = {"query": ours.get(self.id, queries), "rank": ranks + 1, "neighbor": theirs.get(self.id, rows)}
        columns["distance"] = distances
        for name, cells in theirs.items():
            columns[free_name(str(name), [*columns, "why"])] = cells
        library = records.library if table is None or table.library in FRAMELESS else table.library
        return build_table(columns | {"why": why}, library)

    def cells(self, positions: Any, library: FrameLibrary | None = None) -> Frame:
        """Return the rows at some positions, as a table of the fitted one's library or of another."""
        self._local_index("cells")
        records = self._require_records()
        return build_table(records.take(self._checked_positions(positions)), library or records.library)

    def _require_records(self) -> Records:
        if self._records is None:
            raise NearkinError("This model holds no cells to show, as it was fitted on Dask. Use kneighbors.")
        if self.id is not None and self.id not in self._records.names:
            raise NearkinError(Option("id"), f" has the unknown column {self.id!r}.")
        return self._records

    def _pairs(self, table: Table | None, k: int | None, where: Any) -> tuple[Ints, Ints, Ints, Floats]:
        """Return the query, rank, position and distance of each neighbour."""
        k = self._checked_k(table, k)
        distances, positions = self._search(table, Nearest(*self._listing(where), k, filled=False)).take(None)
        queries, ranks = np.nonzero(found := positions >= 0)
        return queries, ranks, positions[found], distances[found]

    def _cells(self, table: Table, rows: Ints) -> dict[Name, NDArray[Any]]:
        """Return the cells of some queries, under the fitted columns' names."""
        schema = self.metric_.schema_
        names = table.names if table.matches_by_name(schema.names) else schema.names
        return {name: cells_of(table, at)[rows] for at, name in enumerate(names) if name in schema.names}

    def _within(self, X: TableLike | None, radius: float | None, where: Any, split: bool) -> Parts[Any]:
        check_fitted(self, "_index")
        radius = check_positive("radius", self.radius if radius is None else radius, zero=True, infinity=True)
        encoder, min_overlap, caliper, mask = self._listing(where)
        return self._search(X, Within(encoder, min_overlap, min(radius, caliper), mask, split), lazy=split)

    @overload
    def radius_neighbors(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        return_distance: Literal[True] = True,
        sort_results: bool = True,
        *,
        where: Any = None,
    ) -> tuple[Ragged, Ragged]: ...
    @overload
    def radius_neighbors(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
        *,
        where: Any = None,
    ) -> tuple[Ragged, Ragged] | Ragged: ...
    def radius_neighbors(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
        *,
        where: Any = None,
    ) -> tuple[Ragged, Ragged] | Ragged:
        """Return, for each row, arrays of the distances and positions of the fitted rows at most `radius` away.

        They are ordered by distance, then position, whatever `sort_results` says.
        """
        found = self._within(X, radius, where, split=True).joined((np.empty(0, object),) * 2)
        return found if return_distance else found[1]

    def radius_neighbors_graph(
        self,
        X: TableLike | None = None,
        radius: float | None = None,
        mode: Mode = "connectivity",
        sort_results: bool = True,
        *,
        where: Any = None,
    ) -> csr_matrix:
        """Return `radius_neighbors` as a sparse matrix of ones or of distances."""
        check_choice("mode", mode, MODES)
        distances, positions, offsets = self._within(X, radius, where, split=False).take(None)
        return self._graph(distances, positions, offsets, mode)


def _features_at(index: LocalIndex, positions: Ints) -> Floats:
    features = np.empty((len(positions), index.shards[0].features.shape[1]))
    for shard in index.shards:
        own = (positions >= shard.start) & (positions < shard.start + len(shard.features))
        features[own] = shard.features[positions[own] - shard.start]
    return features
