"""The base of every estimator that takes a `metric`."""

from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from nearkin.distances import METRICS, Metric, fit_metric, make_metric
from nearkin.distances.conventions import check_fitted, takes_tables
from nearkin.engine.plan import Floats
from nearkin.engine.threads import limited_to
from nearkin.table import Table, TableLike


def output_container(transformer: Any) -> str:
    """Return what scikit-learn's `set_output` turns a transformer's results into: "default" or a library."""
    return getattr(transformer, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])


class MetricEstimator(BaseEstimator):
    """An estimator whose distance is cloned and fitted in `fit`, and then found at `metric_`."""

    metric: Metric

    def _fit_metric(self, table: Table, y: Any = None) -> Floats:
        """Fit the distance, and return the table's rows of cells."""
        with limited_to(getattr(self, "n_jobs", None)):
            self.metric_ = fit_metric(self.metric, table, y)
        self.metric_.schema_.describe_to(self)
        return self._encode(table)

    def _encode(self, X: TableLike) -> Floats:
        check_fitted(self, "metric_")
        with limited_to(getattr(self, "n_jobs", None)):
            return self.metric_.encode(X, owner=type(self).__name__)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the distance, such as `metric__weights`, also work where `metric` is a name."""
        if any(name.startswith("metric__") for name in params):
            params["metric"] = make_metric(params.get("metric", self.metric))
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        named = METRICS.get(self.metric) if isinstance(self.metric, str) else None
        return takes_tables(super().__sklearn_tags__(), getattr(named() if named else self.metric, "takes_gaps", True))
