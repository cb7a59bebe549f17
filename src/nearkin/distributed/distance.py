"""Fit a distance on a partitioned table."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from nearkin.distances import Distance, LearnedDistance, make_metric
from nearkin.distances.observed import observe
from nearkin.distances.weights import given_weights
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.statistics import Source
from nearkin.distributed.survey import survey
from nearkin.distributed.targets import Targets, lesson
from nearkin.engine.threads import limited_to
from nearkin.estimator import MetricEstimator


def fit_distance(distance: Distance, X: Any, y: Any = None, groups: Any = None) -> Distance:
    """Stand in for `Distance.fit`."""
    return _fit(distance, Partitions(X), y, groups)


def fit_metric(estimator: MetricEstimator, table: Partitions, y: Any, groups: Any = None) -> None:
    """Set an estimator's `metric_`, which is fitted on the table unless it is frozen."""
    distance = make_metric(estimator.metric)
    if not isinstance(estimator.metric, FrozenEstimator):
        with limited_to(getattr(estimator, "n_jobs", None)):
            _fit(distance, table, y, groups)
    estimator.metric_ = distance
    distance.schema_.describe_to(estimator)
    distance.encode(table.empty, owner=type(estimator).__name__)  # an absent column is told of before any work


def _fit(distance: Distance, table: Partitions, y: Any, groups: Any) -> Distance:
    distance._power()
    distance._require_target(y)
    schema, moments = survey(table, distance.kinds)
    given_weights(distance.weights, schema)
    if isinstance(distance, LearnedDistance):
        rng = np.random.default_rng(check_random_state(clone(distance).random_state).randint(2**31))
        sample, y, groups = lesson(table, y, groups, rng)
        return distance.fit_columns(schema, observe(schema, sample, distance._read_target(y, groups, len(sample))))
    targets = None
    if distance.needs_y:
        targets = y if isinstance(y, Targets) else Targets.of_classes(table, y)
        distance._read_target(targets.of_rows(np.empty(0, np.int64)), None, 0)  # refuses numbers, and too many classes
    return distance.fit_columns(schema, Source(table, schema, moments, clone(distance), targets).columns())
