"""Cluster a sample again, in halves and with its columns shuffled, to see how far its clusters can be trusted."""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.cluster.base import Clusterer
from nearkin.cluster.silhouette import silhouettes
from nearkin.distances import Distance
from nearkin.engine.clustering.points import Points
from nearkin.engine.clustering.seeds import TooFewRowsError
from nearkin.table import Name

_CHANCE = 1.2  # over the root of the rows: how much tighter than shuffled columns noise may come out
_LEAST_DROP = 0.01  # of the logarithm of the inertia


class Trial(NamedTuple):
    """How one number of clusters did. `KChoice` explains the figures."""

    k: int
    silhouette: float
    shuffled: float
    stability: float
    elbow: float
    inertia: float
    beats_shuffled: bool
    widths: Floats  # the silhouettes of the sample's rows


def shuffled(points: Points, distance: Distance, originals: dict[Name, Name], rng: np.random.Generator) -> Points:
    """Return the rows with each column in an order of its own. A column that repeats another moves with it."""
    sources = [originals.get(rule.field.name, rule.field.name) for rule in distance.rules_ for _ in rule.terms]
    orders = {source: rng.permutation(len(points)) for source in dict.fromkeys(sources)}
    return replace(points, rows=np.column_stack([points.rows[orders[source], at] for at, source in enumerate(sources)]))


class Trials:
    """A sample of rows, with the halves and shuffled copies that it is compared with."""

    def __init__(
        self, template: Clusterer, sample: Points, halves: list[Points], copies: list[Points], rng: np.random.Generator
    ) -> None:
        self._template, self._sample, self._halves, self._copies = template, sample, halves, copies
        self._rng, self._inertias = rng, dict[int, float]()

    def judge(self, model: Clusterer, labels: Ints) -> Trial:
        """Judge a model of the whole table, given its labels of the sample."""
        from sklearn.metrics import adjusted_rand_score  # slow to load, and only needed here

        k, sample = model.n_clusters, self._sample
        halves = [self._fit(k, half) for half in self._halves]
        agreements = [adjusted_rand_score(labels, sample.nearest(half._centres)) if half else 0.0 for half in halves]
        copies = [self._fit(k, rows) for rows in self._copies]
        widths = [
            self._widths(rows, fit.labels_).mean() if fit else 1 for rows, fit in zip(self._copies, copies, strict=True)
        ]
        by_chance = np.array([self._logarithm(fit) for fit in copies])
        margin = 2 * by_chance.std() + _CHANCE / math.sqrt(len(sample))
        beats = bool(self._log_inertia(k) < by_chance.mean() - margin)
        own, stability = self._widths(sample, labels), float(np.mean(agreements))
        return Trial(
            k, float(own.mean()), float(np.mean(widths)), stability, self._elbow(k), model.inertia_, beats, own
        )

    def _elbow(self, k: int) -> float:
        """Compare the drop in inertia up to k with the two after it, much as Krzanowski and Lai (1988) do."""
        drop, *later = -np.diff([self._log_inertia(clusters) for clusters in range(k - 1, k + 3)])
        return float(drop / max(*later, _LEAST_DROP))

    def _log_inertia(self, k: int) -> float:
        if k not in self._inertias:
            self._inertias[k] = self._logarithm(self._fit(k, self._sample))
        return self._inertias[k]

    def _logarithm(self, model: Clusterer | None) -> float:
        """Return that of the inertia, which is 0 where each distinct row has a cluster."""
        return math.log(max(model.inertia_ if model else 0, 1e-100))

    def _fit(self, k: int, rows: Points) -> Clusterer | None:
        model = copy.copy(self._template)
        model.n_clusters, model.random_state = k, int(self._rng.integers(2**31))
        try:
            model._fit_space(rows)
        except TooFewRowsError:
            return None
        return model

    def _widths(self, rows: Points, labels: Ints) -> Floats:
        if not 1 < len(np.unique(labels)) < len(labels):
            return np.zeros(len(labels))
        return silhouettes(rows.plan, rows.rows, labels)
