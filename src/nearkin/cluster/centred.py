"""What K-means and Neural Gas share: centres that are made up cell by cell, and need not be rows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from nearkin.cluster.base import Clusterer
from nearkin.distances import Distance
from nearkin.engine.clustering.centres import Centring
from nearkin.engine.clustering.cloud import TERMS_PER_BLOCK, Cloud
from nearkin.engine.clustering.lloyd import Clustering, cost_of
from nearkin.engine.clustering.minimisers import CONVEX, LOW_MEDIAN, MEAN, MEDIAN, MODE, SEARCH
from nearkin.engine.clustering.screen import build_screen
from nearkin.engine.plan import ASYMMETRIC, SCALED, Floats, Plan, has_gaps
from nearkin.engine.threads import run_blocks
from nearkin.features.recode import Curves, Lookup
from nearkin.features.summary import Rule
from nearkin.messages import NearkinError
from nearkin.table import Field, Table

_SCREENED_FROM = 1 << 17  # terms in one assignment
_THREADED_FROM = 1 << 19  # below, threads would mostly wait for each other's turn in Python


class CentredClusterer(Clusterer):
    """A clusterer whose centres have a value of their own in each column."""

    def _plan(self, distance: Distance) -> Plan:
        """Let two noes agree in an asymmetric column. If they were skipped, no centre could be found cell by cell."""
        terms = distance.plan_.terms.copy()
        terms["form"][terms["form"] == ASYMMETRIC] = SCALED
        return distance.plan_._replace(terms=terms, plain=not terms["form"].any())

    def _prepare(self, cloud: Cloud, means: bool) -> tuple[Cloud, Centring, Floats | None]:
        """Return the cloud with a filler for the gaps of centres, how to find centres, and those given by `init`."""
        rules = [self._centre_rule(rule, cloud, cell, means) for cell, rule in enumerate(self.metric_.rules_)]
        # A row's distance is a mean over the cells that it has, so the fewer those are, the more each counts.
        masses = cloud.weights / np.where(cloud.shares > 0, cloud.shares, 1) if cloud.plan.gappy else cloud.weights
        centring = Centring(cloud, np.array(rules), masses, self.n_clusters)
        given = None if isinstance(self.init, str) else self._encoder()(self.init)
        if given is not None and len(given) != self.n_clusters:
            raise NearkinError(f"init has {len(given)} rows, but n_clusters={self.n_clusters}. Give one centre each.")
        if cloud.plan.gappy or (given is not None and has_gaps(given)):
            cloud = replace(cloud, filler=centring.overall(self.n_jobs))
        if cloud.rows.size * self.n_clusters >= _SCREENED_FROM:
            cloud = replace(cloud, screen=build_screen(cloud.plan, cloud.rows, self.n_jobs))
        return cloud, centring, given if given is None else cloud.filled(given)

    def _best_start(self, cloud: Cloud, start: Callable[[Cloud, np.random.Generator], Clustering]) -> Clustering:
        """Run the starts: side by side if they are small, and otherwise each on all threads."""
        if len(streams := self._streams()) == 1:
            return start(cloud, streams[0])
        results: Iterable[Clustering] = (start(cloud, rng) for rng in streams)
        if (terms := cloud.rows.size * self.n_clusters) <= 2 * TERMS_PER_BLOCK:
            serial = replace(cloud, n_jobs=1)
            results = run_blocks(lambda rng: start(serial, rng), streams, self.n_jobs if terms >= _THREADED_FROM else 1)
        return min(results, key=lambda result: _inertia_order(result.distances, cloud.weights, self._power()))

    def _centre_values(self, table: Table) -> dict[Field, Floats]:
        return {rule.field: rule.values(cell) for rule, cell in zip(self.metric_.rules_, self._centres.T, strict=True)}

    def _first_centres(self, cloud: Cloud, given: Floats | None, rng: np.random.Generator) -> Floats:
        return cloud.centres_at(self._seed_rows(cloud, rng)) if given is None else given

    def _centre_rule(self, rule: Rule, cloud: Cloud, cell: int, means: bool) -> int:
        """Choose how a column's centre is found."""
        term, p, name = rule.terms[0], cloud.plan.p, type(self).__name__
        if len(rule.terms) > 1 or any(isinstance(step, Lookup | Curves) for step in rule.steps):
            raise NearkinError(
                f"{name} has no centre for column {rule.field.name!r}, which {type(self.metric_).__name__} compares "
                "by class profiles. Use KMedoids, which takes any distance."
            )
        if p == math.inf and not means:
            raise NearkinError(
                "At p = inf the cost doesn't separate by column, so no centre minimises it cell by cell. "
                "Use centers='mean', or KMedoids."
            )
        if rule.field.is_category and term.cap < math.inf:
            return MODE
        if means:
            return MEAN
        if term.form != SCALED or p < 1 or (term.cap < math.inf and _span(cloud, cell) * term.scale > term.cap + 1e-9):
            return SEARCH
        if p == 1:
            return MEDIAN if rule.field.is_quantity else LOW_MEDIAN
        return MEAN if p == 2 else CONVEX


def _span(cloud: Cloud, cell: int) -> float:
    values = cloud.columns[cell, : len(cloud)]
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _inertia_order(distances: Floats, weights: Floats, p: float) -> float:
    """Return a number that ranks starts as their inertia does, but can't overflow."""
    largest = distances.max()
    if p <= 2 or p == math.inf or not largest:
        return cost_of(distances, weights, p)
    return largest * cost_of(distances / largest, weights, p) ** (1 / p)
