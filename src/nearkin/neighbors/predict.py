"""Predict a class or a number from the nearest rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats
from nearkin.checks import check_count
from nearkin.distances import Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.runtime.memory import require_memory
from nearkin.messages import NearkinError, NearkinTypeError, Option
from nearkin.neighbors.auto_k import best_voting, held_out_neighbors
from nearkin.neighbors.elections import Election, Explanation
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.votes import Voting, Weighting, resolve_weighting
from nearkin.rows import Parts, Targets, concatenated
from nearkin.rows.local import LocalIndex
from nearkin.sources import in_memory, rows_of
from nearkin.table import TableLike, build_table

_SMOOTHING = 0.1  # votes, unless they are chosen along with k


class _Predictor(Searcher):
    _holds: ClassVar[str]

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

    def _given_k(self) -> int | None:
        return None if self.n_neighbors == "auto" else check_count("n_neighbors, unless 'auto',", self.n_neighbors)

    @all_or_nothing
    def fit(self, X: TableLike, y: Any, groups: Any = None) -> Self:
        """Fit the distance, index the rows, and choose k if it is "auto".

        Rows of one group, such as a patient's visits, never predict each other during learning or tuning.
        Without `groups`, they are found from an identifier that repeats, or from the values that such rows repeat.
        """
        given, rows = self._given_k(), rows_of(X)
        targets = Targets(rows, y, groups, self._holds)
        if targets.classes is not None:
            self.classes_ = targets.classes
        self._fit_metric(rows, targets)
        self._fit_index(rows, targets.values, averaged=not targets.count)
        self._base, self._smoothing = targets.base(), _SMOOTHING
        voting = self._voting(given or 1)
        if not given:
            voting = self._choose(voting, targets)
        self.n_neighbors_, self._smoothing = voting.k, voting.smoothing or _SMOOTHING
        return self

    def _choose(self, voting: Voting, targets: Targets) -> Voting:
        distance = self.metric_
        table, target = targets.sample(distance.schema_)
        shard: Any = self._index.shard if isinstance(self._index, LocalIndex) else None
        shard = shard or IndexedRows(distance.plan_, not target.classes, 0, distance.encode(table), target.values)
        refit = distance.needs_y and not isinstance(self.metric, FrozenEstimator)
        return best_voting(
            voting, list(held_out_neighbors(shard, distance, refit, table, target, self.min_overlap)), target
        )

    @property
    def n_neighbors_(self) -> int:
        """The number of rows that vote: as chosen by `fit`, unless `n_neighbors` has been set since."""
        parameter, k = self._k
        if self.n_neighbors != parameter and not (k := self._given_k()):
            raise NearkinError(Option("n_neighbors", "auto"), " chooses the number while fitting. Call fit again.")
        return k

    @n_neighbors_.setter
    def n_neighbors_(self, k: int) -> None:
        self._k: tuple[Any, Any] = self.n_neighbors, k

    @property
    def weighting_(self) -> Weighting:
        """`weights`, with "auto" resolved."""
        return resolve_weighting(self.weights, self.metric_)

    def _default_k(self) -> int:
        check_fitted(self, "_index")
        return check_count("n_neighbors_", self.n_neighbors_)

    def _voting(self, k: int) -> Voting:
        weighting = self.weighting_
        smoothed = self._base.ndim and self.weights == "auto" and weighting == "softmax"
        return Voting(k, weighting, self._base, self._smoothing if smoothed else 0.0)

    def _elect(
        self, X: TableLike | None, k: int, count: Callable[[Neighbors], Any], default: NDArray[Any]
    ) -> Parts[Any]:
        if X is not None and (X := rows_of(X)).in_memory:
            require_memory(2 * len(X) * default.nbytes, f"The results for {len(X):,} rows", "Ask for fewer at a time.")
        return self._search(X, Election(*self._common(), k, self._base.size, count, default))

    def _outcomes(self, X: TableLike | None) -> Any:
        voting = self._voting(self._checked_k(X))
        return self._elect(X, voting.k, voting.outcomes, self._base).joined(np.empty((0, *self._base.shape)))

    def outcomes_by_k(self, X: TableLike, ks: Sequence[int]) -> Floats:
        """Return the predicted numbers or probabilities by (query, k), for several k from one search."""
        votings = [self._voting(self._checked_k(X, k)) for k in ks]
        default = np.array([self._base] * len(ks))
        return self._elect(X, max(ks), partial(_outcomes_of_each, votings), default).reduce(concatenated)

    def explain(self, rows: TableLike) -> TableLike:
        """Return the votes behind each prediction, as a table with one line for each neighbour or set of equal ones.

        Its columns are `query` and `neighbor` (positions), `rank`, `distance`, `target`, `share` of the vote, and the
        `count` of equal rows. Lines with the neighbour -1 are the share that the fitted rows have as a whole.
        """
        voting, queries = self._voting(self._checked_k(rows)), rows_of(rows)
        if not queries.in_memory:
            raise NearkinTypeError("explain builds its table in memory, so it takes no Dask table. compute() it first.")
        lengths, lines = self._search(queries, Explanation(*self._common(), voting)).reduce(concatenated)
        columns = {
            "query": np.repeat(np.arange(len(lengths)), lengths),
            "rank": np.arange(len(lines)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1,
        }
        columns |= {name: lines[name].copy() for name in ("neighbor", "distance", "target", "share", "count")}
        if self._base.ndim:
            columns["target"] = self.classes_[columns["target"].astype(np.int64)]
        return build_table(columns, queries.head.frame_library)

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the classifier, or the R² of the regressor."""
        from sklearn.metrics import accuracy_score, r2_score  # slow to import

        predicted, y, sample_weight = map(in_memory, (self.predict(X), y, sample_weight))
        return float((accuracy_score if self._base.ndim else r2_score)(y, predicted, sample_weight=sample_weight))


def _outcomes_of_each(votings: Sequence[Voting], found: Neighbors) -> Floats:
    return np.stack([voting.outcomes(found) for voting in votings], axis=1)


def _likeliest(voting: Voting, found: Neighbors) -> NDArray[Any]:
    return voting.outcomes(found).argmax(axis=1)


class KNeighborsClassifier(ClassifierMixin, _Predictor):
    """Predict a class by the vote of the nearest rows.

    Args:
        n_neighbors: How many rows vote. "auto" takes the number that predicts the fitted rows best from each other.
        weights: "uniform", "distance" (its inverse), "softmax" (exp(-distance)), or a function of the distances.
            "auto" is uniform, but for the learned distance: there it is softmax, and a fraction of a vote goes by the
            classes' shares of all rows, so that no probability is 0.
        metric: A distance or its name.
        min_overlap: As for `NearestNeighbors`.
        n_jobs: The number of threads. None is all cores that the process may use.

    Attributes:
        classes_: The sorted classes.
        metric_: The fitted distance.
        n_neighbors_: The number of rows that vote.
        weighting_: `weights`, with "auto" resolved.
    """

    _holds = "classes"
    score = _Predictor.score

    def predict_proba(self, X: TableLike | None) -> Floats:
        """Return each class's share of the vote. With None, each fitted row is predicted from the others."""
        return self._outcomes(X)

    def predict(self, X: TableLike | None) -> NDArray[Any]:
        """Return the class with most of the vote. A tie goes to the class with the nearest row, then the commoner."""
        voting = self._voting(self._checked_k(X))
        codes = self._elect(X, voting.k, partial(_likeliest, voting), np.array(self._base.argmax()))
        return codes.map(self.classes_.take).joined(self.classes_[:0])


class KNeighborsRegressor(RegressorMixin, _Predictor):
    """Predict a number as the weighted mean of the nearest rows' targets. Takes the classifier's options."""

    _holds = "numbers"
    score = _Predictor.score

    def predict(self, X: TableLike | None) -> Floats:
        """Return the predictions. With None, each fitted row is predicted from the others."""
        return self._outcomes(X)
