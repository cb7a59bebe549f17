"""Try every distance on one fold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_clusterer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from nearkin.arrays import Floats, Ints
from nearkin.distances import Metric, make_metric
from nearkin.engine.runtime.threads import limited_to
from nearkin.evaluation.candidates import MAJORITY, MEAN, ONE_CLUSTER, ONE_HOT, needs_classes, with_kinds
from nearkin.evaluation.filling import fill_missing
from nearkin.evaluation.folds import Fold
from nearkin.evaluation.problem import Problem
from nearkin.evaluation.scores import Predicted, Score, tally
from nearkin.features.summary import Observed, observe
from nearkin.messages import NearkinError
from nearkin.table import Name, Schema, Table, Target, as_table, stack
from nearkin.table.infer import infer_kind
from nearkin.table.kinds import Pair

Predictions = tuple[NDArray[Any], Floats | None]  # for each row; and each class's share of its vote


class Attempt(NamedTuple):
    """How one distance did on one fold."""

    tallies: Floats  # by (k, ...)
    scored: Floats  # by (k, scikit-learn scorer)
    weights: Mapping[Name, float]
    filled: bool = False


@dataclass(frozen=True)
class Setup:
    """All that a fold needs. It is sent to wherever the fold runs."""

    problem: Problem
    steps: Pipeline | None  # those before the estimator
    estimator: Any
    candidates: Mapping[str, Metric]
    kinds: Mapping[Name, Any]
    ks: list[int | None]  # None leaves the number of neighbours to the estimator
    scorers: Mapping[str, Any]

    @property
    def predicted_classes(self) -> NDArray[Any] | None:
        """The classes, unless the predictions are numbers or clusters."""
        return None if is_clusterer(self.estimator) else self.problem.classes

    @property
    def blind(self) -> str:
        """The name of the baseline that ignores the columns."""
        return ONE_CLUSTER if is_clusterer(self.estimator) else MEAN if self.problem.classes is None else MAJORITY


class _Split:
    """A fold's rows. What is observed of the training rows serves every distance that has no kinds of its own."""

    def __init__(self, table: Table, fold: Fold, kinds: Mapping[Name, Any], target: Target) -> None:
        self.train, self.test = table.take(fold.train), table.take(fold.test)
        self._kinds, self._target = kinds, target
        self._observed: tuple[Schema, list[Observed]] | None = None

    def unfitted(self, metric: Metric) -> Metric:
        """Return the distance with the fold's kinds, for the estimator to fit."""
        return with_kinds(metric, self._kinds, self.train.names)

    def fitted(self, metric: Metric) -> Metric:
        """Return the distance fitted and frozen, if it can share the observations."""
        if isinstance(metric, FrozenEstimator) or (distance := make_metric(metric)).kinds is not None:
            return self.unfitted(metric)
        if self._observed is None:
            schema = Schema.fit(self.train, self._kinds)
            self._observed = schema, observe(schema, self.train, self._target)
        if self._observed[0].compounds:  # which distances take in different ways
            return self.unfitted(metric)
        return FrozenEstimator(distance.fit_columns(*self._observed))


def run_fold(setup: Setup, fold: Fold, threads: int) -> dict[str, Attempt | NearkinError]:
    """Return each distance's attempt, or the reason why it doesn't apply."""
    as_given, complete = _splits(setup, fold)

    def attempt(metric: Metric) -> Attempt:
        if setup.problem.classes is None and needs_classes(metric):
            raise NearkinError("Class profiles need classes, and the target is a quantity.")
        split = as_given if make_metric(metric).takes_missing else complete
        with limited_to(threads):
            # An estimator that chooses k has to refit the distance without the rows that it tries.
            metric = split.unfitted(metric) if setup.ks == [None] else split.fitted(metric)
        model = _fit(setup, metric, split.train, fold.train, threads)
        scores = _score(setup, fold.test, _predict(setup, model, split.test))
        return Attempt(*scores, model.metric_.weights_, split is not as_given)

    # An error from the one-hot baseline is a fault of the table or the options, so it is raised.
    attempts: dict[str, Attempt | NearkinError] = {ONE_HOT: attempt(setup.candidates[ONE_HOT])}
    attempts[setup.blind] = Attempt(*_score(setup, fold.test, iter([_guess(setup, fold)] * len(setup.ks))), {})
    for name, metric in setup.candidates.items():
        try:
            attempts[name] = attempts.get(name) or attempt(metric)
        except NearkinError as error:
            attempts[name] = NearkinError(*error.args)  # without its traceback, which holds the fold
    return attempts


def _splits(setup: Setup, fold: Fold) -> tuple[_Split, _Split]:
    """Return the fold's rows as they are, and with their missing values filled. Without any, the two are one."""
    table, parts = _transformed(setup, fold)
    pairs = {name: kind for name, kind in setup.kinds.items() if isinstance(kind, Pair) and setup.steps is None}
    paired = {name for kind in pairs.values() for name in kind.columns}
    kinds = {
        name: setup.kinds[name] if name in setup.kinds else infer_kind(name, table.column(at).take(parts.train))
        for at, name in enumerate(table.names)
        if name not in paired
    } | pairs
    target = setup.problem.target_of(fold.train)
    as_given = _Split(table, parts, kinds, target)
    filled, empty = fill_missing(table, Schema.fit(table, kinds), parts.train)
    if filled is table:
        return as_given, as_given
    return as_given, _Split(filled, parts, kinds | dict.fromkeys(empty, "ignore"), target)


def _transformed(setup: Setup, fold: Fold) -> tuple[Table, Fold]:
    """Return the table that the estimator sees, and the fold's positions in it."""
    problem = setup.problem
    if setup.steps is None:
        return problem.table, fold
    steps = clone(setup.steps)
    train = as_table(steps.fit_transform(problem.table.take(fold.train).native, problem.given_targets(fold.train)))
    table = stack([train, steps.transform(problem.table.take(fold.test).native)])
    return table, Fold(np.arange(len(train)), np.arange(len(train), len(table)))


def _fit(setup: Setup, metric: Metric, train: Table, rows: Ints, threads: int) -> Any:
    model, groups = clone(setup.estimator), setup.problem.groups
    model.metric, model.n_jobs = metric, threads
    if is_clusterer(model):
        return model.fit(train, setup.problem.targets[rows])
    model.n_neighbors = setup.ks[-1] or "auto"
    return model.fit(train, setup.problem.targets[rows], None if groups is None else groups[rows])


def _predict(setup: Setup, model: Any, test: Table) -> Iterator[Predictions]:
    """Yield the predictions for each k, from one search."""
    if is_clusterer(model):
        yield model.predict(test), None
        return
    classes, outcomes = setup.problem.classes, model.outcomes_by_k(test, [k or model.n_neighbors_ for k in setup.ks])
    for own in outcomes.swapaxes(0, 1):
        if classes is None:
            yield own, None
        else:
            shares = np.zeros((len(test), len(classes)))  # the fold's rows may lack a class
            shares[:, model.classes_] = own
            yield shares.argmax(axis=1), shares


def _guess(setup: Setup, fold: Fold) -> Predictions:
    targets, classes, rows = setup.problem.targets[fold.train], setup.problem.classes, len(fold.test)
    if classes is None:
        return np.full(rows, targets.mean()), None
    shares = np.bincount(targets, minlength=len(classes)) / len(targets)
    return np.full(rows, shares.argmax()), np.tile(shares, (rows, 1))


def _score(setup: Setup, rows: Ints, by_k: Iterator[Predictions]) -> tuple[Floats, Floats]:
    problem, tallies, scored = setup.problem, [], []
    scorers = [scorer for scorer in setup.scorers.values() if not isinstance(scorer, Score)]
    table, truth = (problem.table.take(rows).native, problem.given_targets(rows)) if scorers else (None, None)
    for predictions, shares in by_k:
        tallies.append(tally(problem, rows, predictions))
        model = Predicted(setup.estimator, table, setup.predicted_classes, predictions, shares)
        scored.append([scorer(model, table, truth) for scorer in scorers])
    return np.array(tallies), np.array(scored, np.float64)
