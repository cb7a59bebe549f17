"""Coordinates whose Euclidean distances approximate a mixed distance."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing
from nearkin.engine import pairwise
from nearkin.engine.clustering.canonical import Canonical
from nearkin.engine.clustering.points import fill_incomparable
from nearkin.engine.runtime.blas import single_threaded_blas
from nearkin.engine.runtime.layout import by_column
from nearkin.engine.runtime.threads import limited_to, run_blocks, slices
from nearkin.estimator import MetricEstimator
from nearkin.sources import rows_of
from nearkin.table import TableLike, as_table

_EXACT_UP_TO, _LANDMARKS = 2000, 500  # distinct rows
_JUDGED_PAIRS = 20_000
_DISTANCES_AT_ONCE = 1 << 17  # which stay in the cache
_NEGLIGIBLE = 1e-10  # of the largest eigenvalue


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MetricEstimator):
    """Principal coordinates (Gower, 1966): a map of the rows, or numbers for a model that needs them.

    Args:
        n_components: The number of coordinates. Those that the distances have no use for are 0.
        metric: A distance or its name.
        n_landmarks: The most distinct rows from which the axes are found. The others are placed by their distances to
            those. "auto" takes all of up to 2,000, which is classical scaling, and else 500 or 10 a coordinate.
        n_jobs: The number of threads. None is all cores that the process may use.

    Attributes:
        correlation_: Between the distances of random pairs of fitted rows and those of their coordinates.
        stress_: The root of the squared differences between the two, over the squared distances. 0 is exact.
        explained_variance_ratio_: Each axis's share of the sum of the positive eigenvalues.
        metric_: The fitted distance.

    Examples:
        >>> birds = nk.datasets.load_penguins().drop("species", "island", "sex", "year")
        >>> nk.Embedding(2).fit_transform(birds).shape
        (344, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: Metric = "gower",
        n_landmarks: int | Literal["auto"] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Fit the distance and find the axes. Only some distances need y."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: TableLike, y: Any = None) -> Floats:
        """Fit, and return the rows' coordinates."""
        distinct = self._fit(X, y)
        with limited_to(self.n_jobs):
            return self._place(distinct.rows)[distinct.inverse]

    def transform(self, X: TableLike) -> Floats:
        """Return the coordinates of any rows. A pair with nothing to compare counts as 1 apart."""
        with limited_to(self.n_jobs):
            return self._place(self._encoder()(as_table(X)))

    @all_or_nothing
    def _fit(self, X: TableLike, y: Any) -> Canonical:
        self._n_features_out = check_count("n_components", self.n_components)
        self._fit_metric(rows_of(table := as_table(X)), y)
        distinct = Canonical.of(self._encoder()(table))
        landmarks, weights = distinct.sample(self.metric_.plan_, self._landmark_count(len(distinct.rows)))
        self._landmarks = distinct.rows[landmarks]
        self._find_axes(weights / weights.sum())
        self._judge(distinct.rows, distinct.sizes)
        return distinct

    def _landmark_count(self, rows: int) -> int:
        if self.n_landmarks != "auto":
            return check_count("n_landmarks", self.n_landmarks)
        return rows if rows <= _EXACT_UP_TO else max(_LANDMARKS, 10 * self.n_components)

    def _find_axes(self, weights: Floats) -> None:
        """Scale the landmarks classically, each as often as its weight says."""
        squares = fill_incomparable(pairwise.matrix(self.metric_.plan_, self._landmarks, self._landmarks)) ** 2
        means, roots = squares @ weights, np.sqrt(weights)
        products = (means + means[:, None] - squares - means @ weights) / 2
        with single_threaded_blas():
            values, vectors = np.linalg.eigh(products * np.outer(roots, roots))
        positive = np.flatnonzero(values > _NEGLIGIBLE * (means @ weights))[::-1]
        kept = positive[: self.n_components]
        vectors = vectors[:, kept] * np.sign(vectors[abs(vectors[:, kept]).argmax(axis=0), kept])

        # Gower's (1968) formula for adding a point, which gives a landmark its own coordinates.
        self._axes = np.zeros((len(weights), self.n_components))
        self._axes[:, : len(kept)] = vectors * roots[:, None] / np.sqrt(values[kept]) / -2
        self._origin = means @ self._axes
        self.explained_variance_ratio_ = np.pad(
            values[kept] / values[positive].sum(), (0, self.n_components - len(kept))
        )

    def _place(self, rows: Floats) -> Floats:
        plan, count = self.metric_.plan_.for_rows(rows, self._landmarks), len(self._landmarks)
        columns, out = by_column(self._landmarks), np.empty((len(rows), len(self._origin)))

        def work(block: slice) -> None:
            distances = fill_incomparable(pairwise.against(plan, rows[block], columns, count))
            out[block] = np.square(distances, out=distances) @ self._axes - self._origin

        with single_threaded_blas():
            run_blocks(work, slices(len(rows), _DISTANCES_AT_ONCE // count))
        return out

    def _judge(self, rows: Floats, sizes: Ints) -> None:
        drawn = np.random.default_rng(0).choice(len(rows), 2 * _JUDGED_PAIRS, p=sizes / sizes.sum())
        ids, pairs = np.unique(drawn, return_inverse=True)
        rows, (a, b) = rows[ids], pairs.reshape(2, -1)
        points, true = self._place(rows), fill_incomparable(pairwise.paired(self.metric_.plan_, rows[a], rows[b]))
        true, shown = true[a != b], np.linalg.norm(points[a] - points[b], axis=1)[a != b]
        self.stress_ = float(np.linalg.norm(shown - true) / np.linalg.norm(true)) if true.any() else 0.0
        varied = len(true) and np.ptp(true) and np.ptp(shown)
        self.correlation_ = float(np.corrcoef(true, shown)[0, 1]) if varied else 1 - self.stress_
