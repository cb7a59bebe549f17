"""Predict rows from all others, weighted by exp(-distance), and find how each cell should change to do better.

The plan must have plain scaled gaps of weight 1 with p = 1, and no cell may be missing.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine import pairs
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import Lanes, greater, least_of, lesser, load, splat, store, total_of, where
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.power import two_to_the
from nearkin.engine.threads import run_blocks, slices, watching

_DRAWS = 24  # of the rows that pull a prediction up, and as many of those that pull it down
_FAINTEST = -100.0  # votes below 2 to this power are dropped, before they become slow subnormal floats
_TERMS_PER_BLOCK = 1 << 20
_FLOOR = 0.002  # added to the probability of a row's class, so that one wrong label has a bounded say


class Sample(NamedTuple):
    """The rows to learn from. Arrays are by column, and padded to whole vectors."""

    columns: Floats
    targets: Floats  # one line
    groups: Floats  # one line
    rows: int  # only this many are neighbours for now
    classes: bool


class Slopes(NamedTuple):
    """The loss of some predictions, and its derivatives."""

    loss: Floats  # one number: the sum of minus the log probability, or of half the squared error
    scales: Floats  # by the logarithm of each term's scale
    cells: Floats  # by each value of the first few cells


def slopes(plan: Plan, sample: Sample, anchors: Ints, moving: int, luck: Floats) -> Slopes:
    """Predict the anchor rows. `luck` is a number from 0 to 1 for each, which picks the pairs that count."""

    def work(block: slice) -> Slopes:
        rows = np.ascontiguousarray(sample.columns[:, anchors[block]].T)
        distances = pairs.against(plan, rows, sample.columns, sample.rows, n_jobs=1)
        found = Slopes(np.zeros(1), np.zeros(len(plan.terms)), np.zeros((moving, sample.columns.shape[1])))
        _add_slopes(plan, sample, anchors[block], distances, luck[block], np.empty((2, sample.rows)), found)
        return found

    # The blocks depend on the work alone, so the sums are the same on any number of threads.
    blocks = min(4, max(1, len(anchors) * sample.rows * len(plan.terms) // _TERMS_PER_BLOCK // 2 * 2))
    with watching(None):
        parts = run_blocks(work, slices(len(anchors), -(-len(anchors) // blocks)), None)
    return Slopes(*(sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True)))


@inlined
def _outcomes(sample: Sample, anchor: int, start: int) -> Lanes:
    targets = load(sample.targets, 0, start)
    return where(targets == sample.targets[0, anchor], 1.0, 0.0) if sample.classes else targets


@kernel
def _add_slopes(
    plan: Plan, sample: Sample, anchors: Ints, distances: Floats, luck: Floats, scratch: Floats, found: Slopes
) -> None:
    for i in range(len(anchors)):
        anchor = anchors[i]
        votes, prediction = _vote(sample, anchor, distances, i, scratch)
        if not votes:
            continue
        if sample.classes:
            loss, slope = -math.log(prediction + _FLOOR), -1 / (prediction + _FLOOR)
        else:
            slope = prediction - sample.targets[0, anchor]
            loss = slope * slope / 2
        found.loss[0] += loss
        for direction in (1.0, -1.0):
            _draw_pairs(
                plan, sample, anchor, prediction, direction, -slope * direction / votes, luck[i], scratch, found
            )


@step
def _vote(sample: Sample, anchor: int, distances: Floats, i: int, scratch: Floats) -> tuple[float, float]:
    """Leave the votes of the other groups' rows in `scratch[0]`, and return their sum and their prediction."""
    lowest, own = splat(math.inf), sample.groups[0, anchor]
    for start in range(0, sample.rows, WIDTH):
        groups = load(sample.groups, 0, start)  # NaN in the padding
        store(distances, i, start, where((groups < own) | (groups > own), load(distances, i, start), math.inf))
        lowest = lesser(lowest, load(distances, i, start))
    nearest = least_of(lowest)

    all_votes, weighted = splat(0.0), splat(0.0)
    for start in range(0, sample.rows, WIDTH):
        exponent = (nearest - load(distances, i, start)) * (1 / math.log(2))
        votes = where(exponent > _FAINTEST, two_to_the(greater(exponent, _FAINTEST)), 0.0)
        store(scratch, 0, start, votes)
        all_votes += votes
        weighted += votes * _outcomes(sample, anchor, start)
    return total_of(all_votes), total_of(weighted) / total_of(all_votes)


@step
def _draw_pairs(
    plan: Plan,
    sample: Sample,
    anchor: int,
    prediction: float,
    direction: float,
    slope_per_pull: float,
    luck: float,
    scratch: Floats,
    found: Slopes,
) -> None:
    """Let a few of the rows that pull a prediction in one direction stand for all, drawn evenly along their pull."""
    all_pulls = splat(0.0)
    for start in range(0, sample.rows, WIDTH):
        pulls = greater(load(scratch, 0, start) * (_outcomes(sample, anchor, start) - prediction) * direction, 0.0)
        store(scratch, 1, start, pulls)
        all_pulls += pulls
    stride = total_of(all_pulls) / _DRAWS
    if stride < 1e-12:
        return
    due = luck * stride
    for start in range(0, sample.rows, WIDTH):
        block = total_of(load(scratch, 1, start))
        if block <= due:
            due -= block
            continue
        for row in range(start, start + WIDTH):
            due -= scratch[1, row]
            if due < 0:
                drawn = math.ceil(-due / stride) * stride
                due = max(0.0, due + drawn)
                _add_pair(plan, sample.columns, anchor, row, drawn * slope_per_pull, found)


@step
def _add_pair(plan: Plan, columns: Floats, a: int, b: int, slope: float, found: Slopes) -> None:
    """Pass the loss's `slope` by the distance of one pair on to its cells."""
    for cell in range(len(columns)):
        term, difference = plan.terms[cell], columns[cell, a] - columns[cell, b]
        found.scales[cell] += slope * min(abs(difference) * term.scale, term.cap)
        if cell < len(found.cells):
            push = slope * term.scale * ((difference > 0) - (difference < 0))
            found.cells[cell, a] += push
            found.cells[cell, b] -= push
