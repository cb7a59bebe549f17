"""One kd-tree with its quantised copies, and the threads that search it."""

import math
from collections.abc import Callable
from threading import get_ident
from typing import TypeAlias

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan, any_missing
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import prefault, require_memory
from nearkin.engine.runtime.threads import run_blocks, shrinking_slices, slices, thread_count
from nearkin.engine.search.candidates import MOST_PREFILTERED, NO_CANDIDATES, Candidates
from nearkin.engine.search.codes import bin_rows
from nearkin.engine.search.filters import Allowed, Filter, Grid, Keys, key_boxes
from nearkin.engine.search.int16 import quantize_rows
from nearkin.engine.search.radius import NO_LISTS, FlatLists, in_query_order
from nearkin.engine.search.state import QueryPacket, Request, SearchState, most_stacked
from nearkin.engine.search.tree import NO_CELLS, branches, build_tree, home_leaves, own_leaves
from nearkin.engine.search.tree32 import build_tree32
from nearkin.engine.topk import IN_REGISTERS

Results: TypeAlias = tuple[Floats, Ints]  # distances and positions, by (query, rank)

_SCANNED_FROM = 512  # rows
_PREFILTERED_FROM = 2 * WIDTH  # queries
_SINGLE_THREADED_UP_TO = 1 << 23  # terms: so few that a thread isn't worth starting
_SPLIT_FROM = 1 << 25  # terms of one packet
_TRIED_ALONE = 1 << 22  # terms for each query of it, before threads take over
_LONG, _MOST_BLOCKS = 1 << 32, 100  # a block costs some time, but evens out the threads and shows progress
_SHORTEST_BLOCK = 512  # queries
_ROWS_PER_QUERY = 8  # indexing so many rows takes as long as one query
_PROJECTED_FROM, _OFTEN, _MOST_BLANKED = 80_000, 0.22, 4  # rows, a share of the queries, and features
_BUFFER, _SAMPLE = 1 << 19, 128  # neighbours, and queries
_NO_ROWS = np.empty(0, np.int64)


def _empty_results(queries: int, k: int) -> Results:
    return np.empty((queries, k)), np.empty((queries, k), np.int64)


class TreeIndex:
    """Rows of features, whose sizes `Index` has checked. Its searches are described there."""

    def __init__(self, plan: Plan, rows: Floats, keys: Keys | None = None) -> None:
        self.plan, self.keys = plan, keys
        self._grid = Grid.of(keys) if keys else None
        self.tree = build_tree(self.plan, rows, self._cells(keys.values if keys else None))
        self._key_boxes = key_boxes(self.tree, keys) if keys else NO_CELLS
        self.tree32 = build_tree32(self.plan, self.tree)
        scanned = len(rows) if len(rows) >= _SCANNED_FROM else 0
        self.int16 = quantize_rows(self.plan, self.tree, scanned)
        binned = 0 if len(self.int16.points) else scanned
        self.bins = bin_rows(self.plan, self.tree.columns, self.tree.has_missing[0], binned)

    @property
    def rows(self) -> Floats:
        """The rows, in their original order."""
        return self.tree.rows

    @property
    def nbytes(self) -> int:
        """The memory that the index takes, with its rows."""
        parts = self.tree, self.tree32, self.int16, self.bins, self.keys or ()
        return sum(getattr(array, "nbytes", 0) for part in parts for array in part)

    def nearest(self, queries: Floats, k: int, radius: float, min_overlap: float, allowed: Allowed) -> Results:
        """Return the distances and positions of each query's k nearest rows."""
        if (rows := self._worth_indexing(allowed, len(queries))) is not None:
            distances, positions = self._of(rows).nearest(queries, k, radius, min_overlap, allowed.among(rows))
            return distances, np.where(positions < 0, -1, rows.take(positions))
        if not len(features := self._often_missing(queries)):
            return self._nearest(queries, k, radius, min_overlap, allowed)
        # A tree that is split on a feature which a query lacks must be entered on both sides of every such split.
        distances, positions = _empty_results(len(queries), k)
        patterns = np.isnan(queries[:, features]) @ (1 << np.arange(len(features)))
        for pattern in np.unique(patterns).tolist():
            ids, blanked = np.flatnonzero(patterns == pattern), self.rows.copy()
            blanked[:, features[np.isnan(queries[ids[0], features])]] = np.nan
            index = TreeIndex(self.plan.with_missing(True), blanked, self.keys) if pattern else self
            distances[ids], positions[ids] = index._nearest(
                queries[ids], k, radius, min_overlap, allowed.of_queries(ids)
            )
        return distances, positions

    def _often_missing(self, queries: Floats) -> Ints:
        """Return the features that so many of the queries lack that trees without them pay."""
        if len(queries) < max(_PROJECTED_FROM, len(self.rows) // 2) or len(self.rows) < _PROJECTED_FROM:
            return _NO_ROWS
        shares = np.isnan(queries[:: len(queries) // 1024, : self.plan.singles]).mean(axis=0)
        features = np.flatnonzero((shares > _OFTEN) & (shares < 1 - _OFTEN))
        return features[:_MOST_BLANKED] if len(features) >= _MOST_BLANKED else _NO_ROWS

    def _nearest(self, queries: Floats, k: int, radius: float, min_overlap: float, allowed: Allowed) -> Results:
        # A query's own row is dropped afterwards, so that equal queries are searched once.
        request = self._request(queries, int(k) + (allowed.own is not None), radius, min_overlap, allowed)
        if len(queries) <= WIDTH and len(queries) * self.rows.size > _SPLIT_FROM and thread_count() > 1:
            return self._nearest_by_branch(request, allowed, k)
        return self._results(request, allowed, k)

    def _nearest_by_branch(self, request: Request, allowed: Allowed, k: int) -> Results:
        """Search for one packet. If the tree doesn't soon prune it, threads go on, each in a branch of its own."""
        start = request._replace(budget=_TRIED_ALONE * len(request.queries) // self.rows.shape[1])
        distances, positions = self._results(start, allowed, k)
        if not start.abandoned[0]:
            return distances, positions
        request = request._replace(radius=float(np.fmin(distances[:, -1].max(), request.radius)))

        def work(root: int) -> Results:
            return self._results(request._replace(root=root, abandoned=np.zeros(1, np.bool_)), allowed, k)

        distances, positions = map(np.hstack, zip(*run_blocks(work, branches(self.tree, thread_count())), strict=True))
        best = np.lexsort((positions, distances))[:, :k]
        return np.take_along_axis(distances, best, axis=1), np.take_along_axis(positions, best, axis=1)

    def _results(self, request: Request, allowed: Allowed, k: int) -> Results:
        found = _empty_results(len(request.queries), k)

        def work(state: SearchState, members: Ints, homes: Ints) -> None:
            kernels.search_block(state, members, homes, *found, NO_LISTS)

        prefault(found)
        self._run(work, request, allowed)
        return found

    def within(self, queries: Floats, radius: float, min_overlap: float, allowed: Allowed) -> tuple[Floats, Ints, Ints]:
        """Return the distances, positions and offsets of the rows within a radius."""
        count = len(self.rows)
        if (rows := self._worth_indexing(allowed, len(queries))) is not None:
            distances, positions, offsets = self._of(rows).within(queries, radius, min_overlap, allowed.among(rows))
            return distances, rows[positions], offsets
        if len(queries) > 2 * _SAMPLE and len(queries) * count > 64 * _BUFFER:
            ids = np.arange(0, len(queries), len(queries) // _SAMPLE)
            found = self.within(queries[ids], radius, min_overlap, allowed.of_queries(ids))[0]
            expected = len(found) * len(queries) // len(ids)
            require_memory(32 * expected, f"About {expected:,} neighbours", "Use a smaller radius, or kneighbors.")
        parts = []

        def work(state: SearchState, members: Ints, homes: Ints) -> None:
            while len(members) and not state.request.abandoned[0]:
                lists = FlatLists.empty(len(members), min(len(members) * count, max(_BUFFER, 2 * count)))
                done = kernels.search_block(state, members, homes, *_empty_results(0, 0), lists)
                parts.append((members[:done], lists.first(done)))
                members, homes = members[done:], homes[done:]

        # These are top-k lists that never fill up. The memory that they don't reach costs nothing.
        k = max(count, IN_REGISTERS, MOST_PREFILTERED) + 1
        self._run(work, self._request(queries, k, radius, min_overlap, allowed), allowed)
        return in_query_order(parts, len(queries))

    def _worth_indexing(self, allowed: Allowed, queries: int) -> Ints | None:
        """Return the rows of a mask, if an index of those alone is quicker than passing over the others."""
        if allowed.mask is None or not (count := np.count_nonzero(allowed.mask)):
            return None
        saved = queries * (math.sqrt(len(self.rows) / count) - 1)  # in queries without a mask
        return np.flatnonzero(allowed.mask) if count < _ROWS_PER_QUERY * saved else None

    def _of(self, rows: Ints) -> "TreeIndex":
        return TreeIndex(self.plan, self.rows.take(rows, axis=0), self.keys and self.keys.take(rows))

    def _cells(self, keys: Floats | None) -> Floats:
        return self._grid.cells(keys) if self._grid and keys is not None else NO_CELLS

    def _request(self, queries: Floats, k: int, radius: float, min_overlap: float, allowed: Allowed) -> Request:
        prefiltered = len(self.tree32.boxes) > 0 and k <= MOST_PREFILTERED and len(queries) >= _PREFILTERED_FROM
        own, abandoned = _NO_ROWS if allowed.own is None else allowed.own, np.zeros(1, np.bool_)
        plan = self.plan.with_missing(self.plan.has_missing or (queries is not self.rows and any_missing(queries)))
        limits = abs(float(radius)), float(min_overlap)
        return Request(queries, k, *limits, own, plan.has_missing, plan.has_exact_bounds, prefiltered, abandoned)

    def _run(self, work: Callable[[SearchState, Ints, Ints], None], request: Request, allowed: Allowed) -> None:
        """Call `work(state, queries' positions, their home leaves)` for blocks of neighbouring queries, on threads."""
        queries, plan = request.queries, self.plan.with_missing(request.has_missing)
        conditions = Filter.of(allowed, self.tree, self.keys, self._key_boxes)
        (members, homes), states = self._in_tree_order(request, allowed.keys), dict[int, SearchState]()  # by thread

        def work_on(block: slice) -> None:
            if get_ident() not in states:
                states[get_ident()] = self._new_state(plan, request, conditions)
            work(states[get_ident()], members[block], homes[block])

        blocks = self._blocks(len(queries))
        long = len(queries) * self.rows.size > _LONG * len(blocks)
        run_blocks(work_on, blocks, abandon=(lambda: request.abandoned.fill(True)) if long else None)

    def _new_state(self, plan: Plan, request: Request, conditions: Filter) -> SearchState:
        """Return the state for one thread's share of a search."""
        packet = QueryPacket.empty(self.tree, self.bins, self.int16, request.k, len(conditions.limits))
        candidates = NO_CANDIDATES
        if request.prefiltered:
            candidates = Candidates.empty(plan.singles, most_stacked(self.tree), request.k)
        return SearchState(plan, self.tree, self.bins, self.int16, self.tree32, request, conditions, packet, candidates)

    def _in_tree_order(self, request: Request, keys: Floats | None) -> tuple[Ints, Ints]:
        """Return the queries' positions, sorted so that neighbours share a packet, and their home leaves."""
        if (queries := request.queries) is self.rows and not request.root:
            return self.tree.order, own_leaves(self.tree)
        homes = home_leaves(self.tree, queries, self._cells(keys), request.root)
        if len(homes) == 1:
            return np.zeros(1, np.int64), homes
        # Sorting the positions along with the keys is several times as quick as argsort.
        members = np.sort(self.tree.nodes["start"][homes] * len(homes) + np.arange(len(homes))) % max(1, len(homes))
        return members, homes[members]

    def _blocks(self, count: int) -> list[slice]:
        if count <= WIDTH or count * self.rows.size <= _SINGLE_THREADED_UP_TO:
            return slices(count, count)
        if count <= WIDTH * thread_count():
            return slices(count, -(-count // thread_count()))
        longest = count // min(count * self.rows.size // _LONG + 1, _MOST_BLOCKS)
        return shrinking_slices(count, min(count // 32, _SHORTEST_BLOCK), longest, WIDTH)
