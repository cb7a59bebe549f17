"""Optimal matching for cases that compete for the same rows, where lists of nearest candidates would get long."""

import numpy as np

from nearkin.arrays import Ints
from nearkin.engine.matching.assignment import DUMMY, EMPTY, GROUP, OFFER, TIE, AssignmentState, PathSearch
from nearkin.engine.matching.scan import PoolTiles
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import slices
from nearkin.matching.candidates import Candidates
from nearkin.matching.greedy import take_nearest

_SPARE_OFFERS = 31
_WHOLE_POOL = 4  # with no more rows than this for each slot, all of them join the working set
_SLOTS_AT_ONCE = 32  # Ctrl-C is noticed between calls


class LazyAssignment:
    """The optimum for a growing set of cases.

    Augmenting paths are sought in a *working set*: all rows of the persons who are in demand. A dummy stands for the
    other rows, at the distance of the nearest, and the working set grows until no dummy is used.
    """

    def __init__(self, candidates: Candidates, k: int) -> None:
        self.candidates, self.k = candidates, k
        twins = candidates.twins
        sizes = np.bincount(twins)
        members, first_members = np.argsort(twins, kind="stable"), np.cumsum(sizes) - sizes
        self.examples = members[first_members]

        groups = np.zeros(len(sizes), GROUP)
        groups["size"], groups["first_slot"], groups["slots"] = sizes, k * first_members, k * sizes
        groups["room"] = k * sizes + _SPARE_OFFERS
        groups["first_offer"] = np.cumsum(groups["room"]) - groups["room"]
        owners = np.repeat(np.arange(len(sizes)), k * sizes)
        self.turns, ranks = np.divmod(np.arange(len(owners)) - groups["first_slot"][owners], sizes[owners])
        self.cases = members[first_members[owners] + ranks]

        self.admitted, self.in_working_set = np.zeros(len(groups), np.bool_), candidates.none_taken()
        self.rows = np.empty(0, np.int64)  # the pool position of each row in the working set
        farthest = float(candidates.farthest())
        self.state = AssignmentState(
            candidates.plan,
            PoolTiles.of(candidates.pool, candidates.pool_caliper_values, self.rows),
            candidates.queries(self.examples),
            groups,
            np.zeros(groups["room"].sum(), OFFER),
            owners,
            held=np.full(len(owners), EMPTY),
            holders=self.rows,
            siblings=self.rows,
            tried=np.empty((1, 0)),
            penalty=farthest * (len(owners) + 1),
            tie=farthest * TIE,
            search=PathSearch.empty(groups),
        )

    def admit(self, cases: Ints) -> Ints:
        """Add some cases, with all their equals. Return k pool positions for every case, with -1 for none."""
        self.admitted[self.candidates.twins[cases]] = True
        owners, held = self.state.owners, self.state.held
        while len(slots := np.flatnonzero(self.admitted[owners] & np.isin(held, [EMPTY, DUMMY]))):
            slots = np.random.default_rng(0).permutation(slots)  # sorted tables would make for long paths
            self._grow(slots)
            for block in slices(len(slots), _SLOTS_AT_ONCE):
                self.state.pool_tiles.update_least_duals()
                kernels.fill_slots(self.state, slots[block])

        # Within a group, the cases get the rows in turn.
        rows = np.append(self.rows, -1)[np.maximum(held, -1)]
        chosen = np.empty((len(self.candidates.twins), self.k), np.int64)
        chosen[self.cases, self.turns] = rows[np.lexsort([rows, rows < 0, owners])]
        return chosen

    def _grow(self, slots: Ints) -> None:
        """Add rows to the working set for some slots, and set each dummy to the nearest row outside it."""
        candidates, groups = self.candidates, self.state.groups
        if len(self.in_working_set) <= _WHOLE_POOL * groups["slots"][self.admitted].sum():
            self.in_working_set[:] = True
        else:
            # The last few slots get more each, or the working set would be laid out again and again.
            self._take_rows(slots, each=int(np.clip(len(self.rows) // (8 * len(slots)), 2, 32)))
        self._lay_out()

        groups["floor"] = np.minimum(groups["floor"], groups["dummy"])  # which no new row is nearer than
        asking = self.admitted & (groups["dummy"] < np.inf)
        nearest = (
            np.nan
            if self.in_working_set.all()
            else candidates.nearest(self.examples[asking], 1, self.in_working_set)[0][:, 0]
        )
        groups["dummy"][asking] = np.nan_to_num(nearest, nan=np.inf)

    def _take_rows(self, slots: Ints, each: int) -> None:
        """Add some new rows for each slot: its case's nearest, and farther ones where cases want the same."""
        cases, counts = np.unique(self.cases[slots], return_counts=True)
        rows = self.candidates.nearest(cases, each * int(counts.max()), self.in_working_set)[1]
        wanted = (np.arange(rows.shape[1]) < each * counts[:, None]) & (rows >= 0)
        distinct, firsts = np.unique(self.candidates.persons[rows[wanted]], return_index=True)
        self.in_working_set[distinct] = True
        take_nearest(self.candidates, np.delete(cases[np.nonzero(wanted)[0]], firsts), self.in_working_set)

    def _lay_out(self) -> None:
        """Lay out the working set in the pool's sorted order, and carry over what is known about the old ones."""
        candidates, state = self.candidates, self.state
        places = np.flatnonzero(self.in_working_set[candidates.persons[candidates.order]])
        rows, place_of = candidates.arrange(places), np.empty(len(candidates.pool), np.int64)
        place_of[rows] = np.arange(len(rows))
        moved, self.rows = place_of[self.rows], rows

        pool_tiles = PoolTiles.of(candidates.pool[rows], candidates.pool_caliper_values[rows], np.arange(len(rows)))
        holders = np.full(len(rows), -1)
        pool_tiles.pool_duals[0, moved], holders[moved] = state.pool_tiles.pool_duals[0, : len(moved)], state.holders
        if len(moved):
            state.offers["row"] = moved[state.offers["row"]]
            state.held[state.held >= 0] = moved[state.held[state.held >= 0]]
        state.queries.starts[:] = np.searchsorted(places, candidates.starts[self.examples])
        state.queries.stops[:] = np.searchsorted(places, candidates.stops[self.examples])
        siblings, tried = _rings(candidates.persons[rows]), np.full_like(pool_tiles.pool_duals, np.inf)
        self.state = state._replace(pool_tiles=pool_tiles, holders=holders, siblings=siblings, tried=tried)


def _rings(labels: Ints) -> Ints:
    """Return the next position with the same label, and for the last one the first."""
    order, following = np.argsort(labels, kind="stable"), np.empty_like(labels)
    firsts = np.searchsorted(labels[order], labels[order])
    following[order] = order[np.where(np.roll(firsts, -1) == firsts, np.roll(np.arange(len(order)), -1), firsts)]
    return following
