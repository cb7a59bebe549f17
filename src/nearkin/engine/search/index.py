"""Exact nearest rows: what a stable sort of each row of the distance matrix would give, without the matrix."""

import math
from threading import get_ident
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan, any_missing
from nearkin.engine.runtime.layout import WIDTH, as_rows
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import prefault, require_memory
from nearkin.engine.runtime.threads import run_blocks, shrinking_slices, slices
from nearkin.engine.search.candidates import MOST_PREFILTERED, NO_CANDIDATES, Candidates
from nearkin.engine.search.codes import bin_rows
from nearkin.engine.search.int16 import quantize_rows
from nearkin.engine.search.radius import gather_within
from nearkin.engine.search.state import QueryPacket, Request, SearchState, most_stacked
from nearkin.engine.search.tree import build_tree, home_leaves, node_groups, own_leaves
from nearkin.engine.search.tree32 import build_tree32

_SCANNED_FROM = 512  # rows
_PREFILTERED_FROM = 2 * WIDTH  # queries
_SINGLE_THREADED_UP_TO = 1 << 23  # terms: so few that a thread isn't worth starting
_LONG, _MOST_BLOCKS = 1 << 32, 100  # a block costs some time, but evens out the threads and shows progress
_SHORTEST_BLOCK = 512  # queries
_NO_GROUPS = np.empty(0, np.int64)


class Groups(NamedTuple):
    """A number for each query and each row. A query is no neighbour of the rows that have its number."""

    queries: Ints
    rows: Ints
    in_regions: bool = False  # rows of a group lie together, so it pays to skip whole nodes; no number is negative


class Index:
    """Rows of features, ready to be searched under a plan."""

    def __init__(self, plan: Plan, rows: Floats) -> None:
        self.plan = plan.for_rows(rows := as_rows(rows))
        if not len(rows):
            raise ValueError("An index needs at least one row.")
        self.tree = build_tree(self.plan, rows)
        self.tree32 = build_tree32(self.plan, self.tree)
        scanned = len(rows) if len(rows) >= _SCANNED_FROM else 0
        self.int16 = quantize_rows(self.plan, self.tree.columns, scanned)
        binned = 0 if len(self.int16.points) else scanned
        self.bins = bin_rows(self.plan, self.tree.columns, self.tree.has_missing[0], binned)

    @property
    def rows(self) -> Floats:
        """The rows, in their original order."""
        return self.tree.rows

    @property
    def nbytes(self) -> int:
        """The memory that the index takes, with its rows."""
        return sum(getattr(array, "nbytes", 0) for part in vars(self).values() for array in part)

    def nearest(
        self,
        queries: Floats,
        k: int,
        *,
        radius: float = math.inf,
        min_overlap: float = 0.0,
        groups: Groups | None = None,
    ) -> tuple[Floats, Ints]:
        """Return the distances and positions of each query's k nearest rows, ordered by both.

        Where fewer than k rows are comparable and within the radius, the rest are NaN and -1.
        """
        queries, shape = as_rows(queries), (len(queries), k)
        self._check(queries, k, groups)
        require_memory(16 * math.prod(shape), f"{k:,} neighbours of {len(queries):,} rows", "Ask for fewer at a time.")
        distances, positions = np.empty(shape), np.empty(shape, np.int64)
        plan = self.plan.with_missing(self.plan.has_missing or (queries is not self.rows and any_missing(queries)))
        query_groups, row_groups, in_regions = groups or Groups(_NO_GROUPS, _NO_GROUPS)
        # A query that only skips one row can have it dropped afterwards, so that equal queries are searched once.
        spare = groups is not None and np.array_equal(row_groups, np.arange(len(self.rows)))
        k, row_groups = int(k) + spare, _NO_GROUPS if spare else row_groups
        prefiltered = len(self.tree32.axes) > 0 and k <= MOST_PREFILTERED and len(queries) >= _PREFILTERED_FROM
        abandoned = np.zeros(1, np.bool_)
        request = Request(
            queries,
            k,
            abs(float(radius)),
            float(min_overlap),
            query_groups,
            row_groups,
            node_groups(self.tree, row_groups) if in_regions and not spare else _NO_GROUPS,
            plan.has_exact_bounds,
            prefiltered,
            abandoned,
        )
        members, homes = self._in_tree_order(queries)

        states = dict[int, SearchState]()  # by thread

        def work(block: slice) -> None:
            if get_ident() not in states:
                states[get_ident()] = self._new_state(plan, request)
            kernels.search_block(states[get_ident()], members[block], homes[block], distances, positions)

        prefault((distances, positions))
        blocks = self._blocks(len(queries))
        long = len(queries) * self.rows.size > _LONG * len(blocks)
        run_blocks(work, blocks, abandon=(lambda: abandoned.fill(True)) if long else None)
        return distances, positions

    def within(
        self,
        queries: Floats,
        radius: float,
        *,
        min_overlap: float = 0.0,
        groups: Groups | None = None,
    ) -> tuple[Floats, Ints, Ints]:
        """Return the rows within a radius as the parts of a CSR matrix: distances, positions and offsets."""
        self._check(queries := as_rows(queries), 1, groups)

        def nearest(ids: Ints, k: int) -> tuple[Floats, Ints]:
            own = groups and Groups(groups.queries[ids], groups.rows)
            return self.nearest(queries[ids], k, radius=radius, min_overlap=min_overlap, groups=own)

        return gather_within(nearest, self._in_tree_order(queries)[0], len(self.rows))

    def _check(self, queries: Floats, k: int, groups: Groups | None) -> None:
        """Refuse sizes that the kernels don't expect."""
        self.plan.check_rows(queries)
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        if groups and (len(groups.queries), len(groups.rows)) != (len(queries), len(self.rows)):
            raise ValueError("There must be a group for each query and for each row.")

    def _new_state(self, plan: Plan, request: Request) -> SearchState:
        """Return the state for one thread's share of a search."""
        packet = QueryPacket.empty(self.tree, self.bins, request.k)
        candidates = (
            Candidates.empty(len(plan.terms), most_stacked(self.tree), request.k)
            if request.prefiltered
            else NO_CANDIDATES
        )
        return SearchState(plan, self.tree, self.bins, self.int16, self.tree32, request, packet, candidates)

    def _in_tree_order(self, queries: Floats) -> tuple[Ints, Ints]:
        """Return the queries' positions, sorted so that neighbours share a packet, and their home leaves."""
        if queries is self.rows:
            return self.tree.order, own_leaves(self.tree)
        homes = home_leaves(self.tree, queries)
        if len(homes) == 1:
            return np.zeros(1, np.int64), homes
        # Sorting the positions along with the keys is several times as quick as argsort.
        members = np.sort(self.tree.nodes["start"][homes] * len(homes) + np.arange(len(homes))) % max(1, len(homes))
        return members, homes[members]

    def _blocks(self, count: int) -> list[slice]:
        if count <= WIDTH or count * self.rows.size <= _SINGLE_THREADED_UP_TO:
            return slices(count, count)
        longest = count // min(count * self.rows.size // _LONG + 1, _MOST_BLOCKS)
        return shrinking_slices(count, min(count // 32, _SHORTEST_BLOCK), longest, WIDTH)


def fill_positions(positions: Ints, start: int | None = None) -> Ints:
    """Replace each -1 as a stable sort would: by the first rows that are not listed yet.

    If the queries are the fitted rows from `start` on, none gets itself.
    """
    short = np.flatnonzero(positions[:, -1] < 0)
    if not len(short):
        return positions
    positions, found, k = positions.copy(), positions[short], positions.shape[1]
    listed = found if start is None else np.column_stack([found, start + short])
    taken = np.zeros((len(short), k + 2), np.bool_)  # the last slot takes the -1s and all later rows
    np.put_along_axis(taken, np.minimum(listed, k + 1), True, axis=1)
    unlisted = np.argsort(taken[:, :-1], axis=1, kind="stable")
    rank = np.maximum(np.cumsum(found < 0, axis=1) - 1, 0)
    positions[short] = np.where(found < 0, np.take_along_axis(unlisted, rank, axis=1), found)
    return positions
