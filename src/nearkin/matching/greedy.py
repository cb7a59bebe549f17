"""Greedy matching without replacement."""

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.plan import Ints
from nearkin.matching.candidates import Candidates

_FIRST = 4  # candidates for each case
_AT_ONCE = 128  # cases are searched again together, each for as many rows, so that none of them can run out


def match_greedily(candidates: Candidates, k: int) -> Ints:
    """Let the cases take turns, from first to last and k times over, at taking their nearest free row.

    Returns k pool positions for each case, with -1 for none.
    """
    chosen, taken = np.full((len(candidates.cases), k), -1), np.zeros(len(candidates.pool), np.bool_)
    cases = np.arange(len(chosen))
    for turn in range(k):
        chosen[cases, turn] = rows = take_nearest(candidates, cases, taken)
        cases = cases[rows >= 0]
    return chosen


def take_nearest(candidates: Candidates, cases: Ints, taken: NDArray[np.bool_]) -> Ints:
    """Give each case in turn its nearest row that is not taken, or -1, and mark that row as taken."""
    lists: list[list[int]] = candidates.nearest(cases, _FIRST, taken)[1].tolist()
    chosen = np.full(len(cases), -1)

    def free_row(at: int) -> int | None:
        """Return the first free row of a list: -1 if the pool has none, and None if the list is too short."""
        return next((row for row in lists[at] if row < 0 or not taken[row]), None)

    for at in range(len(cases)):
        while (row := free_row(at)) is None:
            short = [later for later in range(at, min(at + _AT_ONCE, len(cases))) if free_row(later) is None]
            for later, rows in zip(short, candidates.nearest(cases[short], len(short), taken)[1], strict=True):
                lists[later] = rows.tolist()
        if row >= 0:
            chosen[at], taken[row] = row, True
    return chosen
