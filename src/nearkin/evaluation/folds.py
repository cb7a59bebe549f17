"""Split a table's rows into the folds that all distances share."""

import copy
import numbers
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state

from nearkin.arrays import Ints
from nearkin.engine.runtime.memory import require_memory
from nearkin.evaluation.problem import Problem
from nearkin.messages import NearkinError, listing

MOST_FOLDS = 5000
_STRATIFIED_UP_TO = 1000  # groups: with more, scikit-learn's search for balance is slow, and chance does as well


class Fold(NamedTuple):
    """The positions of the rows to fit on, and of those to predict."""

    train: Ints
    test: Ints


def make_folds(problem: Problem, cv: Any, repeats: int, random_state: Any, notes: list[str]) -> list[Fold]:
    """Return the folds of all repeats. `cv` is their number, a splitter, or pairs of train and test positions."""
    if isinstance(cv, numbers.Integral):
        cv = _splitter(problem, int(cv), random_state, notes)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise NearkinError(f"cv must be a number of folds, a scikit-learn splitter or pairs of positions, not {cv!r}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")  # see the notes
        _check_size(problem, cv, repeats)
        folds = [fold for each in _repeated(cv, repeats) for fold in _split(problem, each)]
    for fold in folds:
        if not len(fold.train) or not len(fold.test) or np.isin(fold.test, fold.train).any():
            raise NearkinError("Each fold needs rows to fit on and other rows to predict, all with a target.")
    groups = problem.groups
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in folds):
        notes.append("The splitter puts rows of one group on both sides of a fold. GroupKFold would keep them apart.")
    if problem.classes is not None:
        _note_rare_classes(problem, round(sum(len(problem.table) / len(test) for _, test in folds) / len(folds)), notes)
    return folds


def _check_size(problem: Problem, cv: Any, repeats: int) -> None:
    each = cv.get_n_splits(_rows(problem), problem.targets, problem.groups) if hasattr(cv, "split") else len(cv)
    if not 0 < (count := each * repeats) <= MOST_FOLDS:
        raise NearkinError(f"cv and repeats must give from 1 to {MOST_FOLDS:,} folds in all, not {count:,}.")
    require_memory(8 * count * len(problem.table), f"{count:,} folds of {len(problem.table):,} rows", "Use fewer.")


def _splitter(problem: Problem, wanted: int, random_state: Any, notes: list[str]) -> Any:
    if wanted < 2:
        raise NearkinError(f"cv must be at least 2 folds, not {wanted}.")
    rows = len(problem.table)
    groups = rows if problem.groups is None else len(np.unique(problem.groups))
    if groups < 2:
        raise NearkinError("All rows are in one group, so none can be held out.")
    if (count := min(wanted, groups)) < wanted:
        notes.append(f"There are only {count} {'rows' if problem.groups is None else 'groups'}, so as many folds.")
    stratified = problem.classes is not None and np.bincount(problem.targets).max() >= count
    if problem.groups is None:
        splitter = StratifiedKFold if stratified else KFold
    else:  # with few groups, StratifiedGroupKFold can leave a fold empty
        splitter = StratifiedGroupKFold if stratified and 3 * count <= groups <= _STRATIFIED_UP_TO else GroupKFold
    return splitter(count, shuffle=True, random_state=random_state)


def _repeated(cv: Any, repeats: int) -> Iterable[Any]:
    if repeats == 1:
        return [cv]
    if not hasattr(cv, "random_state") or not getattr(cv, "shuffle", True):
        raise NearkinError("This cv gives the same folds each time, so it can't be repeated. Use one that shuffles.")
    repeated = copy.copy(cv)
    repeated.random_state = check_random_state(cv.random_state)  # a generator moves on with each split
    return [repeated] * repeats


def _split(problem: Problem, cv: Any) -> Iterable[Fold]:
    if hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
        return (Fold(*pair) for pair in cv.split(_rows(problem), problem.targets, problem.groups))
    # These positions count the rows without a target too.
    kept = np.where(problem.labelled, np.cumsum(problem.labelled) - 1, -1)
    pairs = cv.split() if isinstance(cv, PredefinedSplit) else cv
    return (Fold(*(kept[part][kept[part] >= 0] for part in pair)) for pair in pairs)


def _rows(problem: Problem) -> Any:
    """Return the table for a splitter, which would take the length of a dict for its number of rows."""
    return np.empty((len(problem.table), 0)) if problem.table.library == "python" else problem.table.native


def _note_rare_classes(problem: Problem, folds: int, notes: list[str]) -> None:
    assert problem.classes is not None
    rare = np.bincount(problem.targets) < folds
    if rare.any() and folds < len(problem.table):
        notes.append(
            f"Classes with fewer rows than the {folds} folds: {listing(problem.classes[rare].tolist())}. "
            "They were kept, but their recall is rough."
        )
