"""Exact nearest rows: what a stable sort of each row of the distance matrix would give, without the matrix."""

import math
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import as_rows
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.search.filters import ANY_ROW, EQUAL, Allowed, Keys
from nearkin.engine.search.radius import FlatLists
from nearkin.engine.search.tree_index import TreeIndex

_MANY_LABELS, _MANY_ROWS, _SAMPLE = 500, 8000, 4000  # from experiments


class Index:
    """Rows of features, ready to be searched under a plan. If they have keys, searches filter by those.

    A tree that separates very many labels must enter each label's branch for any neighbour of another label. So the
    rows of the query's own label are searched apart, and all others in an index in which every label mismatches.
    """

    def __init__(self, plan: Plan, rows: Floats, keys: Keys | None = None) -> None:
        self.plan, self.rows = plan.for_rows(rows := as_rows(rows)), rows
        if not len(rows):
            raise ValueError("An index needs at least one row.")
        self.keys = keys = keys and Keys(as_rows(keys.values), as_rows(keys.limits))
        if keys and (keys.values.shape, keys.limits.shape[1:]) != ((len(rows), len(keys.limits)), (2,)):
            raise ValueError("Each row needs a value of each key, and each key two limits.")
        self._label, self._others = _feature_of_many_labels(self.plan, rows), None
        if self._label is not None:
            self._others = Index(self.plan, self._with_label(rows, 0.0), keys)
            keys = Keys(self._with_key(rows, keys and keys.values), np.vstack([EQUAL, *(keys.limits if keys else ())]))
        self.trees = TreeIndex(self.plan, rows, keys)

    def __getstate__(self) -> dict[str, Any]:
        """Return the plan and the rows. The rest is several times their size, and is quickly built again."""
        return {"plan": self.plan, "rows": self.rows, "keys": self.keys}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)

    @property
    def nbytes(self) -> int:
        """The memory that the index takes, with its rows."""
        return self.trees.nbytes + (self._others.nbytes if self._others else 0)

    def nearest(
        self, queries: Floats, k: int, *, radius: float = math.inf, min_overlap: float = 0.0, allowed: Allowed = ANY_ROW
    ) -> tuple[Floats, Ints]:
        """Return the distances and positions of each query's k nearest rows, ordered by both.

        Where fewer than k rows are allowed, comparable and within the radius, the rest are NaN and -1.
        """
        queries = self._checked(queries, allowed)
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        size = 16 * len(queries) * k * (3 if self._others else 1)
        require_memory(size, f"{k:,} neighbours of {len(queries):,} rows", "Ask for fewer at a time.")
        found = self.trees.nearest(queries, k, radius, min_overlap, self._of_own_label(queries, allowed))
        if not self._others:
            return found
        options: dict[str, Any] = {"radius": radius, "min_overlap": min_overlap, "allowed": allowed}
        others = self._others.nearest(self._with_label(queries, 1.0), k, **options)
        offsets = k * np.arange(len(queries) + 1)
        own, rest = (FlatLists.of(distances.ravel(), rows.ravel(), offsets) for distances, rows in (found, others))
        merged = self._merged(queries, own, rest, offsets)
        return merged.distances.reshape(-1, k), merged.positions.reshape(-1, k)

    def within(
        self, queries: Floats, radius: float, *, min_overlap: float = 0.0, allowed: Allowed = ANY_ROW
    ) -> tuple[Floats, Ints, Ints]:
        """Return the rows within a radius as the parts of a CSR matrix: distances, positions and offsets."""
        queries = self._checked(queries, allowed)
        found = self.trees.within(queries, radius, min_overlap, self._of_own_label(queries, allowed))
        if not self._others:
            return found
        others = self._others.within(self._with_label(queries, 1.0), radius, min_overlap=min_overlap, allowed=allowed)
        merged = self._merged(queries, FlatLists.of(*found), FlatLists.of(*others), found[2] + others[2])
        listed = merged.positions >= 0
        return merged.distances[listed], merged.positions[listed], np.append(0, np.cumsum(merged.counts))

    def _checked(self, queries: Floats, allowed: Allowed) -> Floats:
        """Refuse sizes that the kernels don't expect."""
        self.plan.check_rows(queries := as_rows(queries))
        if allowed is not ANY_ROW:
            allowed.check(len(queries), len(self.rows), len(self.keys.limits) if self.keys else 0)
        if self.keys and allowed.keys is None:
            raise ValueError("The rows have keys, so the queries need them too.")
        return queries

    def _with_label(self, rows: Floats, label: float) -> Floats:
        rows = rows.copy()
        rows[:, self._label] = rows[:, self._label] * 0 + label  # a missing one stays missing
        return rows

    def _with_key(self, rows: Floats, keys: Floats | None) -> Floats:
        return np.column_stack([rows[:, self._label], *([] if keys is None else [keys])])

    def _of_own_label(self, queries: Floats, allowed: Allowed) -> Allowed:
        return allowed._replace(keys=self._with_key(queries, allowed.keys)) if self._others else allowed

    def _merged(self, queries: Floats, own: FlatLists, others: FlatLists, offsets: Ints) -> FlatLists:
        merged = FlatLists.of(np.empty(offsets[-1]), np.empty(offsets[-1], np.int64), offsets)
        assert self.trees.keys
        kernels.merge_lists(own, others, queries[:, self._label].copy(), self.trees.keys.values, merged)
        return merged


def _feature_of_many_labels(plan: Plan, rows: Floats) -> int | None:
    if len(rows) < _MANY_ROWS or not plan.mismatches:
        return None
    sample = rows[:: len(rows) // _SAMPLE, : plan.mismatches]
    if not np.fmax.reduce(sample, axis=None) >= _MANY_LABELS:
        return None
    sample = np.sort(sample.T)
    labels = np.count_nonzero(sample[:, 1:] > sample[:, :-1], axis=1)
    return int(labels.argmax()) if labels.max() >= _MANY_LABELS else None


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
