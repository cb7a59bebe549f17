"""Predict a class or a number from the nearest rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from nearkin.arrays import Flags, Floats
from nearkin.checks import check_positive
from nearkin.distances import Metric
from nearkin.messages import NearkinError, listing
from nearkin.neighbors.predictor import Predictor
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.votes import Voting, Weighting
from nearkin.table import TableLike


def _likeliest(voting: Voting, found: Neighbors) -> NDArray[Any]:
    return voting.outcomes(found).argmax(axis=1)


class KNeighborsClassifier(ClassifierMixin, Predictor):
    """Predict a class by the vote of the nearest rows.

    Args:
        n_neighbors: How many rows vote. "auto" takes the number that predicts the fitted rows best from each other.
        weights: "uniform", "distance" (its inverse), "softmax" (exp(-distance)), or a function of the distances.
            "auto" is uniform, but for the learned distance: there it is softmax, and a fraction of a vote goes by the
            classes' shares of all rows, so that no probability is 0.
        metric: A distance or its name.
        adjust: Whether to adjust the neighbours for how they differ from the query. "auto" does so under the learned
            distance, with up to 32 classes.
        class_weight: A factor for the votes of some classes, or "balanced" to count all classes as equally common.
        min_overlap: As for `NearestNeighbors`.
        n_jobs: The number of threads. None is all cores that the process may use.

    Attributes:
        classes_: The sorted classes.
        metric_: The fitted distance.
        n_neighbors_: The number of rows that vote.
        weighting_: `weights`, with "auto" resolved.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> nk.KNeighborsClassifier().fit(X, y).predict(X[[0, 200]]).tolist()
        ['Adelie', 'Gentoo']
    """

    _holds = "classes"
    score = Predictor.score

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        weights: Weighting = "auto",
        metric: Metric = "learned",
        adjust: bool | Literal["auto"] = "auto",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors, weights=weights, metric=metric, adjust=adjust, min_overlap=min_overlap, n_jobs=n_jobs
        )
        self.class_weight = class_weight

    def _class_weights(self, base: Floats) -> Floats | None:
        given, classes = self.class_weight, self.classes_.tolist()
        if given is None:
            return None
        if given == "balanced":
            return np.divide(1, base, out=np.zeros(len(base)), where=base > 0)
        if not isinstance(given, Mapping):
            raise NearkinError(f"class_weight must be 'balanced' or a mapping of classes to weights, not {given!r}.")
        if unknown := [label for label in given if label not in classes]:
            raise NearkinError(f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}.")
        weights = np.array([check_positive("A class's weight", given.get(label, 1), zero=True) for label in classes])
        if not weights @ base:
            raise NearkinError("class_weight leaves no class with a vote.")
        return weights

    def predict_proba(self, X: TableLike | None) -> Floats:
        """Return each class's share of the vote. With None, each fitted row gets the plain vote of the others."""
        return self._outcomes(X)

    def predict(self, X: TableLike | None) -> NDArray[Any]:
        """Return the class with most of the vote. A tie goes to the class with the nearest row, then the commoner."""
        voting = self._voting(X)
        codes = self._elect(X, voting, partial(_likeliest, voting), np.array(voting.unaided.argmax()))
        return codes.map(self.classes_.take).joined(self.classes_[:0])

    def predict_set(self, X: TableLike, coverage: float = 0.9) -> Flags:
        """Tell by (row, class) which classes can't be ruled out. The true one is among them in this share of rows."""
        return self._covering(X, coverage)


class KNeighborsRegressor(RegressorMixin, Predictor):
    """Predict a number as the weighted mean of the nearest rows' adjusted targets.

    It takes the classifier's options, but for `class_weight`.

    Examples:
        >>> homes, prices = {"rooms": [2, 3, 5], "garden": [False, False, True]}, [200, 260, 500]
        >>> nk.KNeighborsRegressor(2, metric="gower").fit(homes, prices).predict({"rooms": 3, "garden": False})
        array([230.])
    """

    _holds = "numbers"
    score = Predictor.score

    def predict(self, X: TableLike | None) -> Floats:
        """Return the predictions. With None, each fitted row gets the plain vote of the others."""
        return self._outcomes(X)

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> Floats:
        """Return intervals by (row, end) that hold the truth in this share of rows: wider where neighbours disagree."""
        return self._covering(X, coverage)
