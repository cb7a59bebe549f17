"""Predict from partitioned rows. Each shard sends its neighbours' targets along with their distances."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from nearkin.dispatch import is_dask, is_remote
from nearkin.distances.conventions import check_fitted
from nearkin.distributed.distance import fit_metric
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.search import Lists, nearest
from nearkin.distributed.shards import fit_shards
from nearkin.distributed.targets import Targets, lesson
from nearkin.distributed.tasks import computed, snapshot
from nearkin.engine.plan import Floats
from nearkin.messages import NearkinTypeError
from nearkin.neighbors.auto_k import best_k
from nearkin.neighbors.votes import average_votes, count_votes, resolve_weighting, vote_shares
from nearkin.table import TableLike, as_table


def fit_predictor(estimator: Any, X: Any, y: Any, groups: Any = None) -> Any:
    """Stand in for the classifier's and the regressor's `fit`."""
    chosen, table = estimator._given_k(), Partitions(X)
    table.require_rows()
    targets = (Targets.of_classes if is_classifier(estimator) else Targets.of_numbers)(table, y)
    if targets.classes is not None:
        estimator.classes_ = targets.classes
    fit_metric(estimator, table, targets, groups)
    estimator.weighting_ = resolve_weighting(estimator.weights, estimator.metric_)
    fit_shards(estimator, table, targets.parts)
    estimator._targets = targets.overall
    estimator.n_neighbors_ = chosen or _best_k(estimator, table, targets, groups)
    return estimator


def _best_k(estimator: Any, table: Partitions, targets: Targets, groups: Any) -> int:
    sample, target, _ = lesson(table, targets, groups)
    local = snapshot(estimator)
    local.n_jobs = estimator.n_jobs
    local._fit_index(local._encode(sample))
    return best_k(local._leave_one_out(sample, target), target, estimator.weighting_)


def _probabilities(model: Any, lists: Lists, _: int | None) -> Floats:
    return count_votes(vote_shares(lists[0], model.weighting_), lists[2], len(model.classes_), lambda: model._targets)


def _classes(model: Any, lists: Lists, start: int | None) -> NDArray[Any]:
    return model.classes_[_probabilities(model, lists, start).argmax(axis=1)]


def _numbers(model: Any, lists: Lists, _: int | None) -> Floats:
    return average_votes(vote_shares(lists[0], model.weighting_), lists[2], lambda: model._targets)


def _vote(estimator: Any, X: Any, method: str, count: Callable[..., NDArray[Any]]) -> Any:
    check_fitted(estimator, "_index")
    if not is_remote(estimator):
        return Partitions(X).answers(estimator, method)
    k = estimator._checked_k(X, None)
    finish = partial(count, snapshot(estimator, "_index", "metric", "metric_"))
    nobody = np.empty((0, k)), np.empty((0, k), np.int64), np.empty((0, k), np.int64)
    return nearest(estimator, X, k, finish, finish(nobody, None))


def predict_proba(estimator: Any, X: Any) -> Any:
    """Stand in for the classifier's `predict_proba`."""
    return _vote(estimator, X, "predict_proba", _probabilities)


def predict_classes(estimator: Any, X: Any) -> Any:
    """Stand in for the classifier's `predict`."""
    return _vote(estimator, X, "predict", _classes)


def predict_numbers(estimator: Any, X: Any) -> Any:
    """Stand in for the regressor's `predict`."""
    return _vote(estimator, X, "predict", _numbers)


def score(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Stand in for `score`. The predictions and targets, one value a row, are brought here."""
    predicted, y, sample_weight = (
        each.compute() if is_dask(each) else each for each in (estimator.predict(X), y, sample_weight)
    )
    return float((accuracy_score if is_classifier(estimator) else r2_score)(y, predicted, sample_weight=sample_weight))


def _as_found(lists: Lists, _: int | None) -> Lists:
    return lists


def explain(estimator: Any, rows: TableLike) -> TableLike:
    """Stand in for `explain`, for queries in memory."""
    if is_dask(rows):
        raise NearkinTypeError(
            "explain builds its table in memory, so it takes no Dask table. compute() the rows first."
        )
    table, k = as_table(rows), estimator._checked_k(rows, None)
    example = tuple(np.empty((0, k), dtype) for dtype in (float, int, int if is_classifier(estimator) else float))
    return estimator._explanation(table, *computed(nearest(estimator, table, k, _as_found, example)))
