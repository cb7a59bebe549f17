"""Find clusters in a sample of a partitioned table, and then give every row to its nearest centre."""

import math
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from nearkin.cluster import KMedoids
from nearkin.cluster.base import Clusterer
from nearkin.cluster.inputs import generators, is_precomputed
from nearkin.distances.conventions import check_fitted
from nearkin.distributed.distance import fit_metric
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.results import as_arrays, check_lazy_output
from nearkin.distributed.tasks import Task, computed, kept, snapshot
from nearkin.engine.plan import Ints
from nearkin.messages import NearkinTypeError
from nearkin.table import Table


def _is_one(sample_weight: Any) -> bool:
    return sample_weight is None or np.isscalar(sample_weight)


def _weights(table: Partitions, sample_weight: Any) -> list[Task]:
    return table.each(sample_weight) if _is_one(sample_weight) else table.beside("sample_weight", sample_weight)


def _centres_of(estimator: Clusterer) -> Clusterer:
    """Copy a model for the workers, which have no use for its labels."""
    check_fitted(estimator, "labels_")
    model = snapshot(estimator)
    model.labels_ = None
    return model


def fit_clusters(estimator: Clusterer, X: Any, y: Any = None, sample_weight: Any = None) -> Clusterer:
    """Stand in for a clusterer's `fit`. `labels_` is a Dask array, kept on the workers."""
    if is_precomputed(estimator.metric):
        raise NearkinTypeError("Precomputed distances must be in memory. For a Dask table, name a distance.")
    estimator._check_parameters()
    table = Partitions(X)
    table.require_rows()
    fit_metric(estimator, table, y)
    local, weights = snapshot(estimator, "labels_"), _weights(table, sample_weight)
    local.metric, local.n_jobs = FrozenEstimator(estimator.metric_), estimator.n_jobs
    rows = table.draw(generators(estimator.random_state, 1)[0])
    if isinstance(local, KMedoids) and not isinstance(local.init, str):  # these are positions in the whole table
        given = np.asarray(local.init)
        if given.dtype.kind in "iu" and ((given >= 0) & (given < len(table))).all():
            rows = np.union1d(rows, given)
            local.init = np.searchsorted(rows, given)
    local.fit(table.gather(rows), None, sample_weight if _is_one(sample_weight) else table.gather(rows, weights))
    if isinstance(local, KMedoids):
        local.medoid_indices_ = rows[local.medoid_indices_]
    parameters = estimator.get_params(deep=False)
    for name in vars(local).keys() - parameters.keys():
        setattr(estimator, name, getattr(local, name))

    models = table.each(_centres_of(estimator))
    labelled = kept(table.map(_label, models, weights))
    estimator.inertia_ = math.fsum(computed([part[1] for part in labelled]))
    estimator.labels_ = as_arrays([part[0] for part in labelled], table.lengths, np.empty(0, np.int64))
    return estimator


def _label(table: Table, model: Clusterer, weights: Any) -> tuple[Ints, float]:
    if not len(table) or (weights is not None and not np.any(weights)):  # a partition may weigh nothing; a table can't
        return model.predict(table), 0.0
    return model._assign(table, weights)


def _cost(table: Table, model: Clusterer, weights: Any) -> float:
    return _label(table, model, weights)[1]


def predict_clusters(estimator: Clusterer, X: Any, metric: Any = None) -> Any:
    """Stand in for a clusterer's `predict`."""
    return Partitions(X).answers(_centres_of(estimator), "predict", metric)


def transform_clusters(estimator: Clusterer, X: Any) -> Any:
    """Stand in for a clusterer's `transform`."""
    check_lazy_output(estimator)
    return Partitions(X).answers(_centres_of(estimator), "transform")


def score_clusters(estimator: Clusterer, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Stand in for a clusterer's `score`."""
    table = Partitions(X)
    return -math.fsum(computed(table.map(_cost, table.each(_centres_of(estimator)), _weights(table, sample_weight))))
