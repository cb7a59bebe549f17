"""The `metric` parameter of the estimators: a name, a distance, or a frozen distance."""

import copy
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from nearkin.distances.base import Distance
from nearkin.distances.clustering import ClusterDistance
from nearkin.distances.conventions import check_fitted
from nearkin.distances.learned import LearnedDistance
from nearkin.distances.means import EstabrookRogers, Gower
from nearkin.distances.norms import HEOM, CodedEuclidean, IchinoYaguchi, Minkowski
from nearkin.distances.robust import RobustDistance
from nearkin.distances.value_difference import DVDM, HVDM, IVDM, WVDM
from nearkin.messages import NearkinTypeError, check_choice
from nearkin.table import TableLike

if TYPE_CHECKING:
    from sklearn.frozen import FrozenEstimator

Metric: TypeAlias = Union[str, Distance, "FrozenEstimator"]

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
    "robust": RobustDistance,
    "minkowski": Minkowski,
    "euclidean": Minkowski,
    "manhattan": partial(Minkowski, p=1),
    "chebyshev": partial(Minkowski, p=math.inf),
}


def frozen_distance(metric: Metric) -> Distance | None:
    """Return the distance inside a `FrozenEstimator`. Only a caller that has imported scikit-learn can have one."""
    frozen = sys.modules.get("sklearn.frozen")
    inner = getattr(metric, "estimator", None) if frozen and isinstance(metric, frozen.FrozenEstimator) else None
    return inner if isinstance(inner, Distance) else None


def make_metric(metric: Metric) -> Distance:
    """Return a new, unfitted distance for a name or a distance, and a copy of the fitted one in a `FrozenEstimator`."""
    if isinstance(metric, str):
        check_choice("metric", metric.lower(), METRICS)
        return METRICS[metric.lower()]()
    if frozen := frozen_distance(metric):
        check_fitted(frozen, "plan_")
        return copy.copy(frozen)  # a later fit of the original replaces its attributes, and changes none
    if not isinstance(metric, Distance):
        raise NearkinTypeError(
            f"`metric` must be a name such as 'gower' or a distance such as Gower(), not {metric!r}."
        )
    return metric.unfitted()


def fit_metric(metric: Metric, X: TableLike, y: Any = None) -> Distance:
    """Return the distance that an estimator uses: fitted on this table, unless it is frozen."""
    distance = make_metric(metric)
    return distance if frozen_distance(metric) else distance.fit(X, y)
