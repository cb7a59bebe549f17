"""The gradient of neighbourhood components analysis (Goldberger et al., 2004), with sampled pairs.

Rows are predicted from all others, weighted by exp(-distance). The plan must have scaled terms of weight 1 with p = 1,
and no feature may be missing.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints
from nearkin.engine import pairwise
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices, watching

_TERMS_PER_BLOCK = 1 << 20


class Sample(NamedTuple):
    """The rows to learn from. Arrays are by column, and padded to whole vectors."""

    columns: Floats2D
    targets: Floats2D  # one line
    groups: Floats2D  # one line
    rows: int  # only this many are neighbours for now
    classes: bool


class Gradient(NamedTuple):
    """The loss of some predictions, and its derivatives."""

    loss: Floats1D  # one number: the sum of minus the log probability, or of half the squared error
    scales: Floats1D  # by the logarithm of each term's scale
    features: Floats2D  # by each value of the first few features


def loss_gradient(plan: Plan, sample: Sample, anchors: Ints, moving: int, draws: Floats) -> Gradient:
    """Predict the anchor rows. `draws` has a uniform random number for each, which starts its sample of pairs."""

    def work(block: slice) -> Gradient:
        rows = np.ascontiguousarray(sample.columns[:, anchors[block]].T)
        distances = pairwise.against(plan, rows, sample.columns, sample.rows)
        found = Gradient(np.zeros(1), np.zeros(len(plan.terms)), np.zeros((moving, sample.columns.shape[1])))
        kernels.add_gradient(plan, sample, anchors[block], distances, draws[block], np.empty((2, sample.rows)), found)
        return found

    # The blocks depend on the work alone, so the sums are the same on any number of threads.
    blocks = min(4, max(1, len(anchors) * sample.rows * len(plan.terms) // _TERMS_PER_BLOCK // 2 * 2))
    with watching(None):
        parts = run_blocks(work, slices(len(anchors), -(-len(anchors) // blocks)))
    return Gradient(*(sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True)))


def decayed_sums(plan: Plan, rows: Floats, landmarks: Floats, length: float, coefficients: Floats) -> Floats:
    """Return by (row, outcome) the sum over the landmarks of `coefficient * exp(-distance / length)`."""
    if coefficients.shape[1] != len(landmarks):
        raise ValueError("Each landmark needs a coefficient for each outcome.")
    spare, scores = -len(landmarks) % WIDTH, np.zeros((len(rows), len(coefficients)))
    distances = pairwise.matrix(plan, rows, np.pad(landmarks, [(0, spare), (0, 0)]))
    kernels.add_decayed(distances, -math.log2(math.e) / length, np.pad(coefficients, [(0, 0), (0, spare)]), scores)
    return scores
