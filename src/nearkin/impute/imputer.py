"""The imputer."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats
from nearkin.checks import as_list, check_count, check_overlap, draw_seed
from nearkin.distances import Gower, Metric, make_metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.runtime.layout import by_row
from nearkin.engine.runtime.threads import limited_to
from nearkin.estimator import output_container
from nearkin.impute import scores
from nearkin.impute.chain import Chain
from nearkin.impute.column_models import Settings
from nearkin.impute.donors import Donation
from nearkin.impute.exclusions import Exclusion, find_exclusions
from nearkin.impute.fillers import fit_fillers
from nearkin.impute.hiding import codes_by_column, without_cells, without_codes
from nearkin.messages import NearkinError, NearkinTypeError, Option, listing, warn
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, resolve_weighting
from nearkin.progress import progress_bar
from nearkin.rows import Parts, Rows
from nearkin.sources import rows_of
from nearkin.table import (
    Field,
    Frame,
    Interval,
    Kinds,
    Schema,
    Table,
    TableLike,
    as_frame,
    as_table,
    per_column,
    tidy_table,
    with_cells,
)
from nearkin.table.building import with_columns
from nearkin.table.columns import plain_label
from nearkin.table.fields import require_rows
from nearkin.table.frames import FRAMELESS

Given = TypeVar("Given")  # a table

_NAMED_METRIC_K = 5


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Searcher):
    """Fill each missing value from the nearest fitted rows that have that cell. Rows that tie share their votes.

    A quantity gets their mean, an ordinal their median level, and a category their mode. The result has the table's
    own type, dtypes, column order and index.

    Args:
        n_neighbors: The number of donors for each cell. With a named distance, "auto" is 5.
        weights: How donors count: "uniform", "distance", "softmax", or a function of their distances.
            "auto" is softmax under a learned distance, and otherwise uniform.
        metric: "auto" learns a distance for each column, adjusts the donors as the predictors do, and fills the
            columns in turn. Under any other distance that takes missing values, each cell is filled on its own.
        kinds: The kind, or the list of levels, of some columns, if `metric` is a name.
        columns: The columns to fill. By default, all.
        missing_values: A code, or a list of codes, that also means missing; or such codes by column.
        add_indicator: Whether to add a column `missingindicator_<name>` for each that had missing values in `fit`.
        min_overlap: As for `NearestNeighbors`.
        fill_all: Whether to fill a category even where another column rules it out, as being alive rules out a cause
            of death.
        n_jobs: The number of threads. None is all cores that the process may use.

    Examples:
        >>> table = {"age": [21, 23, 61, 63], "retired": ["no", "no", "yes", None]}
        >>> nk.KNNImputer(1, metric="gower").fit_transform(table)["retired"]
        ['no', 'no', 'yes', 'yes']
    """

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        weights: Weighting = "auto",
        metric: Metric = "auto",
        kinds: Kinds = None,
        columns: Any = None,
        missing_values: Any = np.nan,
        add_indicator: bool = False,
        min_overlap: float = 0.5,
        fill_all: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.kinds = kinds
        self.columns = columns
        self.missing_values = missing_values
        self.add_indicator = add_indicator
        self.min_overlap = min_overlap
        self.fill_all = fill_all
        self.n_jobs = n_jobs

    def _default_k(self) -> int:
        return self._given_k() or _NAMED_METRIC_K

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.metric, str) and self.metric.lower() == "auto"

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Without a named distance, the likes of `metric__weights` are those of Gower's."""
        if self._is_auto and any(name.startswith("metric__") for name in params):
            params.setdefault("metric", "gower")
        return super().set_params(**params)

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Learn the distances and keep the rows as donors. Only some named distances need y."""
        self._default_k()
        rows = self._rows_of(X)
        self._fit_metric(rows, y, self._metric())
        require_rows(len(rows))
        fields = self._own_fields(rows)
        self._wanted = self._positions_to_fill(fields)
        self._fit_donors(rows, fields)
        self._indicated = [at for at in self._wanted if self._fillers[at].share < 1 and self.add_indicator]
        return self

    def _rows_of(self, X: TableLike) -> Rows:
        rows = rows_of(X)
        codes = codes_by_column(self.missing_values, rows.head)
        if not rows.in_memory and (codes or self.add_indicator):
            raise NearkinTypeError(
                "On Dask, use the frame's own replace and isna for missing_values and add_indicator."
            )
        return rows_of(without_codes(rows.head, codes)) if codes else rows

    def _metric(self) -> Metric:
        """Return the distance to fit. Under "auto", it only reads the columns."""
        distance = Gower() if self._is_auto else make_metric(self.metric)
        if not distance.takes_missing:
            raise NearkinError(
                f"{type(distance).__name__} is undefined for missing values, so it can't fill them. Use ",
                Option("metric", "gower"),
                ".",
            )
        if isinstance(self.metric, str):
            return distance.set_params(kinds=self.kinds)
        if self.kinds is not None:
            raise NearkinError("`kinds` goes with a metric's name. Give a distance its own, as in Gower(kinds=...).")
        return self.metric

    def _own_fields(self, rows: Rows) -> list[Field]:
        """Return the distance's fields, with the labels of these rows. A frozen distance may not know them all."""
        schema = self.metric_.schema_
        nominal = [field for field in schema.used if field.kind == "nominal"]
        if not (nominal and isinstance(self.metric, FrozenEstimator)):
            return schema.used
        rows = rows.anew()
        kinds = ["ignore"] * len(rows.head.names)
        places = dict(zip(nominal, schema.locate(rows.head, nominal), strict=True))
        for field, at in places.items():
            kinds[at] = field.kind
        own = rows.fit_schema(kinds).fields
        return [field.with_labels_of(own[places[field]]) if field in places else field for field in schema.used]

    def _positions_to_fill(self, fields: Sequence[Field]) -> list[int]:
        if self.columns is None:
            return list(range(len(fields)))
        names = per_column("columns", dict.fromkeys(as_list(self.columns), True), self.metric_.schema_.names)
        if ignored := [name for name in names if name not in {field.name for field in fields}]:
            raise NearkinError(
                f"{listing(ignored)} can't be filled while it is ignored. Give it a kind with ", Option("kinds"), "."
            )
        return [at for at, field in enumerate(fields) if field.name in names]

    def _fit_donors(self, rows: Rows, fields: Sequence[Field]) -> None:
        values = rows.map(partial(_values, self.metric_.schema_, fields)).kept()
        self._fit_index(rows, values)
        self._fillers, sample = fit_fillers(fields, values, len(rows)), values.take(rows.sample())
        self._exclusions = find_exclusions(fields, sample)
        self._chain = Chain(self._settings(), self._fillers, sample)
        if self._is_auto:
            self._learn(sample, passes=2)

    def _settings(self) -> Settings:
        check_overlap(self.min_overlap)
        resolve_weighting(self.weights, self.metric_)
        plain = self.metric_.schema_.without(self.metric_.schema_.compounds)
        return Settings(plain, self._given_k(), self.weights, self._wanted, self._ruled_out)

    def _learn(self, values: Floats, passes: int) -> None:
        """Learn the models that some values need now, rather than once for each partition."""
        self._chain = self._chain.under(self._settings())
        columns = self._chain.incomplete(values)
        with limited_to(self.n_jobs), progress_bar("Learning the columns", passes * len(columns)) as advance:
            for is_second, at in product(range(passes), columns):
                (self._chain.second if is_second else self._chain).model(at)
                advance()

    @property
    def weighting_(self) -> Weighting:
        """`weights`, with "auto" resolved."""
        return "softmax" if self._is_auto and self.weights == "auto" else resolve_weighting(self.weights, self.metric_)

    @property
    def _fields(self) -> list[Field]:
        check_fitted(self, "_fillers")
        return [filler.field for filler in self._fillers]

    @property
    def _ruled_out(self) -> list[Exclusion]:
        return [rule for rule in self._exclusions if rule.column in self._wanted and not self.fill_all]

    def transform(self, X: Given) -> Given:
        """Return a copy of the table with a best guess for each missing value."""
        output, rows = output_container(self, X), self._rows_of(X)
        with progress_bar("Filling the missing values"):
            result = self._table_with(rows, self._guesses(rows))
        self._warn_unfilled(rows)
        if output == "default":
            return result
        # Under `set_output`, scikit-learn names the columns by position, so they must be in the fitted order.
        schema, count = self.metric_.schema_, len(rows.head.names)
        positions = [*schema.locate(rows.head, schema.fields), *range(count, count + len(self._indicated))]
        return as_frame(as_table(result), positions, output)

    def _guesses(self, rows: Rows) -> Parts[Floats]:
        fields = self._fields
        if self._is_auto:
            return self._chained(rows, None)
        (encoder, min_overlap), wanted = self._common(), np.isin(np.arange(len(fields)), self._wanted)
        encoder = partial(_features_and_values, encoder, self.metric_.schema_, fields)
        return self._search(
            rows, Donation(encoder, min_overlap, self._default_k(), self.weighting_, self._fillers, wanted)
        )

    def _chained(self, rows: Rows, seed: int | None) -> Parts[Floats]:
        read = partial(_values, self.metric_.schema_, self._fields, owner=type(self).__name__)
        chain = self._chain.under(self._settings())
        if not rows.in_memory:
            read(rows.head)  # report an absent column now, not when the result is computed
        with limited_to(self.n_jobs):
            return rows.map(read).map(chain.guess if seed is None else partial(chain.draw, seed))

    def draw(self, X: Given, m: int = 20, random_state: Any = 0) -> list[Given]:
        """Return m completed tables, each with values of random donors. Analyse each, and combine them with `pool`.

        Unlike best guesses, draws keep a column's spread. They always use a distance that is learned for the column.
        """
        seeds, rows = draw_seed(random_state, check_count("m", m)), self._rows_of(X)
        self._learn(_values(self.metric_.schema_, self._fields, rows.take(rows.sample())), passes=1)
        tables = []
        with progress_bar("Drawing", m) as advance:
            for seed in seeds.tolist():
                tables.append(self._table_with(rows, self._chained(rows, seed)))
                advance()
        self._warn_unfilled(rows)
        return tables

    def check(self, X: TableLike, random_state: Any = 0) -> Frame:
        """Hide a tenth of the known cells, fill them from the rest of this table, and return each column's error.

        The result has the `column`, its `measure`, the number of `hidden` cells, their `error`, and as a `baseline`
        the error of the column's mean, median or mode.
        """
        fields, schema, rows = self._fields, self.metric_.schema_, self._rows_of(X)
        truth = _values(schema, fields, table := rows.take(rows.sample()))
        require_rows(len(truth))
        wanted = [at for at in self._positions_to_fill(fields) if not fields[at].is_tick_box]
        hidden = scores.cells_to_hide(truth, wanted, np.random.default_rng(draw_seed(random_state)))
        by_position = dict(zip(schema.locate(table, fields), hidden.T, strict=True))
        rest, twin = rows_of(without_cells(table, lambda at, _: by_position.get(at))), copy.copy(self)
        twin._wanted = wanted
        twin._fit_donors(rest, fields)
        lines = scores.errors(twin._fillers, truth, twin._guesses(rest).take(None), hidden)
        return tidy_table(scores.NAMES, lines, table.frame_library)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the fitted columns, and then those of the indicators."""
        names = super().get_feature_names_out(input_features)
        return np.array([*names, *(_indicator(names[self._fields[at].position]) for at in self._indicated)], object)

    def _table_with(self, rows: Rows, filled: Parts[Floats]) -> TableLike:
        schema, fields = self.metric_.schema_, self._fields
        labels = dict(zip(schema.locate(rows.head, fields), (field.labels for field in fields), strict=True))
        result = rows.map_table(partial(_with_values, schema, fields, self._ruled_out), filled, labels)
        if not self._indicated:
            return result
        indicated = [fields[at] for at in self._indicated]
        pairs = zip(indicated, schema.values(rows.head, indicated), strict=True)
        table, added = as_table(result), {_indicator(field.name): np.isnan(values) for field, values in pairs}
        if taken := [name for name in added if name in table.names]:
            raise NearkinError(f"The table already has a column {listing(taken)}. Rename or drop it.")
        if table.library in FRAMELESS and not table.named:
            return np.column_stack([result, *added.values()])
        return with_columns(table, added, keep_index=True)

    def _warn_unfilled(self, rows: Rows) -> None:
        def has_missing(field: Field) -> bool:
            return not rows.in_memory or bool(np.isnan(self.metric_.schema_.values(rows.head, [field])[0]).any())

        fillers = [self._fillers[at] for at in self._wanted]
        if empty := [filler.field.name for filler in fillers if not filler.share and has_missing(filler.field)]:
            warn(f"No fitted row has a value in {listing(empty)}, so the missing values there are left as they are.")
        reasons = []
        for exclusion in self._ruled_out:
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


def _indicator(name: Any) -> str:
    return f"missingindicator_{name}"


def _values(schema: Schema, fields: Sequence[Field], table: Table, owner: str = "nearkin") -> Floats:
    return by_row(schema.values(table, fields, owner))


def _features_and_values(
    encode: Callable[[Table], Floats], schema: Schema, fields: Sequence[Field], table: Table
) -> Floats:
    return np.hstack([encode(table), _values(schema, fields, table)])


def _with_values(
    schema: Schema, fields: Sequence[Field], exclusions: Sequence[Exclusion], table: Table, filled: Floats
) -> TableLike:
    """Put the filled values into a copy of the table, but for those that are ruled out. Intervals stay in order."""
    ruled_out = {rule.column: np.isin(filled[:, rule.cause], rule.values) for rule in exclusions}
    cells = {}
    places, given = schema.locate(table, fields), schema.values(table, fields)
    names, filled = [field.name for field in fields], filled.copy()
    for low, high in (map(names.index, own.names) for own in schema.compounds if isinstance(own.declaration, Interval)):
        filled[:, low] = np.where(filled[:, low] > filled[:, high], filled[:, high], filled[:, low])
        filled[:, high] = np.where(filled[:, high] < given[low], given[low], filled[:, high])
    for at, field in enumerate(fields):
        rows = np.flatnonzero(np.isnan(given[at]) & ~np.isnan(filled[:, at]) & ~ruled_out.get(at, np.False_))
        if len(rows):
            cells[places[at]] = rows, field.decode(filled[rows, at]).tolist()
    return with_cells(table, cells)
