"""The results of one table's folds. It holds none of the table's rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats
from nearkin.evaluation.crossval import Attempt, Setup
from nearkin.evaluation.folds import Fold
from nearkin.evaluation.problem import Problem
from nearkin.evaluation.scores import Score, pooled, recalls, too_thin
from nearkin.evaluation.screening import column_association
from nearkin.messages import NearkinError, listing
from nearkin.table import Name, Schema, Table


@dataclass(frozen=True)
class Trial:
    """The results on one table. Each mapping is by distance."""

    name: str
    folds: int
    test_share: float  # the rows tested in a fold over the rows trained on
    scores: dict[str, dict[str, Floats]]  # then by score, as (fold, k)
    samples: dict[str, dict[str, Floats]]  # what means and tests use: the same, unless folds had to be pooled
    class_sizes: dict[Any, int]
    recalls: dict[str, Floats]  # as (k, class)
    weights: dict[str, dict[Name, float]]  # the mean over the folds
    skipped: dict[str, NearkinError]
    columns: list[dict[str, Any]]
    notes: list[str]


def describe_columns(table: Table, schema: Schema, problem: Problem) -> list[dict[str, Any]]:
    """Return each column's kind, its share of missing values and, for categories and classes, their association."""
    described = []
    for field in schema.fields:
        missing = v = p = math.nan
        if field.kind != "ignore":
            missing = float(np.isnan(field.encode(table.column(field.position))).mean())
        if field.is_category and problem.classes is not None:
            v, p = column_association(table, field, problem)
        described.append({"column": field.name, "kind": field.kind, "gaps": missing, "cramers_v": v, "p": p})
    return described


def gather(
    name: str,
    setup: Setup,
    folds: Sequence[Fold],
    results: Sequence[Mapping[str, Attempt | NearkinError]],
    columns: list[dict[str, Any]],
    notes: list[str],
) -> Trial:
    """Put the folds' results together. A distance that failed on any fold is skipped, with its first reason."""
    by_method = {method: [result[method] for result in results] for method in (*setup.candidates, setup.blind)}
    skipped = {
        method: tried for method, tries in by_method.items() for tried in tries[::-1] if isinstance(tried, NearkinError)
    }
    attempts = {method: cast(list[Attempt], tries) for method, tries in by_method.items() if method not in skipped}
    tallies = {method: np.array([attempt.tallies for attempt in tries]) for method, tries in attempts.items()}
    scores = {method: _scores(setup, tallies[method], attempts[method]) for method in attempts}
    samples = _defined(_pooled_if_thin(setup, tallies, scores, notes), notes)

    if filled := [method for method, tries in attempts.items() if any(attempt.filled for attempt in tries)]:
        notes.append(
            f"Missing values were filled with the medians and modes of each fold's training rows for {listing(filled)}."
        )
    if frozen := [method for method, metric in setup.candidates.items() if isinstance(metric, FrozenEstimator)]:
        notes.append(f"Not refitted in each fold, and so flattered if fitted on these rows: {listing(frozen)}.")
    classes, targets = setup.predicted_classes, setup.problem.targets
    sizes = {} if classes is None else dict(zip(classes.tolist(), np.bincount(targets).tolist(), strict=True))
    return Trial(
        name=name,
        folds=len(folds),
        test_share=sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds),
        scores=scores,
        samples=samples,
        class_sizes=sizes,
        recalls={method: recalls(counts.sum(axis=0)) for method, counts in tallies.items() if sizes},
        weights={method: _mean_weights(tries) for method, tries in attempts.items()},
        skipped=skipped,
        columns=columns,
        notes=notes,
    )


def _scores(setup: Setup, tallies: Floats, attempts: Sequence[Attempt]) -> dict[str, Floats]:
    others = iter(np.array([attempt.scored for attempt in attempts]).transpose(2, 0, 1))
    return {name: each.of(tallies) if isinstance(each, Score) else next(others) for name, each in setup.scorers.items()}


def _pooled_if_thin(
    setup: Setup, tallies: dict[str, Floats], scores: dict[str, dict[str, Floats]], notes: list[str]
) -> dict[str, dict[str, Floats]]:
    """Replace the scores whose mean over folds would mislead, as it does where a fold lacks a class."""
    fragile = {name: each for name, each in setup.scorers.items() if isinstance(each, Score) and not each.additive}
    blind, numeric = tallies[setup.blind][:, 0], setup.problem.classes is None
    if not fragile or len(blind) < 2 or not too_thin(blind, numeric):
        return scores
    notes.append(
        f"Some folds {'have too few rows or values' if numeric else 'lack a class'}, so the summary takes "
        f"{' and '.join(score.title for score in fragile.values())} from the predictions of all folds together."
    )
    return {
        method: values | {name: pooled(score, tallies[method]) for name, score in fragile.items()}
        for method, values in scores.items()
    }


def _defined(samples: dict[str, dict[str, Floats]], notes: list[str]) -> dict[str, dict[str, Floats]]:
    """Keep, for each score, the folds on which every distance has one."""
    kept = {}
    for name in next(iter(samples.values())):
        kept[name] = np.isfinite([values[name] for values in samples.values()]).all(axis=(0, 2))
        if not kept[name].any():
            raise NearkinError(f"The score {name!r} is undefined on every fold. Use larger folds, or another score.")
        if not kept[name].all():
            notes.append(f"The score {name!r} is undefined on {np.sum(~kept[name])} folds, which it leaves out.")
    return {method: {name: values[name][kept[name]] for name in kept} for method, values in samples.items()}


def _mean_weights(attempts: Sequence[Attempt]) -> dict[Name, float]:
    columns = {column: None for attempt in attempts for column in attempt.weights}
    return {column: sum(attempt.weights.get(column, 0) for attempt in attempts) / len(attempts) for column in columns}
