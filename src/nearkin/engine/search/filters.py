"""Which rows a query may have as its neighbours."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Flags, Flags1D, Floats, Floats1D, Floats2D, Floats3D, Ints
from nearkin.engine.runtime.layout import as_rows
from nearkin.engine.runtime.library import kernels
from nearkin.engine.search.tree import LEAF_SIZE, Tree, node_groups

EQUAL, EARLIER = (0.0, 0.0), (-math.inf, -1e-300)  # limits on a row's key less the query's

# These come from experiments.
_CELL_WIDTH = 1.0  # in widths of a key's limits
_CELL_GROWTH = 8  # under an open limit, each cell has this many times the rows of the one before
_SAMPLE = 1 << 16

_NO_GROUPS, _NO_KEYS, _NO_BOXES = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))
_NO_MASK = np.empty(0, np.bool_)


class Keys(NamedTuple):
    """Values beside the rows' features. A row's less the query's must be within limits, so neither may be NaN."""

    values: Floats  # (row, key)
    limits: Floats  # (key, least and greatest difference)

    def take(self, rows: Ints) -> "Keys":
        """Return the keys of some of the rows."""
        return Keys(self.values[rows], self.limits)


class Groups(NamedTuple):
    """A number for each query and each row. A query is no neighbour of the rows that have its number."""

    queries: Ints | Floats  # NaN is no group
    rows: Ints | Floats
    in_regions: bool = False  # rows of a group lie together, so it pays to skip whole nodes; no number is negative


class Allowed(NamedTuple):
    """The conditions of one search."""

    own: Ints | None = None  # the one row that each query may not have, or -1
    groups: Groups | None = None
    keys: Floats | None = None  # of the queries
    mask: Flags | None = None  # the rows that any query may have

    def of_queries(self, ids: Ints) -> "Allowed":
        """Return the conditions for some of the queries."""
        own, keys = None if self.own is None else self.own[ids], None if self.keys is None else self.keys[ids]
        return Allowed(own, self.groups and self.groups._replace(queries=self.groups.queries[ids]), keys, self.mask)

    def among(self, rows: Ints) -> "Allowed":
        """Return the conditions for an index of the mask's rows, given their positions."""
        own = self.own
        if own is not None:
            places = np.searchsorted(rows, own).clip(max=len(rows) - 1)
            own = np.where(rows[places] == own, places, -1)
        return Allowed(own, self.groups and self.groups._replace(rows=self.groups.rows[rows]), self.keys)

    def check(self, queries: int, rows: int, keys: int) -> None:
        """Refuse sizes that the kernels don't expect."""
        of_queries, of_rows, _ = self.groups or (None, None, False)
        given = self.own, of_queries, of_rows, self.mask, self.keys
        shapes = (queries,), (queries,), (rows,), (rows,), (queries, keys)
        if any(array is not None and array.shape != shape for array, shape in zip(given, shapes, strict=True)):
            raise ValueError("A search's groups, keys and mask must have a value for each query and for each row.")


ANY_ROW = Allowed()


class Grid(NamedTuple):
    """Cuts the keys into cells, so that a query needs few, and may have a good share of the rows in those."""

    borders: Sequence[Floats]  # of each key: where its cells start, but for the first

    @classmethod
    def of(cls, keys: Keys) -> Self:
        """Choose the borders."""
        return cls([_borders(values, *limits) for values, limits in zip(keys.values.T, keys.limits, strict=True)])

    def cells(self, keys: Floats) -> Floats:
        """Number the cells of some rows, in the order of the keys."""
        cells, count = np.zeros(len(keys), np.int64), 1
        for borders, values in zip(self.borders, keys.T, strict=True):
            if (count := count * (len(borders) + 1)) < 2**31:
                cells = cells * (len(borders) + 1) + np.searchsorted(borders, values, "right")
        return cells.astype(np.float64)


def _borders(values: Floats, low: float, high: float) -> Floats:
    sample = np.sort(values[:: 1 + len(values) // _SAMPLE])
    sample = sample[~np.isnan(sample)]
    if low == -math.inf:  # the earlier a query, the fewer rows it may have
        places = len(sample) // _CELL_GROWTH ** np.arange(1, 10)
        return np.unique(sample[places[places > 0]] if high < 0 else sample[:0])
    steps = sample if low == high else np.floor(sample / ((high - low) * _CELL_WIDTH))
    starts = np.flatnonzero(steps[1:] > steps[:-1]) + 1
    leaves = starts * len(values) // (max(len(sample), 1) * LEAF_SIZE // 2)  # tiny cells would only cost time
    return sample[starts[np.diff(leaves, prepend=0) > 0]]


def key_boxes(tree: Tree, keys: Keys) -> Floats:
    """Return the least and the greatest of each key in each node."""
    kernels.fit_key_boxes(tree, keys.values, boxes := np.empty((len(tree.nodes), len(keys.limits), 2)))
    return boxes


class Filter(NamedTuple):
    """The conditions as the kernels take them. What doesn't apply is empty."""

    active: bool = False
    query_groups: Floats1D = _NO_GROUPS
    row_groups: Floats1D = _NO_GROUPS
    node_groups: Floats1D = _NO_GROUPS  # the group of all of a node's rows, or -1
    query_keys: Floats2D = _NO_KEYS
    row_keys: Floats2D = _NO_KEYS
    limits: Floats2D = _NO_KEYS
    key_boxes: Floats3D = _NO_BOXES
    mask: Flags1D = _NO_MASK

    @classmethod
    def of(cls, allowed: Allowed, tree: Tree, keys: Keys | None, boxes: Floats) -> "Filter":
        """Lay out the conditions for a tree whose rows may have keys."""
        found = NO_FILTER
        if groups := allowed.groups:
            rows = np.ascontiguousarray(groups.rows, np.float64)
            regions = node_groups(tree, rows) if groups.in_regions else _NO_GROUPS
            found = cls(True, np.ascontiguousarray(groups.queries, np.float64), rows, regions)
        if keys and allowed.keys is not None:
            found = cls(True, *found[1:4], as_rows(allowed.keys), keys.values, keys.limits, boxes)
        if allowed.mask is not None:
            found = found._replace(active=True, mask=np.ascontiguousarray(allowed.mask))
        return found


NO_FILTER = Filter()
