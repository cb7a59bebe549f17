"""Predict a class or a number from the nearest rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator

from nearkin.checks import check_count
from nearkin.dispatch import on_dask
from nearkin.distances import Metric
from nearkin.distances.conventions import check_fitted
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.search import Groups, Index
from nearkin.engine.threads import slices
from nearkin.neighbors.auto_k import HeldOut, best_k, held_out_rows, most_neighbours
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.votes import Weighting, class_probabilities, resolve_weighting, vote_shares, weighted_means
from nearkin.table import Table, TableLike, Target, as_table, build_table

_VOTES_AT_ONCE = 1 << 22  # each takes about 40 bytes while it is counted


class _Predictor(Searcher):
    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: Weighting = "auto",
        metric: Metric = "learned",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def _read_target(self, y: Any, groups: Any, rows: int) -> Target:
        raise NotImplementedError

    def _shown_targets(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets

    def _given_k(self) -> int | None:
        return None if self.n_neighbors == "auto" else check_count("n_neighbors, unless 'auto',", self.n_neighbors)

    @on_dask("fit_predictor")
    def fit(self, X: TableLike, y: Any, groups: Any = None) -> Self:
        """Fit the distance, index the rows, and choose k if it is "auto".

        Rows of one group, such as a patient's visits, are kept from each other while anything is learned or chosen.
        """
        chosen = self._given_k()
        table = as_table(X)
        target = self._read_target(y, groups, len(table))
        self._fit_index(self._fit_metric(table, target))
        self._targets = target.values
        self.weighting_ = resolve_weighting(self.weights, self.metric_)
        self.n_neighbors_ = chosen or best_k(self._leave_one_out(table, target), target, self.weighting_)
        return self

    def _leave_one_out(self, table: Table, target: Target) -> Iterator[HeldOut]:
        """Search for some fitted rows among those of other groups, under a distance that hasn't seen their targets."""
        flattered = self.metric_.needs_y and not isinstance(self.metric, FrozenEstimator)
        k = most_neighbours(len(table))
        for rows in held_out_rows(target, in_folds=flattered):
            index = self._index
            if flattered and (fair := self.metric_.unaware_of(rows, table, target)) is not self.metric_:
                index = Index(fair.plan_, fair.encode(table), self.n_jobs)
            groups = Groups(target.groups[rows], target.groups)
            found = index.nearest(index.rows[rows], k, min_overlap=self.min_overlap, groups=groups, n_jobs=self.n_jobs)
            yield HeldOut(rows, *found)

    def _default_k(self) -> int:
        return self.n_neighbors_

    def _votes(self, X: TableLike | None, classes: int = 0) -> Iterator[tuple[Floats, Ints]]:
        """Yield the neighbours' shares of the vote and their positions, for a block of queries at a time."""
        (queries, own), k = self._queries(X), self._checked_k(X, None)
        for block in slices(len(queries), _VOTES_AT_ONCE // max(k, classes)) or [slice(0)]:
            groups = own and Groups(own.queries[block], own.rows)
            distances, positions = self._index.nearest(
                queries[block], k, min_overlap=self.min_overlap, groups=groups, n_jobs=self.n_jobs
            )
            yield vote_shares(distances, self.weighting_), positions

    @on_dask("explain")
    def explain(self, rows: TableLike) -> TableLike:
        """Return the neighbours behind each prediction, as a table with one line for each.

        Its columns are `query` and `neighbor` (positions), `rank`, `distance`, `target` and `share` of the vote.
        """
        table = as_table(rows)
        distances, positions = self._nearest(table)
        return self._explanation(table, distances, positions, self._targets[positions])

    def _explanation(self, table: Table, distances: Floats, positions: Ints, targets: NDArray[Any]) -> TableLike:
        voted = positions >= 0
        queries, ranks = np.nonzero(voted)
        columns = {
            "query": queries,
            "rank": ranks + 1,
            "neighbor": positions[voted],
            "distance": distances[voted],
            "target": self._shown_targets(targets[voted]),
            "share": vote_shares(distances, self.weighting_)[voted],
        }
        return build_table(columns, table.frame_library)


class KNeighborsClassifier(ClassifierMixin, _Predictor):
    """Predict a class by the vote of the nearest rows.

    Args:
        n_neighbors: How many rows vote. "auto" takes the number that predicts the fitted rows best from each other.
        weights: "uniform", "distance" (its inverse), "softmax" (exp(-distance)), or a function of the distances.
            "auto" is softmax for the learned distance, and uniform for the others.
        metric: A distance or its name.
        min_overlap: As for `NearestNeighbors`.
        n_jobs: The number of threads. None follows `NUMBA_NUM_THREADS`.

    Attributes:
        classes_: The sorted classes.
        metric_: The fitted distance.
        n_neighbors_: The number of rows that vote.
        weighting_: `weights`, with "auto" resolved.
    """

    def _read_target(self, y: Any, groups: Any, rows: int) -> Target:
        self.classes_, target = Target.of_classes(y, groups, rows)
        return target

    def _shown_targets(self, targets: NDArray[Any]) -> NDArray[Any]:
        return self.classes_[targets]

    score = on_dask("score")(ClassifierMixin.score)

    @on_dask("predict_proba")
    def predict_proba(self, X: TableLike | None) -> Floats:
        """Return each class's share of the vote. With None, each fitted row is predicted from the others."""
        return np.concatenate([*self._probabilities(X)])

    def _probabilities(self, X: TableLike | None) -> Iterator[Floats]:
        check_fitted(self, "_index")
        classes = len(self.classes_)
        return (class_probabilities(*votes, self._targets, classes) for votes in self._votes(X, classes))

    @on_dask("predict_classes")
    def predict(self, X: TableLike | None) -> NDArray[Any]:
        """Return the class with most of the vote. A tie goes to the class with the nearest member."""
        winners = np.concatenate([block.argmax(axis=1) for block in self._probabilities(X)])
        return np.asarray(self.classes_[winners])


class KNeighborsRegressor(RegressorMixin, _Predictor):
    """Predict a number as the weighted mean of the nearest rows' targets. Takes the classifier's options."""

    def _read_target(self, y: Any, groups: Any, rows: int) -> Target:
        return Target.of_numbers(y, groups, rows)

    score = on_dask("score")(RegressorMixin.score)

    @on_dask("predict_numbers")
    def predict(self, X: TableLike | None) -> Floats:
        """Return the predictions. With None, each fitted row is predicted from the others."""
        return np.concatenate([weighted_means(*votes, self._targets) for votes in self._votes(X)])
