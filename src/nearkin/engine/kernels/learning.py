"""Softmax votes, and a systematic sample of the pairs that carry their gradient."""

import math

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.power import exp2
from nearkin.engine.kernels.simd.f64 import Lanes, load, reduce_add, reduce_min, splat, store, vmax, vmin, where
from nearkin.engine.learning import Gradient, Sample
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH

_PAIRS = 24  # of the rows that pull a prediction up, and as many of those that pull it down
_LEAST_EXPONENT = -100.0  # votes below 2 to this power are dropped, before they become slow subnormal floats
_FLOOR = 0.002  # added to the probability of a row's class, so that one wrong label has a bounded influence


@inlined
def _outcomes(sample: Sample, anchor: int, start: int) -> Lanes:
    targets = load(sample.targets, 0, start)
    return where(targets == sample.targets[0, anchor], 1.0, 0.0) if sample.classes else targets


@kernel
def add_gradient(
    plan: Plan,
    sample: Sample,
    anchors: Ints1D,
    distances: Floats2D,
    draws: Floats1D,
    scratch: Floats2D,
    found: Gradient,
) -> None:
    """Predict each anchor row from its distances, and add the loss and its derivatives to `found`."""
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
                plan, sample, anchor, prediction, direction, -slope * direction / votes, draws[i], scratch, found
            )


@step
def _vote(sample: Sample, anchor: int, distances: Floats, i: int, scratch: Floats) -> tuple[float, float]:
    """Leave the votes of the other groups' rows in `scratch[0]`, and return their sum and their prediction."""
    lowest, own = splat(math.inf), sample.groups[0, anchor]
    for start in range(0, sample.rows, WIDTH):
        groups = load(sample.groups, 0, start)  # NaN in the padding
        store(distances, i, start, where((groups < own) | (groups > own), load(distances, i, start), math.inf))
        lowest = vmin(lowest, load(distances, i, start))
    nearest = reduce_min(lowest)

    all_votes, weighted = splat(0.0), splat(0.0)
    for start in range(0, sample.rows, WIDTH):
        exponent = (nearest - load(distances, i, start)) * (1 / math.log(2))
        votes = where(exponent > _LEAST_EXPONENT, exp2(vmax(exponent, _LEAST_EXPONENT)), 0.0)
        store(scratch, 0, start, votes)
        all_votes += votes
        weighted += votes * _outcomes(sample, anchor, start)
    return reduce_add(all_votes), reduce_add(weighted) / reduce_add(all_votes)


@step
def _draw_pairs(
    plan: Plan,
    sample: Sample,
    anchor: int,
    prediction: float,
    direction: float,
    slope_per_pull: float,
    draws: float,
    scratch: Floats,
    found: Gradient,
) -> None:
    """Take a systematic sample of the rows that pull a prediction in one direction, in proportion to their pull."""
    all_pulls = splat(0.0)
    for start in range(0, sample.rows, WIDTH):
        pulls = vmax(load(scratch, 0, start) * (_outcomes(sample, anchor, start) - prediction) * direction, 0.0)
        store(scratch, 1, start, pulls)
        all_pulls += pulls
    stride = reduce_add(all_pulls) / _PAIRS
    if stride < 1e-12:
        return
    due = draws * stride
    for start in range(0, sample.rows, WIDTH):
        block = reduce_add(load(scratch, 1, start))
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
def _add_pair(plan: Plan, columns: Floats, a: int, b: int, slope: float, found: Gradient) -> None:
    """Backpropagate `slope`, the loss's derivative by one pair's distance, to the scales and features."""
    for feature in range(len(columns)):
        term, difference = plan.terms[feature], columns[feature, a] - columns[feature, b]
        found.scales[feature] += slope * min(abs(difference) * term.scale, term.cap)
        if feature < len(found.features):
            push = slope * term.scale * ((difference > 0) - (difference < 0))
            found.features[feature, a] += push
            found.features[feature, b] -= push


@kernel
def add_decayed(distances: Floats2D, rate: float, coefficients: Floats2D, scores: Floats2D) -> None:
    """Add to each row's scores its sums of `2 ** (rate * distance)` times the coefficients. Overwrite the distances."""
    for row in range(len(distances)):
        for start in range(0, distances.shape[1], WIDTH):
            store(distances, row, start, exp2(load(distances, row, start) * rate))
        for outcome in range(len(coefficients)):
            total = splat(0.0)
            for start in range(0, distances.shape[1], WIDTH):
                total += load(distances, row, start) * load(coefficients, outcome, start)
            scores[row, outcome] += reduce_add(total)
