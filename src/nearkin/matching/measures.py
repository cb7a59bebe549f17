"""From the `metric` of `match` to a fitted distance and the rows' features."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances import HEOM, METRICS, Distance, Minkowski, frozen_distance
from nearkin.matching.arms import Arms
from nearkin.matching.balance import Balance
from nearkin.matching.inputs import declared_kinds, fit_without_keys, is_ignored
from nearkin.matching.models import propensity_scores, whitened
from nearkin.matching.separation import check_separation
from nearkin.messages import NearkinError, check_choice, listing
from nearkin.sources import rows_of
from nearkin.table import Name, Schema
from nearkin.table.compounds import COMPOUND_KINDS

OWN_METRICS = "tuned", "propensity", "mahalanobis"  # which need to know the cases from the pool
_MISMATCH = 4.0  # the square of 2 standard deviations, as between the two values of an even split


class Measure(NamedTuple):
    """How the rows of `Arms.both` are compared."""

    name: str | None  # one of OWN_METRICS, if any
    distance: Distance
    features: Floats
    schema: Schema  # of the covariates
    balance: Balance
    scores: Floats | None  # the propensity of each row, if anything needs it


def measure(arms: Arms, metric: Any, classifier: Any, has_caliper: bool) -> Measure:
    """Fit a metric, and the propensity score if the metric or a caliper without a column is on that."""
    if hasattr(metric, "predict_proba"):
        metric, classifier = "propensity", metric
    if isinstance(metric, str):
        check_choice("metric", metric := metric.lower(), [*OWN_METRICS, *METRICS])
        metric = metric if metric != "auto" else "tuned" if arms.design else "gower"
    name = metric if isinstance(metric, str) and metric in OWN_METRICS else None
    scored = name == "propensity" or classifier is not None or (has_caliper and bool(name or arms.design))

    own = {} if name else declared_kinds(metric, arms.both)
    distance, schema = _fit(arms, None if name else metric, own)
    counted = {field.name for field in distance.columns_}
    fields = [field for field in schema.used if scored or field.name in counted]
    check_separation(arms, schema, fields, {*own, *arms.kinds})
    balance = Balance.of(arms.both, schema, arms.size)
    design = balance.design() if scored or name == "mahalanobis" else np.empty(0)
    scores = propensity_scores(design, arms.size, classifier) if scored else None

    rows: Any = arms.both
    if name == "tuned":
        parts = schema.spreading(COMPOUND_KINDS)
        weights = {parts.owners[field.name]: _MISMATCH for field in parts.compared if field.is_category}
        distance.set_params(weights=weights).fit_columns(parts, rows_of(rows).summarize(parts))
    elif name == "mahalanobis":
        rows = whitened(design, arms.size)
        distance = Minkowski(kinds=["quantitative"] * rows.shape[1]).fit(rows)
    elif name and scores is not None:
        rows = {"propensity": scores}
        distance = Minkowski(1, kinds=["quantitative"], scale="std").fit(rows)
    return Measure(name, distance, distance.encode(rows), schema, balance, scores)


def _fit(arms: Arms, metric: Any, own: dict[Name, Any]) -> tuple[Distance, Schema]:
    """Return the fitted distance, by default the base of the tuned one, and the covariates' schema."""
    both, frozen = arms.both, metric is not None and frozen_distance(metric)
    sources = [] if arms.design else [arms.cases.table, arms.pool.table]
    if frozen and (used := [field.name for field in frozen.columns_ if is_ignored(arms.kinds.get(field.name))]):
        raise NearkinError(f"The frozen distance uses {listing(used)}, which must stay out of it. Fit it without.")
    if metric is not None and not arms.design:
        distance = fit_without_keys(metric, both, sources, arms.inferred | own | arms.kinds)
        return distance, distance.schema_
    # A study's covariates don't depend on which of them a distance uses.
    declared = {} if frozen else {name: kind for name, kind in own.items() if not is_ignored(kind)}
    kinds = arms.inferred | declared | arms.kinds
    base = fit_without_keys(HEOM(scale="std"), both, sources, kinds)
    return base if metric is None else fit_without_keys(
        metric, both, [], base.schema_.kinds() | own | arms.kinds
    ), base.schema_
