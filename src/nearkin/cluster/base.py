"""What the clusterers share: fitting from several starts, and everything that follows from the centres."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count
from nearkin.cluster.inputs import as_fitted, generators, read_weights
from nearkin.distances import Distance, Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.clustering.lloyd import Clustering, cost_of
from nearkin.engine.clustering.points import Points
from nearkin.engine.clustering.seeds import Space, TooFewRowsError, random_rows, spread_rows
from nearkin.engine.plan import Plan, any_missing
from nearkin.engine.runtime.threads import limited_to
from nearkin.estimator import MetricEstimator, output_container
from nearkin.messages import NearkinError, Option, check_choice, listing
from nearkin.rows import Parts, Rows
from nearkin.sources import in_memory, rows_of
from nearkin.table import Field, Table, TableLike
from nearkin.table.fields import require_rows
from nearkin.table.frames import FRAMELESS


class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MetricEstimator):
    """An estimator that gives each row to its nearest centre. A subclass says how to `_cluster`."""

    _auto_starts: ClassVar[int]

    n_clusters: int
    init: Any
    n_init: int | Literal["auto"]
    random_state: Any
    labels_: Any
    _sampled: Ints | None = None  # the positions of the rows that were clustered, if not all

    def _check_parameters(self) -> None:
        check_count("n_clusters", self.n_clusters)
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        if isinstance(self.init, str):
            check_choice("init", self.init, ["k-means++", "k-medoids++", "random"])

    def _cluster(self, space: Any, kept: Ints) -> Clustering:
        """Cluster the rows of a space that are kept."""
        raise NotImplementedError

    def _power(self) -> float:
        """Return the power of the distances whose sum is minimised."""
        return self.metric_.plan_.p

    def _centre_values(self, table: Table) -> dict[Field, Floats]:
        """Return the centres' values in each column that has any."""
        raise NotImplementedError

    def _plan(self, distance: Distance) -> Plan:
        """Return how rows are compared with centres."""
        return distance.plan_

    def _suited(self, distance: Distance, X: TableLike, y: Any) -> Distance:
        """Return a distance that was just fitted, or one like it under which there are centres."""
        return distance

    def _min_overlap(self) -> float:
        return 0.0

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the distance and cluster the rows. Only some distances need y."""
        self._check_parameters()
        rows = rows_of(X)
        require_rows(len(rows))
        weights = _read_weights(sample_weight, rows)
        self._fit_metric(rows, y)
        if not isinstance(self.metric, FrozenEstimator):
            self.metric_ = self._suited(self.metric_, rows, y)
        self._sampled = None if rows.in_memory else self._sample(rows)
        table = rows.take(self._sampled)
        points = self._points(self.metric_, self._encoder()(table))
        self._fit_space(replace(points, weights=np.array(weights if self._sampled is None else weights[self._sampled])))
        self._values = self._centre_values(table)
        self.cluster_centers_ = self._centre_table()
        if self._sampled is not None:
            assigned = self._assigned(rows, weights).kept()
            self.labels_ = assigned.map(_labels_of).joined(np.empty(0, np.int64))
            self.inertia_ = assigned.map(_inertia_of).reduce(math.fsum)
        return self

    def _sample(self, rows: Rows) -> Ints | None:
        """Return the positions of the rows in which to find the centres, if one machine can't hold all."""
        return rows.sample(generators(self.random_state, 1)[0])

    def _fit_space(self, space: Space) -> None:
        kept = np.flatnonzero(space.weights)
        if len(kept) < self.n_clusters:
            raise TooFewRowsError(
                Option("n_clusters", self.n_clusters),
                " is too many: the table has only ",
                Option("n_samples", len(kept)),
                f" rows{' of positive weight' * (len(kept) < len(space))}. Ask for fewer clusters.",
            )
        result = self._cluster(space, kept)
        self._centres, self.n_iter_, self._n_features_out = result.centres, result.iterations, self.n_clusters
        self.labels_ = result.labels if len(kept) == len(space) else space.nearest(self._centres)
        self.inertia_ = cost_of(result.distances, space.weights[kept], self._power())

    def _centre_table(self) -> TableLike:
        schema, values = self.metric_.schema_, {field.name: own for field, own in self._values.items()}
        fields = {field.position: field for own in self._values for field in own.columns}
        if not schema.named or schema.library in FRAMELESS:
            # These columns are known by their positions, so the unused ones stay, with missing values.
            unused = [Field(f.name, f.position, "quantitative") for f in schema.fields if f.position not in fields]
            fields |= {field.position: field for field in unused}
            values |= {field.name: np.full(self.n_clusters, math.nan) for field in unused}
        return replace(schema, fields=tuple(fields[position] for position in sorted(fields))).build(values)

    def _points(self, distance: Distance, rows: Floats, centres: Floats | None = None) -> Points:
        missing = distance.takes_missing and (any_missing(rows) or (centres is not None and any_missing(centres)))
        return Points(self._plan(distance).with_missing(missing), rows, np.ones(len(rows)), self._min_overlap())

    def _streams(self) -> list[np.random.Generator]:
        """Return a random stream for each start."""
        starts = self._auto_starts if self.n_init == "auto" else int(self.n_init)
        return generators(self.random_state, starts if isinstance(self.init, str) else 1)

    def _seed_rows(self, space: Space, rng: np.random.Generator) -> Ints:
        if self.init == "random":
            return random_rows(space, self.n_clusters, rng)
        return spread_rows(space, self.n_clusters, rng, self._power())

    def fit_predict(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Ints:
        """Fit, and return each row's cluster."""
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: TableLike, metric: Metric | None = None) -> Ints:
        """Return the cluster of each row's nearest centre, under the model's distance or another fitted one."""
        with limited_to(self.n_jobs):
            rows = self._rows_of(X, metric)
            return rows.map(partial(self._for(rows)._nearest, metric=metric)).joined(np.empty(0, np.int64))

    def transform(self, X: TableLike) -> Floats:
        """Return the distance from each row to each centre. A pair with nothing to compare counts as 1."""
        output_container(self, X)
        with limited_to(self.n_jobs):
            rows = self._rows_of(X)
            return rows.map(self._for(rows)._distances).joined(np.empty((0, self._n_features_out)))

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows."""
        with limited_to(self.n_jobs):
            rows = self._rows_of(X)
            return -self._assigned(rows, _read_weights(sample_weight, rows)).map(_inertia_of).reduce(math.fsum)

    def _rows_of(self, X: TableLike, metric: Metric | None = None) -> Rows:
        check_fitted(self, "labels_")
        if not (rows := rows_of(X)).in_memory:
            self._beside_centres(rows.head, metric)  # report an absent column now, not when the result is computed
        return rows

    def _for(self, rows: Rows) -> Self:
        """Return the model for work on these rows. Workers get a copy without the labels, which may be long."""
        if rows.in_memory:
            return self
        twin = copy.copy(self)
        twin.labels_ = None
        return twin

    def _nearest(self, table: Table, metric: Metric | None) -> Ints:
        points, centres = self._beside_centres(table, metric)
        return points.nearest(centres)

    def _distances(self, table: Table) -> Floats:
        points, centres = self._beside_centres(table)
        return points.from_centres(centres).T

    def _assigned(self, rows: Rows, weights: Floats) -> Parts[tuple[Ints, float]]:
        """Return the clusters of each partition's rows, and their inertia."""
        if len(weights) and not weights.strides[0]:  # one number for all needn't be sent row by row
            return rows.map(partial(self._for(rows)._assign, weights=weights[:1]))
        return rows.map(self._for(rows)._assign, rows.beside("sample_weight", weights))

    def _assign(self, table: Table, weights: Floats) -> tuple[Ints, float]:
        points, centres = self._beside_centres(table)
        found = points.to_own(centres, labels := points.nearest(centres))
        return labels, cost_of(found, np.full(len(found), weights), self._power())

    def _beside_centres(self, X: Table, metric: Metric | None = None) -> tuple[Any, Any]:
        if metric is None or as_fitted(metric) is self.metric_:
            centres = self._centres
            return self._points(self.metric_, self._encoder()(X), centres), centres
        if (distance := as_fitted(metric)) is None:
            raise NearkinError(
                f"predict takes a fitted distance, such as HEOM(p=0.5).fit(table), not {metric!r}. Fitting it on "
                "the rows to predict would make each row's cluster depend on the others."
            )
        centres = self._centres_under(distance)
        return self._points(distance, distance.encode(X, owner=type(self).__name__), centres), centres

    def _centres_under(self, distance: Distance) -> Floats:
        """Return the centres as another distance's features."""
        own = {column.name for field in self._values for column in field.columns}
        lacking = [field.name for field in distance.columns_ if field.name not in own]
        if lacking and distance.schema_.named == self.metric_.schema_.named:
            raise NearkinError(f"That distance uses {listing(lacking)}, in which the centres have no values.")
        features, at = distance.encode(self.cluster_centers_), 0
        for rule in distance.rules_:
            # The table shows only the nearer level of a centre that is between two.
            if rule.field in self._values and rule.field.kind == "ordinal" and len(rule.terms) == 1:
                features[:, at] = rule.features(self._values[rule.field])[0]
            at += len(rule.terms)
        return features


def _read_weights(sample_weight: Any, rows: Rows) -> Floats:
    if sample_weight is None or np.isscalar(sample_weight):
        return np.broadcast_to(read_weights(sample_weight, 1), len(rows))
    return read_weights(in_memory(sample_weight), len(rows))


def _labels_of(assigned: tuple[Ints, float]) -> Ints:
    return assigned[0]


def _inertia_of(assigned: tuple[Ints, float]) -> float:
    return assigned[1]
