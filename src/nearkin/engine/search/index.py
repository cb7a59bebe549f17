"""Exact nearest rows: what a stable sort of each row of the distance matrix would give, without the matrix."""

import math
from collections.abc import Callable
from threading import get_ident
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan, any_missing
from nearkin.engine.runtime.layout import WIDTH, as_rows
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import prefault, require_memory
from nearkin.engine.runtime.threads import run_blocks, shrinking_slices, slices, thread_count
from nearkin.engine.search.candidates import MOST_PREFILTERED, NO_CANDIDATES, Candidates
from nearkin.engine.search.codes import bin_rows
from nearkin.engine.search.filters import ANY_ROW, Allowed, Filter, Grid, Keys, key_boxes
from nearkin.engine.search.int16 import quantize_rows
from nearkin.engine.search.radius import NO_LISTS, FlatLists, in_query_order
from nearkin.engine.search.state import QueryPacket, Request, SearchState, most_stacked
from nearkin.engine.search.tree import NO_CELLS, build_tree, home_leaves, own_leaves
from nearkin.engine.search.tree32 import build_tree32
from nearkin.engine.topk import IN_REGISTERS

_SCANNED_FROM = 512  # rows
_PREFILTERED_FROM = 2 * WIDTH  # queries
_SINGLE_THREADED_UP_TO = 1 << 23  # terms: so few that a thread isn't worth starting
_LONG, _MOST_BLOCKS = 1 << 32, 100  # a block costs some time, but evens out the threads and shows progress
_SHORTEST_BLOCK = 512  # queries
_ROWS_PER_QUERY = 8  # indexing so many rows takes as long as one query
_BUFFER, _SAMPLE = 1 << 19, 128  # neighbours, and queries
_NO_ROWS = np.empty(0, np.int64)
_NO_RESULTS = np.empty((0, 0)), np.empty((0, 0), np.int64)


class Index:
    """Rows of features, ready to be searched under a plan. If they have keys, searches may filter by those."""

    def __init__(self, plan: Plan, rows: Floats, keys: Keys | None = None) -> None:
        self.plan = plan.for_rows(rows := as_rows(rows))
        if not len(rows):
            raise ValueError("An index needs at least one row.")
        self.keys = keys = keys and Keys(as_rows(keys.values), as_rows(keys.limits))
        if keys and (keys.values.shape, keys.limits.shape[1:]) != ((len(rows), len(keys.limits)), (2,)):
            raise ValueError("Each row needs a value of each key, and each key two limits.")
        self._grid = Grid.of(keys) if keys else None
        self.tree = build_tree(self.plan, rows, self._cells(keys.values if keys else None))
        self._key_boxes = key_boxes(self.tree, keys) if keys else NO_CELLS
        self.tree32 = build_tree32(self.plan, self.tree)
        scanned = len(rows) if len(rows) >= _SCANNED_FROM else 0
        self.int16 = quantize_rows(self.plan, self.tree.columns, scanned)
        binned = 0 if len(self.int16.points) else scanned
        self.bins = bin_rows(self.plan, self.tree.columns, self.tree.has_missing[0], binned)

    def __getstate__(self) -> dict[str, Any]:
        """Return the plan and the rows. The rest is several times their size, and is quickly built again."""
        return {"plan": self.plan, "rows": self.rows, "keys": self.keys}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)

    @property
    def rows(self) -> Floats:
        """The rows, in their original order."""
        return self.tree.rows

    @property
    def nbytes(self) -> int:
        """The memory that the index takes, with its rows."""
        parts = self.tree, self.tree32, self.int16, self.bins, self.keys or ()
        return sum(getattr(array, "nbytes", 0) for part in parts for array in part)

    def nearest(
        self, queries: Floats, k: int, *, radius: float = math.inf, min_overlap: float = 0.0, allowed: Allowed = ANY_ROW
    ) -> tuple[Floats, Ints]:
        """Return the distances and positions of each query's k nearest rows, ordered by both.

        Where fewer than k rows are allowed, comparable and within the radius, the rest are NaN and -1.
        """
        queries, shape = self._checked(queries, allowed), (len(queries), k)
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        require_memory(16 * math.prod(shape), f"{k:,} neighbours of {len(queries):,} rows", "Ask for fewer at a time.")
        if (rows := self._worth_indexing(allowed, len(queries))) is not None:
            options = {"radius": radius, "min_overlap": min_overlap}
            distances, positions = self._of(rows).nearest(queries, k, **options, allowed=allowed.among(rows))
            return distances, np.where(positions < 0, -1, rows.take(positions))
        distances, positions = np.empty(shape), np.empty(shape, np.int64)

        def work(state: SearchState, members: Ints, homes: Ints) -> None:
            kernels.search_block(state, members, homes, distances, positions, NO_LISTS)

        prefault((distances, positions))
        # A query's own row is dropped afterwards, so that equal queries are searched once.
        self._run(work, queries, int(k) + (allowed.own is not None), radius, min_overlap, allowed)
        return distances, positions

    def within(
        self, queries: Floats, radius: float, *, min_overlap: float = 0.0, allowed: Allowed = ANY_ROW
    ) -> tuple[Floats, Ints, Ints]:
        """Return the rows within a radius as the parts of a CSR matrix: distances, positions and offsets."""
        queries, count = self._checked(queries, allowed), len(self.rows)
        if (rows := self._worth_indexing(allowed, len(queries))) is not None:
            index, among = self._of(rows), allowed.among(rows)
            distances, positions, offsets = index.within(queries, radius, min_overlap=min_overlap, allowed=among)
            return distances, rows[positions], offsets
        if len(queries) > 2 * _SAMPLE and len(queries) * count > 64 * _BUFFER:
            ids = np.arange(0, len(queries), len(queries) // _SAMPLE)
            found = self.within(queries[ids], radius, min_overlap=min_overlap, allowed=allowed.of_queries(ids))[0]
            expected = len(found) * len(queries) // len(ids)
            require_memory(32 * expected, f"About {expected:,} neighbours", "Use a smaller radius, or kneighbors.")
        parts = []

        def work(state: SearchState, members: Ints, homes: Ints) -> None:
            while len(members) and not state.request.abandoned[0]:
                lists = FlatLists.empty(len(members), min(len(members) * count, max(_BUFFER, 2 * count)))
                done = kernels.search_block(state, members, homes, *_NO_RESULTS, lists)
                parts.append((members[:done], lists.first(done)))
                members, homes = members[done:], homes[done:]

        # These are top-k lists that never fill up. The memory that they don't reach costs nothing.
        self._run(work, queries, max(count, IN_REGISTERS, MOST_PREFILTERED) + 1, radius, min_overlap, allowed)
        return in_query_order(parts, len(queries))

    def _checked(self, queries: Floats, allowed: Allowed) -> Floats:
        """Refuse sizes that the kernels don't expect."""
        self.plan.check_rows(queries := as_rows(queries))
        if allowed is not ANY_ROW:
            allowed.check(len(queries), len(self.rows), len(self.keys.limits) if self.keys else 0)
        return queries

    def _worth_indexing(self, allowed: Allowed, queries: int) -> Ints | None:
        """Return the rows of a mask, if an index of those alone is quicker than passing over the others."""
        if allowed.mask is None or not (count := np.count_nonzero(allowed.mask)):
            return None
        saved = queries * (math.sqrt(len(self.rows) / count) - 1)  # in queries without a mask
        return np.flatnonzero(allowed.mask) if count < _ROWS_PER_QUERY * saved else None

    def _of(self, rows: Ints) -> "Index":
        return Index(self.plan, self.rows.take(rows, axis=0), self.keys and self.keys.take(rows))

    def _cells(self, keys: Floats | None) -> Floats:
        return self._grid.cells(keys) if self._grid and keys is not None else NO_CELLS

    def _run(
        self,
        work: Callable[[SearchState, Ints, Ints], None],
        queries: Floats,
        k: int,
        radius: float,
        min_overlap: float,
        allowed: Allowed,
    ) -> None:
        """Call `work(state, queries' positions, their home leaves)` for blocks of neighbouring queries, on threads."""
        plan = self.plan.with_missing(self.plan.has_missing or (queries is not self.rows and any_missing(queries)))
        prefiltered = len(self.tree32.boxes) > 0 and k <= MOST_PREFILTERED and len(queries) >= _PREFILTERED_FROM
        own, abandoned = _NO_ROWS if allowed.own is None else allowed.own, np.zeros(1, np.bool_)
        request = Request(
            queries, k, abs(float(radius)), float(min_overlap), own, plan.has_exact_bounds, prefiltered, abandoned
        )
        conditions = Filter.of(allowed, self.tree, self.keys, self._key_boxes)
        (members, homes), states = self._in_tree_order(queries, allowed.keys), dict[int, SearchState]()  # by thread

        def work_on(block: slice) -> None:
            if get_ident() not in states:
                states[get_ident()] = self._new_state(plan, request, conditions)
            work(states[get_ident()], members[block], homes[block])

        blocks = self._blocks(len(queries))
        long = len(queries) * self.rows.size > _LONG * len(blocks)
        run_blocks(work_on, blocks, abandon=(lambda: abandoned.fill(True)) if long else None)

    def _new_state(self, plan: Plan, request: Request, conditions: Filter) -> SearchState:
        """Return the state for one thread's share of a search."""
        packet = QueryPacket.empty(self.tree, self.bins, request.k, len(conditions.limits))
        candidates = NO_CANDIDATES
        if request.prefiltered:
            candidates = Candidates.empty(plan.singles, most_stacked(self.tree), request.k)
        return SearchState(plan, self.tree, self.bins, self.int16, self.tree32, request, conditions, packet, candidates)

    def _in_tree_order(self, queries: Floats, keys: Floats | None) -> tuple[Ints, Ints]:
        """Return the queries' positions, sorted so that neighbours share a packet, and their home leaves."""
        if queries is self.rows:
            return self.tree.order, own_leaves(self.tree)
        cells = np.zeros(len(queries)) if self.keys and keys is None else self._cells(keys)
        homes = home_leaves(self.tree, queries, cells)
        if len(homes) == 1:
            return np.zeros(1, np.int64), homes
        # Sorting the positions along with the keys is several times as quick as argsort.
        members = np.sort(self.tree.nodes["start"][homes] * len(homes) + np.arange(len(homes))) % max(1, len(homes))
        return members, homes[members]

    def _blocks(self, count: int) -> list[slice]:
        if count * self.rows.size <= _SINGLE_THREADED_UP_TO:
            return slices(count, count)
        if count <= WIDTH * thread_count():
            return slices(count, -(-count // thread_count()))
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
