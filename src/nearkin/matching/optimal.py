"""Optimal matching without replacement, by sparse assignment on each case's nearest candidates.

A case has k *slots*, one for each turn. A slot is offered some candidates and a dummy, which stands for all farther
rows and costs as much as the last candidate. No row is cheaper than its dummy, so an assignment that uses no dummy is
the optimum over the whole pool. Cases that share no candidate are solved apart, and a *part* that uses a dummy is
offered more. Where that is still not enough, many cases want the same rows, and `LazyAssignment` takes them over.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.matching.assignment import TIE
from nearkin.matching.candidates import Candidates
from nearkin.matching.lazy_assignment import LazyAssignment
from nearkin.matching.line import is_on_a_line, match_on_line

_WIDTHS = 4, 16  # candidates for each slot
_SLOTS_AT_ONCE = 256  # the solver's time grows with slots times rows
_FARTHER = -2  # what a slot gets if it needs more candidates


def match_optimally(candidates: Candidates, k: int) -> Ints:
    """Give as many cases as possible a first row, then a second, and so on, at the least total distance.

    Returns k pool positions for each case, with -1 for none.
    """
    if is_on_a_line(candidates):
        return match_on_line(candidates, k)
    size, persons = len(candidates.cases), candidates.persons
    chosen, parts, settled = np.full((size, k), -1), np.zeros(size, np.int64), np.zeros(size, np.bool_)

    def unsettle(claimed: Ints) -> Ints:
        """Take back the settled parts that hold the person of any of these rows, and return their cases."""
        clashing = settled & np.isin(persons[chosen], persons[claimed[claimed >= 0]]).any(axis=1)
        cases = np.flatnonzero(np.isin(parts, parts[clashing]))
        settled[cases] = False
        return cases

    for width in _WIDTHS:
        if settled.all():
            break
        cases = np.flatnonzero(~settled)
        labels, chosen[cases] = _assign_parts(*candidates.nearest(cases, k - 1 + width), persons, k)
        parts[cases] = parts.max() + 1 + labels
        solved = cases[~np.isin(labels, labels[(chosen[cases] == _FARTHER).any(axis=1)])]
        unsettle(chosen[solved])
        settled[solved] = True

    if len(cases := np.flatnonzero(~settled)):
        assignment = LazyAssignment(candidates, k)
        while len(cases):
            chosen[~settled] = assignment.admit(cases)[~settled]
            cases = unsettle(chosen[~settled])
    return chosen


def _assign_parts(distances: Floats, rows: Ints, persons: Ints, k: int) -> tuple[Ints, Ints]:
    """Return the part of each case, and what its slots get: a row, -1, or `_FARTHER` if the part isn't solved."""
    listed = rows >= 0
    one_case_of, wanted = np.empty(len(persons), np.int64), persons[rows[listed]]
    one_case_of[wanted] = np.nonzero(listed)[0]
    links = _graph(listed, one_case_of[wanted], np.ones(rows.shape), len(rows))
    labels = connected_components(links, directed=False)[1]

    sizes = k * np.bincount(labels)
    small = (sizes > k) & (sizes <= _SLOTS_AT_ONCE)
    batches = np.cumsum(sizes * small)[labels] // _SLOTS_AT_ONCE
    members = np.flatnonzero(small[labels])
    members = members[np.argsort(batches[members], kind="stable")]
    chosen = np.where(sizes[labels, None] == k, rows[:, :k], _FARTHER)  # a case without rivals gets its nearest
    for batch in np.split(members, np.flatnonzero(np.diff(batches[members])) + 1) if len(members) else []:
        chosen[batch] = _assign(distances[batch], rows[batch], persons, k).reshape(-1, k)
    return labels, chosen


def _assign(distances: Floats, rows: Ints, persons: Ints, k: int) -> Ints:
    """Solve for the slots of some cases. These can take their rows in order, so the n-th skips n - 1 candidates."""
    costs = 1 + distances / (np.fmax.reduce(distances, axis=None, initial=0) or 1)  # the solver drops costs of 0
    costs, offered = _by_slot(costs, k), _by_slot(rows, k)
    slots, has_more = len(costs), offered[:, -1] >= 0
    # With no farther row, the dummy means going without: costlier than any distances, and more so in earlier turns.
    dummies = np.where(has_more, costs[:, -1] + TIE, 2.0 + (slots + 1) * (k - np.arange(slots) % k))
    options = np.column_stack([persons[offered], -2 - np.arange(slots)])  # each dummy is a column of its own
    present = options != -1
    distinct, columns = np.unique(options[present], return_inverse=True)
    graph = _graph(present, columns, np.column_stack([costs, dummies]), len(distinct))
    picked = distinct[min_weight_full_bipartite_matching(graph)[1]]
    picked_rows = offered[np.arange(slots), (options[:, :-1] == picked[:, None]).argmax(axis=1)]
    return np.where(picked >= 0, picked_rows, np.where(has_more, _FARTHER, -1))


def _graph(present: Flags, columns: Ints, costs: Floats, width: int) -> csr_array:
    """Return a sparse matrix of the costs that are present, each in its own row and the next of the columns."""
    offsets = np.append(0, np.cumsum(present.sum(axis=1)))
    return csr_array((costs[present], columns.astype(np.int32), offsets.astype(np.int32)), (len(present), width))


def _by_slot(lists: NDArray[Any], k: int) -> NDArray[Any]:
    """Turn each case's list into k overlapping ones, each starting a place later."""
    return sliding_window_view(lists, k, axis=1).transpose(0, 2, 1).reshape(k * len(lists), -1)
