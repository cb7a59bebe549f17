"""Which cells each column offers to the descent, and the rules that are made of what it finds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.learned.descent import Lesson, descend, padded
from nearkin.distances.learned.profiles import CodeAndProfile, Profiler, evidence, label_codes, outcomes
from nearkin.distances.learned.warps import Warps
from nearkin.engine.plan import Term
from nearkin.features.recode import Curves
from nearkin.features.summary import Observed, Rule
from nearkin.table import Target

_FOLDS = 5
_BINS = 6  # of an ordered column, to see whether it tells anything alone


def _fixed_cells(column: Observed, profiler: Profiler | None, results: Floats, folds: Ints) -> Floats:
    """Return (fold, cell, row). The first cell is a mismatch: of categories, or of having a gap."""
    count = folds.max() + 1
    if profiler is None:
        gaps = np.isnan(column.values)
        return np.broadcast_to(gaps.astype(np.float64), (count, int(gaps.any()), len(gaps)))
    known = [(folds != fold) | (count == 1) for fold in range(count)]
    return np.array(
        [CodeAndProfile.of(profiler, column.values[rows], results[:, rows])(column.values) for rows in known]
    )


def _evidence(column: Observed, results: Floats) -> float:
    if column.field.is_category:
        return evidence(label_codes(column.values, len(column.field.labels)), results)
    return evidence(label_codes(np.floor(column.ranked().values * _BINS / (len(column.present) + 1)), _BINS), results)


def _ordered_rule(column: Observed, scales: Sequence[float], curve: tuple[Floats, Floats] | None) -> Rule:
    if curve is None:  # only its gaps, if it has any, tell rows apart
        return column.rule(Term(scale=sum(scales)), last=np.isnan)
    knots, heights = curve
    table = np.array([heights[: len(knots)], np.zeros(len(knots))])[: len(scales)]
    # Where no gap was there to learn from, one is a typical distance from everything.
    missing = np.array([heights[-1], 1.0] if len(scales) > 1 else [math.nan])
    return column.rule(*(Term(scale=scale, missing=scale / 3) for scale in scales), last=Curves(knots, table, missing))


def learn_rules(columns: Sequence[Observed], target: Target, rows: Ints, rng: np.random.Generator) -> list[Rule]:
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
    fixed = [_fixed_cells(column, profilers.get(at), results, folds) for at, column in enumerate(sampled)]
    places = [(at, cell) for at, cells in enumerate(fixed) for cell in range(cells.shape[1])]
    owners = np.array(warped + [at for at, _ in places], np.int64)

    scales, parameters = np.empty(0), np.zeros(warps.shape)
    if len(owners):
        cells = np.pad(np.concatenate(fixed, axis=1), [(0, 0), (0, 0), (0, padded(len(rows)) - len(rows))])
        mismatches = [False] * len(warped) + [cell == 0 for _, cell in places]
        telling = [_evidence(column, results) for column in sampled]
        scales, parameters = descend(
            Lesson(warps, cells, mismatches, [telling[at] for at in owners], folds, sample), rng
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
