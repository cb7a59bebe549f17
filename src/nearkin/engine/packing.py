"""Pack the labels of several features into the bytes of one, so that a matrix compares them all at once."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.engine.plan import Plan

_IN_A_FEATURE = 7  # the eighth byte keeps the feature an ordinary number
_FEWEST_LABELS, _FEWEST_ROWS = 4, 512


def packed(plan: Plan, a: Floats, b: Floats) -> tuple[Plan, Floats, Floats]:
    """Return a plan and rows that give the same distances, with fewer features where labels can be packed."""
    plan, labels = plan.for_rows(a, b), plan.mismatches
    suits = (
        plan.unweighted and not plan.has_missing and labels >= _FEWEST_LABELS and min(len(a), len(b)) >= _FEWEST_ROWS
    )
    if not suits or not all(0 <= rows[:, :labels].min() <= rows[:, :labels].max() <= 255 for rows in (a, b)):
        return plan, a, b
    features = -(-labels // _IN_A_FEATURE)

    def pack(rows: Floats) -> Floats:
        result = np.column_stack([np.full((len(rows), features), 2.0), rows[:, labels:]])
        positions = np.arange(labels)
        result.view(np.uint8)[:, positions + positions // _IN_A_FEATURE] = rows[:, :labels]
        return result

    left = pack(a)
    terms = plan.terms[labels - features :]
    plan = plan._replace(terms=terms, mismatches=features, singles=left.shape[1], packed=True)
    return plan, left, left if b is a else pack(b)
