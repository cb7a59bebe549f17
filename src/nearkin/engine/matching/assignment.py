"""The state of an assignment problem whose cost matrix is never built.

A pool row *costs* its distance plus its dual, which is 0 while it is free. Each group of equal cases has a dual too:
all its own rows cost it that much, and no other costs less, which makes the assignment optimal. The pool's duals
never fall, so a group can keep a list of its cheapest rows and a *floor* under the cost of all others, and needs to
scan again only when a path gets as long as that floor.
"""

from typing import Annotated, NamedTuple, Self, TypeAlias

import numpy as np

from nearkin.arrays import Floats1D, Floats2D, Ints1D, Layout, Records
from nearkin.engine.matching.scan import Cases, PoolTiles, ScanScratch
from nearkin.engine.plan import Plan


class Heap(NamedTuple):
    """The items from place 1 on, with the least key first."""

    items: Ints1D  # place 0 holds their number
    keys: Floats1D
    places: Ints1D  # by item; 0 for those that are not in the heap

    @classmethod
    def empty(cls, items: int) -> Self:
        """Allocate the memory."""
        return cls(np.zeros(items + 1, np.int64), np.empty(items + 1), np.zeros(items, np.int64))


# What a slot holds instead of a row: nothing yet, the dummy for the rows outside the working set, or none ever.
EMPTY, DUMMY, DROPPED = -1, -2, -3
TIE = 1e-13  # of the greatest distance: makes a dummy lose against a row of the same cost

GROUP = np.dtype(
    [
        ("size", np.int64),  # its number of cases
        ("first_slot", np.int64),
        ("slots", np.int64),
        ("dropped", np.int64),
        ("first_offer", np.int64),
        ("room", np.int64),  # for offers
        ("offers", np.int64),
        ("case_dual", np.float64),
        ("floor", np.float64),
        ("dummy", np.float64),  # the distance to the nearest row outside the working set
        ("patience", np.int64),  # how many times to skip relisting, as the last list was all ties
        ("stage", np.int64),
        ("path_length", np.float64),  # the length of the shortest path to it so far,
        ("predecessor", np.int64),  # on which this group takes
        ("row", np.int64),  # this row,
        ("slot", np.int64),  # whose person is in this slot
    ]
)
OFFER = np.dtype([("row", np.int64), ("distance", np.float64)])
_END = np.dtype(
    [("length", np.float64), ("group", np.int64), ("row", np.int64), ("seen", np.int64), ("tried", np.bool_)]
)

CaseGroups: TypeAlias = Annotated[Records, Layout(GROUP, 1)]


class PathSearch(NamedTuple):
    """The working memory of a search for a path."""

    heap: Heap
    seen: Ints1D  # groups
    # The end of the best path so far: its last group takes a free row, its dummy, or nothing.
    end: Annotated[Records, Layout(_END, 1)]
    scratch: ScanScratch

    @classmethod
    def empty(cls, groups: CaseGroups) -> Self:
        """Allocate the memory."""
        scratch = ScanScratch.empty(int(groups["room"].max()))
        return cls(Heap.empty(len(groups)), np.empty(len(groups), np.int64), np.zeros(1, _END), scratch)


class AssignmentState(NamedTuple):
    """A partial assignment of the working set's rows, with its duals. Rows are numbered by their place in that set."""

    plan: Plan
    pool_tiles: PoolTiles
    queries: Cases  # one for each group
    groups: CaseGroups
    offers: Annotated[Records, Layout(OFFER, 1)]
    owners: Ints1D  # the group of each slot
    held: Ints1D  # the row of each slot
    holders: Ints1D  # the slot of each row, or -1
    siblings: Ints1D  # the next row of the same person, in a ring. A person's rows have one holder and one dual
    tried: Floats2D  # one line: by row, the length that a path must beat in this search
    penalty: float  # for dropping a slot of the last turn, which is more than any path of real rows is long
    tie: float  # what a dummy costs extra
    search: PathSearch
