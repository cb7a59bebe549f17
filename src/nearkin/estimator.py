"""The base of every estimator that takes a `metric`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from nearkin.arrays import Floats
from nearkin.distances import METRICS, Metric, fit_metric, make_metric
from nearkin.distances.conventions import check_fitted
from nearkin.messages import NearkinError, NearkinTypeError
from nearkin.rows import Rows
from nearkin.table import TableLike
from nearkin.table.frames import is_dask


def output_container(transformer: Any, X: Any) -> str:
    """Return what scikit-learn's `set_output` turns a transformer's results into: "default" or a library."""
    container = getattr(transformer, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
    if container != "default" and is_dask(X):
        raise NearkinTypeError(
            f"The output is set to {container!r}, which would gather the whole Dask table. "
            "Use set_output(transform='default') for this step."
        )
    return container


class MetricEstimator(BaseEstimator):
    """An estimator whose distance is cloned and fitted in `fit`, and then found at `metric_`."""

    metric: Metric
    n_jobs: int | None

    def _fit_metric(self, rows: Rows, y: Any = None, metric: Metric | None = None) -> None:
        self.metric_ = fit_metric(self.metric if metric is None else metric, rows, y)
        self.metric_.schema_.describe_to(self)

    def _encoder(self) -> Callable[[TableLike], Floats]:
        """Return the function that turns a table into rows of features. It holds the distance, not the estimator."""
        check_fitted(self, "metric_")
        return partial(self.metric_.encode, owner=type(self).__name__)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the distance, such as `metric__weights`, also work where `metric` is a name."""
        if nested := [name for name in params if name.startswith("metric__")]:
            if isinstance(metric := params.get("metric", self.metric), FrozenEstimator):
                raise NearkinError(f"The distance is frozen, so {nested[0]} can't be set. Pass another as the metric.")
            params["metric"] = make_metric(metric)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags, named = super().__sklearn_tags__(), METRICS.get(self.metric) if isinstance(self.metric, str) else None
        tags.input_tags.allow_nan = getattr(named() if named else self.metric, "takes_missing", True)
        tags.input_tags.string = True
        return tags
