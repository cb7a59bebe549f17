"""Fitted rows with their index and their payload: the targets or the values that they give to queries."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.distances import Distance
from nearkin.engine.distinct import Distinct, distinct_rows
from nearkin.engine.plan import Plan
from nearkin.engine.search.index import Index
from nearkin.engine.votes import SINGLE_ROWS
from nearkin.rows import NeighborIndex, Parts, Rows
from nearkin.table.fields import require_rows


def index_rows(rows: Rows, distance: Distance, payload: Parts[NDArray[Any]] | None = None) -> NeighborIndex:
    """Index a table where it is, under a fitted distance."""
    require_rows(len(rows))
    return rows.index(distance.encode, partial(IndexedRows, distance.plan_), payload)


class IndexedRows:
    """A shard. For votes, equal rows share one *slot*, so that 200,000 ties cost no more than two.

    Attributes:
        voters: The index of the slots.
        values: The payload of each slot.
    """

    def __init__(
        self,
        plan: Plan,
        start: int,
        features: Floats,
        payload: NDArray[Any] | None,
        *,
        averaged: bool = False,
        kept: Ints | None = None,
    ) -> None:
        """Index the rows. If only some are `kept`, the others get no slot.

        If the payload is `averaged`, equal rows share a slot even if their payloads differ.
        """
        self.start, self.features = start, features
        self._payload = payload = np.empty(0) if payload is None else payload
        self._distinct = distinct = _slots([features, *[payload] * (not averaged)], kept) if len(payload) else None
        self.voters = Index(plan, features[distinct.firsts] if distinct else features)
        self.values = payload[distinct.firsts] if distinct else payload

    def __sizeof__(self) -> int:
        """Return about the bytes that the shard holds. Dask spills by it."""
        return self.voters.nbytes + self._payload.nbytes + self.features.nbytes * bool(self._distinct)

    @cached_property
    def index(self) -> Index:
        """The index of all rows."""
        return Index(self.voters.plan, self.features) if self._distinct else self.voters

    @property
    def slots(self) -> Ints:
        """The slot of each row, or -1."""
        return self._distinct.inverse if self._distinct else np.arange(len(self.features))

    def positions(self, slots: Ints) -> Ints:
        """Return the position of each slot's first row in the whole table."""
        return self.start + (self._distinct.firsts[slots] if self._distinct else slots)

    def sizes_of(self, slots: Ints) -> Ints:
        """Return the number of rows in each of some slots."""
        return self._distinct.sizes.take(slots) if self._distinct else SINGLE_ROWS


def _slots(columns: list[NDArray[Any]], kept: Ints | None) -> Distinct | None:
    if kept is None:
        return distinct_rows(*columns)
    each = np.arange(len(kept))
    among = distinct_rows(*(array[kept] for array in columns)) or Distinct(each, np.ones_like(each), each)
    inverse = np.full(len(columns[0]), -1)
    inverse[kept] = among.inverse
    return Distinct(kept[among.firsts], among.sizes, inverse)
