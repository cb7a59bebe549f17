"""Read what the user says about the estimator that the distances are tried in."""

from typing import Any

from sklearn.base import is_clusterer, is_regressor
from sklearn.pipeline import Pipeline

from nearkin.checks import check_count, one_or_more
from nearkin.estimator import MetricEstimator
from nearkin.evaluation.scores import implied_task
from nearkin.messages import NearkinError, NearkinTypeError, Option

_DEFAULT_K = 3
_DEFAULT_CURVE = 1, 3, 5, 9, 15


def split_pipeline(estimator: Any) -> tuple[Pipeline | None, Any]:
    """Return the steps before the estimator, if any, and the estimator."""
    piped = isinstance(estimator, Pipeline)
    model = estimator[-1] if piped else estimator
    if estimator is not None and not (isinstance(model, MetricEstimator) and hasattr(model, "predict")):
        raise NearkinTypeError(
            "`estimator` must be a classifier, regressor or clusterer of nearkin, or a pipeline that ends in one, "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    return estimator[:-1] if piped and len(estimator) > 1 else None, model


def wanted_task(model: Any, task: str, scoring: Any) -> str:
    """Return how the target is to be read, or "auto" if neither the estimator nor the scores tell."""
    if model is None:
        return implied_task(scoring) if task == "auto" else task
    own = "regression" if is_regressor(model) else "classification"
    if task not in ("auto", own):
        raise NearkinError(f"The task is {task}, which {type(model).__name__} doesn't do.")
    return own


def read_ks(n_neighbors: Any, model: Any, rows: int) -> tuple[list[int | None], int | None]:
    """Return the sorted numbers of neighbours, and the one to rank at if that is settled. A k of None is "auto"."""
    if model is not None and is_clusterer(model):
        if n_neighbors is not None:
            raise NearkinError(f"{type(model).__name__} takes no n_neighbors.")
        return [None], None
    if n_neighbors is None and model is None:
        ranked_at = min(_DEFAULT_K, rows)
        return [*sorted({ranked_at, *(k for k in _DEFAULT_CURVE if k <= rows)})], ranked_at
    given = one_or_more("n_neighbors", model.n_neighbors if n_neighbors is None else n_neighbors)
    if given == ["auto"]:
        return [None], None
    ks = sorted({check_count("n_neighbors", k) for k in given})
    if ks[-1] > rows:
        raise NearkinError(Option("n_neighbors", ks[-1]), f" is more than the {rows:,} rows that a fold has to fit on.")
    return [*ks], None
