"""Predict a class or a number from the nearest rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from nearkin.distances import Metric
from nearkin.engine.plan import Floats, Ints
from nearkin.estimator import check_count
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, class_probabilities, resolve_weighting, vote_shares, weighted_means
from nearkin.table import TableLike, as_table, build_table, read_classes, read_numbers


class _Predictor(Searcher):
    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Weighting = "auto",
        metric: Metric = "gower",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def _read_targets(self, y: Any, rows: int) -> NDArray[Any]:
        """Return the targets as the votes take them: class codes or numbers."""
        raise NotImplementedError

    def _shown_targets(self, positions: Ints) -> NDArray[Any]:
        return self._targets[positions]

    def fit(self, X: TableLike, y: Any, groups: Any = None) -> Self:
        """Fit the distance and index the rows."""
        table = as_table(X)
        self._targets = self._read_targets(y, len(table))
        self._fit_index(self._fit_metric(table, self._targets))
        self.weighting_ = resolve_weighting(self.weights, self.metric_)
        self.n_neighbors_ = check_count("n_neighbors", self.n_neighbors)
        return self

    def _default_k(self) -> int:
        return self.n_neighbors_

    def _votes(self, X: TableLike | None) -> tuple[Floats, Ints]:
        distances, positions = self._nearest(X)
        return vote_shares(distances, self.weighting_), positions

    def explain(self, rows: TableLike) -> TableLike:
        """Return the neighbours behind each prediction, as a table with one line for each.

        Its columns are `query` and `neighbor` (positions), `rank`, `distance`, `target` and `share` of the vote.
        """
        table = as_table(rows)
        distances, positions = self._nearest(table)
        voted = positions >= 0
        queries, ranks = np.nonzero(voted)
        columns = {
            "query": queries,
            "rank": ranks + 1,
            "neighbor": positions[voted],
            "distance": distances[voted],
            "target": self._shown_targets(positions[voted]),
            "share": vote_shares(distances, self.weighting_)[voted],
        }
        return build_table(columns, table.frame_library)


class KNeighborsClassifier(ClassifierMixin, _Predictor):
    """Predict a class by the vote of the nearest rows."""

    def _read_targets(self, y: Any, rows: int) -> Ints:
        self.classes_, codes = read_classes(y, rows)
        return codes

    def _shown_targets(self, positions: Ints) -> NDArray[Any]:
        return self.classes_[self._targets[positions]]

    def predict_proba(self, X: TableLike | None) -> Floats:
        """Return each class's share of the vote. With None, each fitted row is predicted from the others."""
        return class_probabilities(*self._votes(X), self._targets, len(self.classes_))

    def predict(self, X: TableLike | None) -> NDArray[Any]:
        """Return the class with most of the vote. A tie goes to the class with the nearest member."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class KNeighborsRegressor(RegressorMixin, _Predictor):
    """Predict a number as the weighted mean of the nearest rows' targets."""

    def _read_targets(self, y: Any, rows: int) -> Floats:
        return read_numbers(y, rows)

    def predict(self, X: TableLike | None) -> Floats:
        """Return the predictions. With None, each fitted row is predicted from the others."""
        return weighted_means(*self._votes(X), self._targets)
