"""Which features each column offers to the descent, and the rules that are made of what it finds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.learned.descent import TrainingSet, descend, padded
from nearkin.distances.learned.profiles import CodeAndProfile, Profiler, evidence, label_codes, outcomes
from nearkin.distances.learned.warps import Warps
from nearkin.engine.plan import Term
from nearkin.features.recode import Curves, equal_frequency_bins
from nearkin.features.summary import Observed, Rule
from nearkin.table import Target

_FOLDS = 5
_NEARLY_ROUND = 0.7  # of its period
_BINS = 6  # of an ordered column, to see whether it predicts anything alone


def _fixed_features(column: Observed, profiler: Profiler | None, results: Floats, folds: Ints) -> Floats:
    """Return (fold, feature, row). The first feature is a mismatch: of categories, or of being missing."""
    count = folds.max() + 1
    if profiler is None:
        missing = np.isnan(column.values)
        return np.broadcast_to(missing.astype(np.float64), (count, int(missing.any()), len(missing)))
    known = [(folds != fold) | (count == 1) for fold in range(count)]
    return np.array(
        [CodeAndProfile.of(profiler, column.values[rows], results[:, rows])(column.values) for rows in known]
    )


def coarse_codes(column: Observed) -> Ints:
    """Number a column's labels, or a few bins of its ranks. Missing values get a number of their own."""
    if column.field.is_category:
        return label_codes(column.values, len(column.field.labels))
    return label_codes(equal_frequency_bins(column.values, _BINS), _BINS)


def _ordered_rule(column: Observed, scales: Sequence[float], curve: tuple[Floats, Floats] | None) -> Rule:
    if curve is None:  # rows differ only in whether the value is missing
        return column.rule(Term(scale=sum(scales)), last=np.isnan)
    knots, heights = curve
    # If no fitted value was missing, a missing one is a typical distance from everything.
    places = np.append(heights[: len(knots)], heights[-1] if len(scales) > 1 else math.nan)
    table, terms = places[None], [Term(scale=scales[0], missing=scales[0] / 3)]
    if (cycle := column.field.cycle) and column.range > _NEARLY_ROUND * cycle.period and column.field.unit != "date":
        table = _on_a_square(places, max(1.0, cycle.period / column.range))
        terms = [Term(scale=scales[0] / 2, missing=scales[0] / 8)] * 2
    if len(scales) > 1:
        table = np.vstack([table, np.append(np.zeros(len(knots)), 1.0)])
        terms = [*terms, Term(scale=scales[1], missing=scales[1] / 3)]
    return column.rule(*terms, last=Curves(knots, table[:, :-1].copy(), table[:, -1].copy()))


def _on_a_square(places: Floats, period: float) -> Floats:
    """Bend a line so that its ends meet. Near places stay as far apart, by the mean of the two features' diffs."""
    return np.abs((places - np.array([[0.0], [period / 4]])) % period - period / 2)


def learn_rules(
    columns: Sequence[Observed], target: Target, rows: Ints, steps: int, rng: np.random.Generator
) -> list[Rule]:
    """Learn each column's rule from some rows in random order. Profiles are taken from all rows."""
    all_results, sample = outcomes(target), target.take(rows)
    results, folds = all_results[:, rows], sample.folds(_FOLDS)
    results -= results.mean(axis=1, keepdims=True)
    sampled = [replace(column, values=column.values[rows]) for column in columns]
    profilers = {
        at: Profiler(label_codes(column.values, len(column.field.labels)), len(column.field.labels) + 2, all_results)
        for at, column in enumerate(columns)
        if column.field.is_category
    }
    warped = [at for at, column in enumerate(sampled) if at not in profilers and column.range]
    warps = Warps([sampled[at] for at in warped], padded(len(rows)))
    fixed = [_fixed_features(column, profilers.get(at), results, folds) for at, column in enumerate(sampled)]
    places = [(at, feature) for at, features in enumerate(fixed) for feature in range(features.shape[1])]
    owners = np.array(warped + [at for at, _ in places], np.int64)

    scales, parameters = np.empty(0), np.zeros(warps.shape)
    if len(owners):
        features = np.pad(np.concatenate(fixed, axis=1), [(0, 0), (0, 0), (0, padded(len(rows)) - len(rows))])
        mismatches = [False] * len(warped) + [feature == 0 for _, feature in places]
        by_column = [evidence(coarse_codes(column), results) for column in sampled]
        scales, parameters = descend(
            TrainingSet(warps, features, mismatches, [by_column[at] for at in owners], folds, sample), steps, rng
        )

    curves = dict(zip(warped, zip(warps.knots, warps.heights(parameters), strict=True), strict=True))
    rules = []
    for at, column in enumerate(columns):
        own = scales[owners == at].tolist()
        if at in profilers:
            terms = Term(scale=own[0], cap=own[0]), *(Term(scale=scale) for scale in own[1:])
            rules.append(column.rule(*terms, last=CodeAndProfile.of(profilers[at], column.values, all_results)))
        else:
            rules.append(_ordered_rule(column, own, curves.get(at)))
    return rules
