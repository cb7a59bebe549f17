"""The `metric` parameter of the estimators: a name, a distance, or a frozen distance."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from nearkin.distances.base import Distance
from nearkin.distances.clustering import ClusterDistance
from nearkin.distances.conventions import check_fitted
from nearkin.distances.learned import LearnedDistance
from nearkin.distances.means import EstabrookRogers, Gower
from nearkin.distances.norms import HEOM, CodedEuclidean, IchinoYaguchi, Minkowski
from nearkin.distances.value_difference import DVDM, HVDM, IVDM, WVDM
from nearkin.messages import NearkinTypeError, check_choice
from nearkin.table import TableLike

Metric: TypeAlias = str | Distance | FrozenEstimator

METRICS: dict[str, Callable[[], Distance]] = {
    "gower": Gower,
    "heom": HEOM,
    "hvdm": HVDM,
    "dvdm": DVDM,
    "ivdm": IVDM,
    "wvdm": WVDM,
    "estabrook-rogers": EstabrookRogers,
    "ichino-yaguchi": IchinoYaguchi,
    "coded-euclidean": CodedEuclidean,
    "learned": LearnedDistance,
    "auto": ClusterDistance,
    "minkowski": Minkowski,
    "euclidean": Minkowski,
    "manhattan": partial(Minkowski, p=1),
    "chebyshev": partial(Minkowski, p=math.inf),
}


def make_metric(metric: Metric) -> Distance:
    """Return a new, unfitted distance for a name or a distance, and a copy of the fitted one in a `FrozenEstimator`."""
    if isinstance(metric, str):
        check_choice("metric", metric.lower(), METRICS)
        return METRICS[metric.lower()]()
    if isinstance(metric, FrozenEstimator) and isinstance(metric.estimator, Distance):
        check_fitted(metric.estimator, "plan_")
        return copy.copy(metric.estimator)  # a later fit of the original replaces its attributes, and changes none
    if not isinstance(metric, Distance):
        raise NearkinTypeError(
            f"`metric` must be a name such as 'gower' or a distance such as Gower(), not {metric!r}."
        )
    fresh: Distance = clone(metric)
    return fresh


def fit_metric(metric: Metric, X: TableLike, y: Any = None) -> Distance:
    """Return the distance that an estimator uses: fitted on this table, unless it is frozen."""
    distance = make_metric(metric)
    return distance if isinstance(metric, FrozenEstimator) else distance.fit(X, y)
