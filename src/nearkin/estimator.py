"""The base of every estimator that takes a `metric`."""

import numbers
from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from nearkin.distances import METRICS, Metric, fit_metric, make_metric
from nearkin.distances.base import check_fitted, takes_tables
from nearkin.distances.scales import check_positive
from nearkin.engine.plan import Floats
from nearkin.engine.threads import limited_to
from nearkin.table import Table, TableLike


def check_count(what: str, value: Any) -> int:
    """Return a whole number of at least 1, or raise a ValueError that says what it was for."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{what} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def check_overlap(min_overlap: Any) -> float:
    """Return `min_overlap` if it is a share, or raise a ValueError."""
    if check_positive("min_overlap", min_overlap, zero=True) > 1:
        raise ValueError(f"min_overlap is a share, from 0 to 1, not {min_overlap!r}.")
    return float(min_overlap)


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
        return self.metric_.encode(table)

    def _encode(self, X: TableLike) -> Floats:
        check_fitted(self, "metric_")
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
