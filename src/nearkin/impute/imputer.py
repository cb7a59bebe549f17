"""The imputer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats
from nearkin.distances import Metric, make_metric
from nearkin.distances.conventions import all_or_nothing
from nearkin.engine.runtime.layout import by_row
from nearkin.estimator import output_container
from nearkin.impute.donors import Donation
from nearkin.impute.exclusions import Exclusion, find_exclusions
from nearkin.impute.fillers import fit_fillers
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, resolve_weighting
from nearkin.rows import Rows
from nearkin.sources import rows_of
from nearkin.table import Field, Schema, Table, TableLike, as_frame, as_table, with_cells
from nearkin.table.columns import plain_label
from nearkin.table.fields import require_rows


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Searcher):
    """Fill each missing value from the k nearest fitted rows that have that cell. Rows that tie share their votes.

    A quantity gets their mean, rounded if the column is whole-numbered; an ordinal their median level; a category
    their mode. Distances are taken before any cell is filled. A row that can be compared with no donor gets that
    statistic of the whole column. The result has the table's own type, dtypes, column order and index.

    Args:
        n_neighbors: The number of donors for each cell.
        weights: How donors count: "uniform", "distance", "softmax", or a function of their distances.
        metric: A distance that takes missing values, or its name.
        min_overlap: As for `NearestNeighbors`.
        fill_all: Whether to fill a category even where another column rules it out, as being alive rules out a cause
            of death.
        n_jobs: The number of threads. None is all cores that the process may use.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        metric: Metric = "gower",
        min_overlap: float = 0.5,
        fill_all: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.min_overlap = min_overlap
        self.fill_all = fill_all
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and keep the rows as donors. Only some distances need y."""
        self._default_k()
        if not (distance := make_metric(self.metric)).takes_missing:
            raise NearkinError(
                f"{type(distance).__name__} is undefined for missing values, so it can't fill them. Use ",
                Option("metric", "gower"),
                ".",
            )
        self._fit_metric(rows := rows_of(X), y)
        resolve_weighting(self.weights, self.metric_)
        require_rows(len(rows))
        fields = self._own_fields(X)
        values = rows.map(partial(_values, self.metric_.schema_, fields)).kept()
        self._fit_index(rows, values)
        self._fillers = fit_fillers(fields, values, len(rows))
        self._exclusions = find_exclusions(fields, values.take(rows.sample()))
        return self

    def _own_fields(self, X: TableLike) -> list[Field]:
        """Return the distance's fields, with the labels of these rows. A frozen distance may not know them all."""
        schema = self.metric_.schema_
        nominal = [field for field in schema.used if field.kind == "nominal"]
        if not (nominal and isinstance(self.metric, FrozenEstimator)):
            return schema.used
        rows = rows_of(X)
        kinds = ["ignore"] * len(rows.head.names)
        places = dict(zip(nominal, schema.locate(rows.head, nominal), strict=True))
        for field, at in places.items():
            kinds[at] = field.kind
        own = rows.fit_schema(kinds).fields
        return [field.with_labels_of(own[places[field]]) if field in places else field for field in schema.used]

    @property
    def weighting_(self) -> Weighting:
        """`weights`, with "auto" resolved."""
        return resolve_weighting(self.weights, self.metric_)

    def transform(self, X: TableLike) -> TableLike:
        """Return a copy of the table with its missing values filled."""
        encoder, min_overlap = self._common()
        rows, schema, output = rows_of(X), self.metric_.schema_, output_container(self, X)
        fields = [filler.field for filler in self._fillers]
        encoder = partial(_features_and_values, encoder, schema, fields)
        filled = self._search(rows, Donation(encoder, min_overlap, self._default_k(), self.weighting_, self._fillers))
        exclusions = [] if self.fill_all else self._exclusions
        self._warn_unfilled(rows, exclusions)
        labels = dict(zip(schema.locate(rows.head, fields), (field.labels for field in fields), strict=True))
        result = rows.map_table(partial(_with_values, schema, fields, exclusions), filled, labels)
        if output == "default":
            return result
        # Under `set_output`, scikit-learn names the columns by position, so they must be in the fitted order.
        return as_frame(as_table(result), schema.locate(rows.head, schema.fields), output)

    def _warn_unfilled(self, rows: Rows, exclusions: Sequence[Exclusion]) -> None:
        def has_missing(field: Field) -> bool:
            return not rows.in_memory or bool(np.isnan(self.metric_.schema_.values(rows.head, [field])[0]).any())

        if empty := [filler.field.name for filler in self._fillers if not filler.share and has_missing(filler.field)]:
            warn(f"No fitted row has a value in {listing(empty)}, so the missing values there are left as they are.")
        reasons = []
        for exclusion in exclusions:
            field, cause = self._fillers[exclusion.column].field, self._fillers[exclusion.cause].field
            if has_missing(field):
                values = listing(map(plain_label, cause.decode(exclusion.values).tolist()))
                reasons.append(f"{field.name!r} where {cause.name!r} is {values}")
        if reasons:
            warn(
                f"Left empty, as no fitted row has a value there: {'; '.join(reasons)}. To fill these too, use ",
                Option("fill_all", True),
                ".",
            )


def _values(schema: Schema, fields: Sequence[Field], table: Table) -> Floats:
    return by_row(schema.values(table, fields))


def _features_and_values(
    encode: Callable[[Table], Floats], schema: Schema, fields: Sequence[Field], table: Table
) -> Floats:
    return np.hstack([encode(table), _values(schema, fields, table)])


def _with_values(
    schema: Schema, fields: Sequence[Field], exclusions: Sequence[Exclusion], table: Table, filled: Floats
) -> TableLike:
    """Put the filled values into a copy of the table, but for those that are ruled out."""
    ruled_out = {rule.column: np.isin(filled[:, rule.cause], rule.values) for rule in exclusions}
    cells = {}
    places, given = schema.locate(table, fields), schema.values(table, fields)
    for at, field in enumerate(fields):
        rows = np.flatnonzero(np.isnan(given[at]) & ~np.isnan(filled[:, at]) & ~ruled_out.get(at, np.False_))
        if len(rows):
            cells[places[at]] = rows, field.decode(filled[rows, at]).tolist()
    return with_cells(table, cells)
