"""What a search is asked, and the working memory of each of its threads."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Bytes2D, Flags1D, Floats1D, Floats2D, Int16s2D, Ints1D, Ints2D
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.search.candidates import Candidates
from nearkin.engine.search.codes import BLOCK, Bins
from nearkin.engine.search.filters import Filter
from nearkin.engine.search.int16 import Int16Rows
from nearkin.engine.search.tree import LEAF_SIZE, Tree
from nearkin.engine.search.tree32 import Tree32
from nearkin.engine.topk import Sorter, capacity

SCAN_BLOCKS = 64  # at most


class Request(NamedTuple):
    """Queries, and what counts as their neighbour."""

    queries: Floats2D
    k: int  # the length of the top-k lists, which have one to spare if a query may find itself
    radius: float
    min_overlap: float
    own: Ints1D  # the row that each query leaves out of its list; may be empty
    has_missing: bool  # among the rows or the queries
    exact_bounds: bool  # the plan's `has_exact_bounds`
    prefiltered: bool
    abandoned: Flags1D  # set by another thread to stop the search, or by the search when its budget is spent
    budget: int = 2**62  # the rows that a packet may visit, over all its queries
    root: int = 0  # the node to search


class QueryPacket(NamedTuple):
    """The working memory of one thread, by lane."""

    members: Ints1D  # which queries these are
    features: Floats2D  # their features, by column
    groups: Floats1D
    keys: Floats2D
    kth_distance: Floats1D  # of the neighbour to beat
    kth_position: Floats1D
    sum_bound: Floats1D  # no row as near as that has a larger sum (for each unit of weight, if terms are averaged)
    table_bound: Floats1D  # the `sum_bound` for which the fast scan's table was made
    min_shared_weight: Floats1D  # what a row must have in common with the query
    home: Floats1D  # the first row of the query's own leaf
    squared_norm: Floats1D  # of its int16 point, or -1 until that is made
    found: Floats2D  # the distances to the rows of a leaf
    hits: Ints1D  # a bit for each of those rows that belongs in the top-k list
    best: Floats2D  # the top-k lists
    best_positions: Ints2D
    best_count: Ints1D
    sorter: Sorter
    tables: Bytes2D  # the fast scan's look-up tables, and then what each row of a scan starts from
    bits: Ints1D  # the members of one query's set
    points: Int16s2D  # the queries, quantised
    coordinates: Floats1D  # one of them, before it is rounded
    passed_blocks: Ints1D  # a bit for each block of a scan in which some rows passed
    passed: Ints2D  # for each block of a scan, a bit for each row that passed
    waiting: Ints2D  # rows that passed, until they fill a vector
    waiting_count: Ints1D
    picked: Floats2D  # those rows' features, by column
    stack: Ints2D  # (node, lanes that still need it)
    paths: Ints2D  # a ring of (node, lanes whose home is below it)
    homes: Ints2D  # the same for leaves

    @classmethod
    def empty(cls, tree: Tree, bins: Bins, int16: Int16Rows, k: int, keys: int) -> Self:
        """Allocate the memory."""
        width, slots, has_sets = len(tree.columns), capacity(k), len(bins.slices) > 0
        lines, numbers = aligned((2 * width + keys + 8, WIDTH)), np.zeros((WIDTH + 5, WIDTH), np.int64)
        lists = aligned((2, WIDTH, slots))
        return cls(
            members=numbers[0],
            features=lines[8 : 8 + width],
            groups=lines[7],
            keys=lines[8 + 2 * width :],
            kth_distance=lines[0],
            kth_position=lines[1],
            sum_bound=lines[2],
            table_bound=lines[3],
            min_shared_weight=lines[4],
            home=lines[5],
            squared_norm=lines[6],
            found=aligned((WIDTH, LEAF_SIZE)),
            hits=numbers[1],
            best=lists[0],
            best_positions=lists[1].view(np.int64),
            best_count=numbers[2],
            sorter=Sorter.empty(k),
            tables=aligned((WIDTH, bins.stops[-1] * WIDTH + BLOCK * (1 + SCAN_BLOCKS * has_sets)), np.uint8),
            bits=np.empty(len(bins.slices), np.int64),
            points=np.zeros((WIDTH, int16.width), np.int16),
            coordinates=np.zeros(int16.width),
            passed_blocks=numbers[3],
            passed=np.empty((WIDTH, SCAN_BLOCKS), np.int64),
            waiting=numbers[5:],
            waiting_count=numbers[4],
            picked=lines[8 + width : 8 + 2 * width],
            stack=np.empty((most_stacked(tree), 2), np.int64),
            paths=np.empty((2 * WIDTH, 2), np.int64),
            homes=np.empty((WIDTH, 2), np.int64),
        )


def most_stacked(tree: Tree) -> int:
    """Return the most nodes that can wait: the siblings on each path home, the homes, and one descent."""
    return (WIDTH + 1) * (tree.depth + 2)


class SearchState(NamedTuple):
    """All that the steps of a search share."""

    plan: Plan
    tree: Tree
    bins: Bins  # of no rows if the table is small, or is quantised to int16
    int16: Int16Rows
    tree32: Tree32
    request: Request
    filter: Filter
    packet: QueryPacket
    candidates: Candidates
