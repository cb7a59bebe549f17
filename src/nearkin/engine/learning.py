"""The gradient of neighbourhood components analysis (Goldberger et al., 2004), with sampled pairs.

Rows are predicted from all others, weighted by exp(-distance). The plan must have scaled terms of weight 1 with p = 1,
and no feature may be missing.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints
from nearkin.engine.pairwise import against
from nearkin.engine.plan import Plan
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


class Slopes(NamedTuple):
    """The loss of some predictions, and its derivatives."""

    loss: Floats1D  # one number: the sum of minus the log probability, or of half the squared error
    scales: Floats1D  # by the logarithm of each term's scale
    features: Floats2D  # by each value of the first few features


def slopes(plan: Plan, sample: Sample, anchors: Ints, moving: int, luck: Floats) -> Slopes:
    """Predict the anchor rows. `luck` is a number from 0 to 1 for each, which picks the pairs that count."""

    def work(block: slice) -> Slopes:
        rows = np.ascontiguousarray(sample.columns[:, anchors[block]].T)
        distances = against(plan, rows, sample.columns, sample.rows)
        found = Slopes(np.zeros(1), np.zeros(len(plan.terms)), np.zeros((moving, sample.columns.shape[1])))
        kernels.add_slopes(plan, sample, anchors[block], distances, luck[block], np.empty((2, sample.rows)), found)
        return found

    # The blocks depend on the work alone, so the sums are the same on any number of threads.
    blocks = min(4, max(1, len(anchors) * sample.rows * len(plan.terms) // _TERMS_PER_BLOCK // 2 * 2))
    with watching(None):
        parts = run_blocks(work, slices(len(anchors), -(-len(anchors) // blocks)))
    return Slopes(*(sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True)))
