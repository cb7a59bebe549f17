"""Exact nearest rows: what a stable sort of each row of the distance matrix would give, without the matrix."""

import math
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.answers import search_block
from nearkin.engine.bins import bin_rows
from nearkin.engine.emit import WIDTH
from nearkin.engine.grid import place_rows
from nearkin.engine.layout import as_rows
from nearkin.engine.memory import require_memory, touch
from nearkin.engine.notes import MOST_SCOUTED, NO_NOTES, Notes
from nearkin.engine.packet import Packet, Request, Walk, most_stacked
from nearkin.engine.plan import Floats, Ints, Plan, has_gaps, writable
from nearkin.engine.radius import gather_within
from nearkin.engine.sketch import sketch_of
from nearkin.engine.threads import dwindling, run_blocks, slices
from nearkin.engine.tree import build_tree, home_tiles, own_tiles

_SWEPT_FROM = 512  # rows
_SCOUTED_FROM = 2 * WIDTH  # queries
_INSTANT = 1 << 23  # terms: so few that a thread isn't worth starting
_LONG, _MOST_BLOCKS = 1 << 32, 100  # a block costs some time, but evens out the threads and shows progress
_SHORTEST_BLOCK = 512  # queries
_NO_GROUPS = np.empty(0, np.int64)


class Groups(NamedTuple):
    """A number for each query and each row. A query is no neighbour of the rows that have its number."""

    queries: Ints
    rows: Ints


class Index:
    """Rows of cells, ready to be searched under a plan."""

    def __init__(self, plan: Plan, rows: Floats, n_jobs: int | None = None) -> None:
        rows = as_rows(rows)
        self.plan = plan.given(has_gaps(rows))
        self.tree = build_tree(self.plan, rows, n_jobs)
        self.sketch = sketch_of(self.plan, self.tree)
        swept = len(rows) if len(rows) >= _SWEPT_FROM else 0
        self.grid = place_rows(self.plan, self.tree.columns, swept, n_jobs)
        sieved = 0 if len(self.grid.points) else swept
        self.bins = bin_rows(self.plan, self.tree.columns, self.tree.gaps[0], sieved, n_jobs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: writable(arrays) for name, arrays in state.items()})

    @property
    def rows(self) -> Floats:
        """The rows, in their first order."""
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
        n_jobs: int | None = None,
    ) -> tuple[Floats, Ints]:
        """Return the distances and positions of each query's k nearest rows, ordered by both.

        Where fewer than k rows are comparable and within the radius, the rest are NaN and -1.
        """
        queries, shape = as_rows(queries), (len(queries), k)
        require_memory(16 * math.prod(shape), f"{k:,} neighbours of {len(queries):,} rows", "Ask for fewer at a time.")
        distances, positions = np.empty(shape), np.empty(shape, np.int64)
        plan = self.plan.given(self.plan.gappy or (queries is not self.rows and has_gaps(queries)))
        query_groups, row_groups = groups or (_NO_GROUPS, _NO_GROUPS)
        # A query that only skips one row can have it dropped afterwards, so that equal queries are searched once.
        spare = groups is not None and np.array_equal(row_groups, np.arange(len(self.rows)))
        k, row_groups = int(k) + spare, _NO_GROUPS if spare else row_groups
        scouted = len(self.sketch.axes) > 0 and k <= MOST_SCOUTED and len(queries) >= _SCOUTED_FROM
        abandoned = np.zeros(1, np.bool_)
        request = Request(
            queries,
            k,
            abs(float(radius)),
            float(min_overlap),
            query_groups,
            row_groups,
            plan.monotone,
            scouted,
            abandoned,
        )
        members, homes = self._in_tree_order(queries, n_jobs)

        walks = dict[int, Walk]()  # by thread

        def work(block: slice) -> None:
            if get_ident() not in walks:
                walks[get_ident()] = self._walk(plan, request)
            search_block(walks[get_ident()], members[block], homes[block], distances, positions)

        touch((distances, positions), n_jobs)
        blocks = self._blocks(len(queries), n_jobs)
        long = len(queries) * self.rows.size > _LONG * len(blocks)
        run_blocks(work, blocks, n_jobs, abandon=(lambda: abandoned.fill(True)) if long else None)
        return distances, positions

    def within(
        self,
        queries: Floats,
        radius: float,
        *,
        min_overlap: float = 0.0,
        groups: Groups | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Floats, Ints, Ints]:
        """Return the rows within a radius as the parts of a CSR matrix: distances, positions and offsets."""
        queries = as_rows(queries)

        def nearest(ids: Ints, k: int) -> tuple[Floats, Ints]:
            own = groups and Groups(groups.queries[ids], groups.rows)
            return self.nearest(queries[ids], k, radius=radius, min_overlap=min_overlap, groups=own, n_jobs=n_jobs)

        return gather_within(nearest, self._in_tree_order(queries, n_jobs)[0], len(self.rows))

    def _walk(self, plan: Plan, request: Request) -> Walk:
        """Return the state for one thread's share of a search."""
        packet = Packet.empty(self.tree, self.bins, request.k)
        notes = Notes.empty(len(plan.terms), most_stacked(self.tree), request.k) if request.scouted else NO_NOTES
        return Walk(plan, self.tree, self.bins, self.grid, self.sketch, request, packet, notes)

    def _in_tree_order(self, queries: Floats, n_jobs: int | None) -> tuple[Ints, Ints]:
        """Return the queries' positions, sorted so that neighbours share a packet, and their home tiles."""
        if queries is self.rows:
            return self.tree.order, own_tiles(self.tree)
        homes = home_tiles(self.tree, queries, n_jobs)
        # Sorting the positions along with the keys is several times as quick as argsort.
        members = np.sort(self.tree.nodes["start"][homes] * len(homes) + np.arange(len(homes))) % max(1, len(homes))
        return members, homes[members]

    def _blocks(self, count: int, n_jobs: int | None) -> list[slice]:
        if count <= WIDTH or count * self.rows.size <= _INSTANT:
            return slices(count, count)
        longest = count // min(count * self.rows.size // _LONG + 1, _MOST_BLOCKS)
        return dwindling(count, min(count // 32, _SHORTEST_BLOCK), longest, WIDTH, n_jobs)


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
