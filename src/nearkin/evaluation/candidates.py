"""The distances that are compared, by name."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from sklearn.frozen import FrozenEstimator

from nearkin.distances import DVDM, HVDM, IVDM, METRICS, WVDM, Distance, Metric, make_metric
from nearkin.distances.scales import reciprocal
from nearkin.distances.weights import Weights
from nearkin.engine.plan import Term
from nearkin.features.summary import ColumnSummary, Rule
from nearkin.messages import NearkinError
from nearkin.table import Kinds, Name, Schema, per_column

Metrics: TypeAlias = Metric | Iterable[Metric] | Mapping[str, Metric] | None

ONE_HOT = "one-hot euclidean"
MAJORITY, MEAN, ONE_CLUSTER = BLIND = (
    "majority class",
    "mean target",
    "one cluster",
)  # baselines that ignore the columns


class OneHotEuclidean(Distance):
    """Euclid's distance on standardised numbers and one-hot categories, without building that table.

    As in scikit-learn's `StandardScaler`, the variance is over n, not n - 1.
    """

    takes_missing = False
    _infers_compounds = False
    _published_scale = "std"

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None) -> None:
        self.kinds = kinds
        self.weights = weights

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            return column.rule(Term(cap=1.0, weight=2.0))  # two categories differ in two of the one-hot columns
        return column.rule(Term(scale=reciprocal(column.std * math.sqrt(1 - 1 / len(column.values)))))


def name_candidates(metrics: Metrics) -> dict[str, Metric]:
    """Return the distances by name, with the one-hot baseline last."""
    if metrics is None:
        # "minkowski" is "euclidean", and "auto" is made for clustering.
        metrics = [name for name in METRICS if name not in ("minkowski", "auto", "robust")]
    elif isinstance(metrics, str | Distance | FrozenEstimator):
        metrics = [metrics]
    pairs = metrics.items() if isinstance(metrics, Mapping) else ((_name(metric), metric) for metric in metrics)
    candidates: dict[str, Metric] = {}
    for name, metric in pairs:
        make_metric(metric)  # a misspelling is an error, not a distance that doesn't apply
        if name in (*candidates, ONE_HOT, *BLIND):
            raise NearkinError(f"Two of the distances and baselines are called {name!r}. Name them in a mapping.")
        candidates[str(name)] = metric
    if not candidates:
        raise NearkinError("`metrics` is empty. Name at least one distance, or leave it out to compare all.")
    return candidates | {ONE_HOT: OneHotEuclidean()}


def _name(metric: Metric) -> str:
    return metric.lower() if isinstance(metric, str) else " ".join(repr(metric).split())


def needs_classes(metric: Metric) -> bool:
    """Tell whether fitting would read a numeric target as classes."""
    return not isinstance(metric, FrozenEstimator) and isinstance(make_metric(metric), HVDM | DVDM | IVDM | WVDM)


def with_kinds(metric: Metric, kinds: Mapping[Name, Any], names: list[Name]) -> Metric:
    """Return a new distance that takes these kinds for the columns whose kind it doesn't declare itself."""
    if isinstance(metric, FrozenEstimator):
        return metric
    distance = make_metric(metric)
    distance.kinds = {**kinds, **per_column("kinds", distance.kinds, names)}
    return distance


def settled_kinds(schema: Schema, kinds: Kinds) -> dict[Name, Any]:
    """Return a kind for every column, so that a later fit on some of the rows infers none."""
    return schema.kinds() | per_column("kinds", kinds, schema.names)
