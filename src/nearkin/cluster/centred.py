"""What K-means and Neural Gas share: centres that are computed feature by feature, and need not be rows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.cluster.base import Clusterer
from nearkin.distances import Distance
from nearkin.engine.clustering.centres import CONVEX, LOW_MEDIAN, MEAN, MEDIAN, MODE, SEARCH, Centring
from nearkin.engine.clustering.lloyd import Clustering, cost_of
from nearkin.engine.clustering.points import TERMS_PER_BLOCK, Points
from nearkin.engine.clustering.prefilter import build_prefilter
from nearkin.engine.plan import CYCLIC, SCALED, Plan, any_missing
from nearkin.engine.runtime.threads import run_blocks
from nearkin.features.recode import Curves, Lookup
from nearkin.features.summary import Rule
from nearkin.messages import NearkinError, Option
from nearkin.table import Field, Table, TableLike

_PREFILTERED_FROM = 1 << 17  # terms in one assignment
_THREADED_FROM = 1 << 19  # below, threads would mostly wait for the GIL


class CentredClusterer(Clusterer):
    """A clusterer whose centres have a value of their own in each column."""

    def _plan(self, distance: Distance) -> Plan:
        """Count two noes as a match in an asymmetric column. Skipping them would make the cost inseparable."""
        return distance.plan_.symmetric()

    def _suited(self, distance: Distance, X: TableLike, y: Any) -> Distance:
        return distance.for_centres(X, y)

    def _prepare(self, points: Points, means: bool) -> tuple[Points, Centring, Floats | None]:
        """Return the points with a filler for centres' missing values, how to find centres, and those of `init`."""
        rules = [self._centre_rule(rule, points, feature, means) for feature, rule in enumerate(self.metric_.rules_)]
        # A row's distance is a mean over the features that it has, so the fewer those are, the more each counts.
        masses = (
            points.weights / np.where(points.shares > 0, points.shares, 1)
            if points.plan.has_missing
            else points.weights
        )
        centring = Centring(points, np.array(rules), masses, self.n_clusters)
        given = None if isinstance(self.init, str) else self._encoder()(self.init)
        if given is not None and len(given) != self.n_clusters:
            raise NearkinError(f"init has {len(given)} rows, but n_clusters={self.n_clusters}. Give one centre each.")
        if points.plan.has_missing or (given is not None and any_missing(given)):
            points = replace(points, filler=centring.overall())
        if points.rows.size * self.n_clusters >= _PREFILTERED_FROM:
            points = replace(points, prefilter=build_prefilter(points.plan, points.rows))
        return points, centring, given if given is None else points.filled(given)

    def _best_start(self, points: Points, start: Callable[[Points, np.random.Generator], Clustering]) -> Clustering:
        """Run the starts: side by side if they are small, and otherwise each on all threads."""
        if len(streams := self._streams()) == 1:
            return start(points, streams[0])
        results: Iterable[Clustering] = (start(points, rng) for rng in streams)
        if _THREADED_FROM <= points.rows.size * self.n_clusters <= 2 * TERMS_PER_BLOCK:
            results = run_blocks(lambda rng: start(points, rng), streams)
        return min(results, key=lambda result: _inertia_order(result.distances, points.weights, self._power()))

    def _centre_values(self, table: Table) -> dict[Field, Floats]:
        return {
            rule.field: rule.values(feature) for rule, feature in zip(self.metric_.rules_, self._centres.T, strict=True)
        }

    def _first_centres(self, points: Points, given: Floats | None, rng: np.random.Generator) -> Floats:
        return points.centres_at(self._seed_rows(points, rng)) if given is None else given

    def _centre_rule(self, rule: Rule, points: Points, feature: int, means: bool) -> int:
        """Choose how a column's centre is found."""
        term, p, name = rule.terms[0], points.plan.p, type(self).__name__
        if term.form >= CYCLIC:
            raise NearkinError(
                f"{name} has no centre for the {rule.field.kind} column {rule.field.name!r} under "
                f"{type(self.metric_).__name__}. Use KMedoids, which takes any distance, or ",
                Option("metric", "auto"),
                ".",
            )
        if len(rule.terms) > 1 or any(isinstance(step, Lookup | Curves) for step in rule.steps):
            raise NearkinError(
                f"{name} has no centre for column {rule.field.name!r}, which {type(self.metric_).__name__} compares "
                "by class profiles. Use KMedoids, which takes any distance."
            )
        if p == math.inf and not means:
            raise NearkinError(
                "At p = inf the cost doesn't separate by column, so no centre minimises it column by column. "
                "Use centers='mean', or KMedoids."
            )
        if rule.field.is_category and term.cap < math.inf:
            return MODE
        if means:
            return MEAN
        if (
            term.form != SCALED
            or p < 1
            or (term.cap < math.inf and _span(points, feature) * term.scale > term.cap + 1e-9)
        ):
            return SEARCH
        if p == 1:
            return MEDIAN if rule.field.is_quantity else LOW_MEDIAN
        return MEAN if p == 2 else CONVEX


def _span(points: Points, feature: int) -> float:
    values = points.columns[feature, : len(points)]
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _inertia_order(distances: Floats, weights: Floats, p: float) -> float:
    """Return a number that ranks starts as their inertia does, but can't overflow."""
    largest = distances.max()
    if p <= 2 or p == math.inf or not largest:
        return cost_of(distances, weights, p)
    return largest * cost_of(distances / largest, weights, p) ** (1 / p)
