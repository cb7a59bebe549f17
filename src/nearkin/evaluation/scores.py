"""Score predictions. Our own scores come from tallies, which can be added up over folds."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags, get_tags

from nearkin.arrays import Floats, Ints
from nearkin.evaluation.problem import Problem
from nearkin.messages import NearkinError, check_choice


def tally(problem: Problem, rows: Ints, predicted: NDArray[Any]) -> Floats:
    """Return the (hits, rows) of each class, or the five sums that the scores of a numeric target need."""
    truth = problem.targets[rows]
    if problem.classes is not None:
        total = len(problem.classes)
        return np.array([np.bincount(truth, truth == predicted, total), np.bincount(truth, minlength=total)])
    errors, centred = predicted - truth, truth - problem.targets.mean()
    return np.array([len(rows), centred.sum(), (centred**2).sum(), (errors**2).sum(), np.abs(errors).sum()])


def recalls(tallies: Floats) -> Floats:
    """Return the share of each class that was recognised, or NaN if it had no rows."""
    with np.errstate(invalid="ignore"):
        return np.asarray(tallies[..., 0, :] / tallies[..., 1, :])


def _r2(tallies: Floats) -> Floats:
    rows, total, squares, errors, _ = np.moveaxis(tallies, -1, 0)
    spread = squares - total**2 / rows
    return np.asarray(1 - errors / np.where(spread > 1e-12 * squares, spread, np.nan))


class Score(NamedTuple):
    """One of our own scores."""

    task: str
    title: str
    of: Callable[[Floats], Floats]
    additive: bool = False  # a mean over rows, so that even a fold of one row estimates it
    sign: int = 1  # -1 if less is better
    bounds: tuple[float, float] = (0.0, 1.0)


SCORES = {
    "accuracy": Score("classification", "accuracy", lambda t: t[..., 0, :].sum(-1) / t[..., 1, :].sum(-1), True),
    "balanced_accuracy": Score("classification", "balanced accuracy", lambda t: np.nanmean(recalls(t), -1)),
    "median_tpr": Score("classification", "median true-positive rate", lambda t: np.nanmedian(recalls(t), -1)),
    "r2": Score("regression", "R²", _r2, bounds=(-math.inf, 1.0)),
    "mean_error": Score(
        "regression", "mean absolute error", lambda t: t[..., 4] / t[..., 0], True, -1, (0.0, math.inf)
    ),
}
_OTHER_COLUMNS = "table", "metric", "k", "fold", "low", "high", "p", "mean_rank"  # of the tables of results
_FEW_ROWS = 10  # R² is erratic in a smaller fold, and far too low on average


def too_thin(tallies: Floats, numeric: bool) -> bool:
    """Tell from the tallies by fold whether some fold is too small for scores that are no mean over rows."""
    if numeric:
        return bool(tallies[:, 0].min() < _FEW_ROWS or np.isnan(_r2(tallies)).any())
    return bool((tallies[:, 1] == 0)[:, tallies[:, 1].any(axis=0)].any())


def pooled(score: Score, tallies: Floats) -> Floats:
    """Return the jackknife's pseudo-values, for tallies by (fold, ...).

    They stand in for the folds' scores: their mean is the score of all predictions together, and their spread shows
    how much that depends on each fold.
    """
    total = tallies.sum(axis=0)
    whole, without = score.of(total), score.of(total - tallies)
    without = np.where(np.isnan(without), whole, without)  # R², if one fold has all the variation
    return np.asarray(whole + (len(tallies) - 1) * (without.mean(axis=0) - without))


def implied_task(scoring: Any) -> str:
    """Return the task that our own scores among these belong to, or else "auto"."""
    names = [scorer for _, scorer in _named(scoring) if isinstance(scorer, str)] if scoring is not None else []
    return next((SCORES[name].task for name in names if name in SCORES), "auto")


def _named(scoring: Any) -> list[tuple[str, Any]]:
    if isinstance(scoring, Mapping):
        return list(scoring.items())
    scorers = [scoring] if isinstance(scoring, str) or callable(scoring) else scoring
    return [
        (scorer if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer)), scorer) for scorer in scorers
    ]


def read_scoring(scoring: Any, task: str) -> dict[str, Any]:
    """Return each score by name, as a `Score` or a scikit-learn scorer."""
    if scoring is None:
        scoring = [name for name, score in SCORES.items() if score.task == task] or "adjusted_rand_score"
    scorers: dict[str, Any] = {}
    for name, scorer in _named(scoring):
        if scorer == "recall_by_class":  # which is always reported; this is its mean
            name = scorer = "balanced_accuracy"
        if not callable(scorer):
            check_choice("score", scorer, [*SCORES, "recall_by_class", *get_scorer_names()])
            scorer = SCORES.get(scorer) or get_scorer(scorer)
        if isinstance(scorer, Score) and scorer.task != task:
            raise NearkinError(f"The score {name!r} is for {scorer.task}, but the task is {task}.")
        if scorers.setdefault(name, scorer) is not scorer or name in _OTHER_COLUMNS:
            raise NearkinError(f"The name {name!r} is taken. Give `scoring` as a mapping of other names to scores.")
    if not scorers:
        raise NearkinError("`scoring` is empty. Name at least one score, or leave it out.")
    return scorers


@dataclass(repr=False, eq=False)
class Predicted(BaseEstimator):
    """A fold's predictions wrapped as a fitted estimator, so that a scorer needs no search of its own."""

    estimator: BaseEstimator
    rows: Any
    classes_: NDArray[Any] | None
    predictions: NDArray[Any]
    probabilities: Floats | None

    def _checked(self, X: Any) -> Self:
        if X is not self.rows:
            raise NearkinError("A scorer must predict the very table that it is given, and may then select rows.")
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the predictions."""
        return self._checked(X).predictions if self.classes_ is None else self.classes_[self._checked(X).predictions]

    def predict_proba(self, X: Any) -> Floats | None:
        """Return each class's share of the vote."""
        return self._checked(X).probabilities

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
