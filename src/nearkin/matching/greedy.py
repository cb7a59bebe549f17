"""Greedy matching without replacement."""

import numpy as np

from nearkin.engine.plan import Ints
from nearkin.matching.candidates import Candidates

_FIRST = 4  # candidates for each case
_AT_ONCE = 128  # cases are searched again together, each for as many rows, so that none of them can run out


def match_greedily(candidates: Candidates, k: int) -> Ints:
    """Let the cases take turns, from first to last and k times over, at taking their nearest free row.

    Returns k pool positions for each case, with -1 for none.
    """
    size = len(candidates.cases)
    chosen, taken = np.full((size, k), -1), np.zeros(len(candidates.pool), np.bool_)
    waiting = np.arange(size)
    for turn in range(k):
        lists: list[list[int]] = candidates.nearest(waiting, _FIRST, taken)[1].tolist()

        def free_row(at: int, lists: list[list[int]] = lists) -> int | None:
            """Return the first free row of a list: -1 if the pool has none, and None if the list is too short."""
            return next((row for row in lists[at] if row < 0 or not taken[row]), None)

        for at, case in enumerate(waiting.tolist()):
            if free_row(at) is None:
                short = [later for later in range(at, min(at + _AT_ONCE, len(lists))) if free_row(later) is None]
                for later, rows in zip(short, candidates.nearest(waiting[short], len(short), taken)[1], strict=True):
                    lists[later] = rows.tolist()
            row = free_row(at)
            if row is not None and row >= 0:
                chosen[case, turn], taken[row] = row, True
        waiting = waiting[chosen[waiting, turn] >= 0]
    return chosen
