"""Pack the labels of several cells into the bytes of one, so that a matrix compares them all at once."""

import numpy as np

from nearkin.engine.plan import Floats, Plan

_IN_A_CELL = 7  # the eighth byte keeps the cell an ordinary number
_FEWEST = 3  # labels
_WORTH_PACKING = 512  # rows on either side


def packed(plan: Plan, a: Floats, b: Floats) -> tuple[Plan, Floats, Floats]:
    """Return a plan and rows that give the same distances, with fewer cells where labels can be packed."""
    labels = plan.mismatches
    suits = plan.bare and not plan.gappy and labels >= _FEWEST and min(len(a), len(b)) >= _WORTH_PACKING
    if not suits or not all(0 <= rows[:, :labels].min() <= rows[:, :labels].max() <= 255 for rows in (a, b)):
        return plan, a, b
    cells = -(-labels // _IN_A_CELL)

    def pack(rows: Floats) -> Floats:
        result = np.column_stack([np.full((len(rows), cells), 2.0), rows[:, labels:]])
        positions = np.arange(labels)
        result.view(np.uint8)[:, positions + positions // _IN_A_CELL] = rows[:, :labels]
        return result

    left = pack(a)
    plan = plan._replace(terms=plan.terms[labels - cells :], mismatches=cells, packed=True)
    return plan, left, left if b is a else pack(b)
