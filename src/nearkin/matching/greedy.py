"""Greedy matching without replacement."""

import numpy as np

from nearkin.arrays import Flags, Ints
from nearkin.matching.candidates import Candidates

_FIRST = 4  # candidates for each case, at the least
_AT_ONCE = 128  # cases are searched again together, each for as many rows, so that none of them can run out


def match_greedily(candidates: Candidates, k: int) -> Ints:
    """Let the cases take turns, from first to last and k times over, at taking their nearest free row.

    Returns k pool positions for each case, with -1 for none.
    """
    chosen, taken = np.full((len(candidates.cases), k), -1), candidates.none_taken()
    cases = np.arange(len(chosen))
    for turn in range(k):
        chosen[cases, turn] = rows = take_nearest(candidates, cases, taken)
        cases = cases[rows >= 0]
    return chosen


def take_nearest(candidates: Candidates, cases: Ints, taken: Flags) -> Ints:
    """Give each case in turn its nearest row that is not taken, or -1, and mark that row's person as taken."""
    _, firsts, twins, sizes = np.unique(
        candidates.twins[cases], return_index=True, return_inverse=True, return_counts=True
    )
    lists = _Lists(candidates, cases[firsts], taken)
    lists.search(np.arange(len(sizes)), least=_FIRST, wanted=2 * sizes)
    turns, chosen, contested = twins.tolist(), [], set[int]()
    for at, group in enumerate(turns):
        if lists.has_run_out(group):
            # A group that has run out before competes with others, and would soon do so again.
            short = [later for later in turns[at : at + _AT_ONCE] if later in contested or lists.has_run_out(later)]
            contested.update(short)
            groups = np.unique(short)
            lists.search(groups, least=len(short), wanted=4 * lists.served[groups])
        chosen.append(lists.take(group))
    return np.array(chosen, np.int64)


class _Lists:
    """The nearest free rows of each group of twins. A list has the nearest last, and -1 once the pool has no more."""

    def __init__(self, candidates: Candidates, examples: Ints, taken: Flags) -> None:
        self._candidates, self._examples, self._taken = candidates, examples, taken
        self._rows: dict[int, list[int]] = {}
        self.served = np.zeros(len(examples), np.int64)  # how many rows each group has taken from its present list

    def search(self, groups: Ints, least: int, wanted: Ints) -> None:
        """Give some groups new lists. Their lengths are rounded up, so that a few searches serve them all."""
        lengths = least << np.ceil(np.log2(np.maximum(wanted / least, 1))).astype(np.int64)
        for length in np.unique(lengths).tolist():
            alike = groups[lengths == length]
            rows = self._candidates.nearest(self._examples[alike], length, self._taken)[1]
            self._rows.update(zip(alike.tolist(), rows[:, ::-1].tolist(), strict=True))
        self.served[groups] = 0

    def has_run_out(self, group: int) -> bool:
        """Drop the rows that were taken meanwhile from a list's end, and tell whether that has emptied it."""
        rows = self._rows[group]
        while rows and rows[-1] >= 0 and self._taken[self._candidates.persons[rows[-1]]]:
            rows.pop()
        return not rows

    def take(self, group: int) -> int:
        """Take the row at the end of a list."""
        if (row := self._rows[group][-1]) >= 0:
            self._taken[self._candidates.persons[row]] = True
            self.served[group] += 1
        return row
