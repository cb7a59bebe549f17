"""Fitted rows with their index and their payload: the targets or the values that they give to queries."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.distances import Distance
from nearkin.engine.distinct import Distinct, distinct_rows
from nearkin.engine.plan import Plan
from nearkin.engine.search.filters import Allowed, Groups, Keys
from nearkin.engine.search.index import Index
from nearkin.engine.votes import SINGLE_ROWS
from nearkin.neighbors.filters import Filters
from nearkin.rows import NeighborIndex, Parts, Rows
from nearkin.table import Table
from nearkin.table.fields import require_rows


def index_rows(
    rows: Rows, distance: Distance, payload: Parts[NDArray[Any]] | None = None, filters: Filters | None = None
) -> NeighborIndex:
    """Index a table where it is, under a fitted distance."""
    require_rows(len(rows))
    build = partial(IndexedRows, distance.plan_, limits=filters.limits if filters else None)
    return (rows.anew() if filters and filters.fields else rows).index(
        with_filters(distance.encode, filters), build, payload
    )


def with_filters(encode: Callable[[Table], Floats], filters: Filters | None) -> Callable[[Table], Floats]:
    """Return the function that gives a shard its features."""
    return partial(filters.after, encode) if filters and filters.fields else encode


class IndexedRows:
    """A shard. For votes, equal rows share one *slot*, so that 200,000 ties cost no more than two.

    Attributes:
        features: Those of the plan, followed by any keys that have `limits`, and then perhaps by the rows' groups.
        voters: The index of the slots.
        values: The payload of each slot.
    """

    def __init__(
        self,
        plan: Plan,
        start: int,
        features: Floats,
        payload: NDArray[Any] | None,
        alive: Flags | None = None,
        *,
        limits: Floats | None = None,
    ) -> None:
        self._settings: dict[str, Any] = {"plan": plan, "limits": limits}
        self._fill(plan, start, features, payload, alive)
        self._index_slots(np.empty(0) if payload is None else payload, limits=limits)

    def _fill(
        self, plan: Plan, start: int, features: Floats, payload: NDArray[Any] | None, alive: Flags | None
    ) -> None:
        if any(given is not None and len(given) != len(features) for given in (payload, alive)):
            raise ValueError("A shard needs a payload and a flag for each row.")
        self.plan, self.start, self.features, self.payload, self.alive = plan, start, features, payload, alive

    def _index_slots(
        self, values: NDArray[Any], averaged: bool = False, kept: Ints | None = None, limits: Floats | None = None
    ) -> None:
        """Give a slot only to the rows that are `kept`. If values are `averaged`, equal rows share one regardless."""
        rows, beside = np.split(self.features, [len(self.plan.terms)], axis=1)
        rows, columns = rows if beside.shape[1] else self.features, [self.features, *[values] * (not averaged)]
        distinct = _slots(columns, kept) if len(values) else None
        if distinct and self.alive is not None and len(kept := np.flatnonzero(self.alive & (distinct.inverse >= 0))):
            distinct = _slots(columns, kept)
        keys = Keys(beside[:, : len(limits)], limits) if limits is not None and len(limits) else None
        self._groups = beside[:, -1].copy() if limits is not None and beside.shape[1] > len(limits) else None
        self._distinct, self.voters = distinct, Index(self.plan, rows[distinct.firsts] if distinct else rows, keys)
        self.values = values[distinct.firsts] if distinct else values

    def __getstate__(self) -> dict[str, Any]:
        """Return what the shard was made of, with zeros for the removed rows."""
        arrays = {"features": self.features, "payload": self.payload}
        if (alive := self.alive) is not None:
            arrays = {name: own if own is None else np.where(alive, own.T, 0).T.copy() for name, own in arrays.items()}
        return self._settings | arrays | {"start": self.start, "alive": alive}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __sizeof__(self) -> int:
        """Return about the bytes that the shard holds. Dask spills by it."""
        own = self.features.nbytes * (self.features is not self.voters.rows)
        return self.voters.nbytes + getattr(self.payload, "nbytes", 0) + own

    def like(self, start: int, features: Floats, payload: NDArray[Any] | None, alive: Flags | None = None) -> Self:
        """Return a shard of other rows."""
        return type(self)(**self._settings, start=start, features=features, payload=payload, alive=alive)

    def next(self, features: Floats, payload: NDArray[Any] | None) -> Self:
        """Return a shard like this one, of rows that come after these."""
        return self.like(self.start + len(self.features), features, payload)

    def followed_by(self, later: Sequence[Self]) -> Self:
        """Return one shard with these rows and those of the next ones."""
        if not later:
            return self
        shards = [self, *later]
        features = np.concatenate([shard.features for shard in shards])
        return self.like(self.start, features, self._joined_payload(shards), alive_in(shards))

    def _joined_payload(self, shards: Sequence[Any]) -> NDArray[Any] | None:
        return None if self.payload is None else np.concatenate([shard.payload for shard in shards])

    def without(self, rows: Ints) -> Self:
        """Return the shard in which some of its rows are removed. The others keep their positions."""
        alive = np.ones(len(self.features), np.bool_) if self.alive is None else self.alive.copy()
        alive[rows] = False
        if self._distinct:
            return self.like(self.start, self.features, self.payload, alive)
        twin = copy.copy(self)
        twin.alive = alive
        return twin

    def allowed(self, queries: Floats, own: Ints | None, where: Flags | None) -> tuple[Floats, Allowed]:
        """Split queries into their features and their conditions, given a mask of the whole table."""
        mask = self.alive
        if where is not None:
            where = where[self.start : self.start + len(self.features)]
            mask = where if mask is None else where & mask
        width, keys = len(self.plan.terms), self.voters.keys
        groups = None if self._groups is None else Groups(queries[:, -1], self._groups)
        allowed = Allowed(own, groups, keys and queries[:, width : width + len(keys.limits)], mask)
        if queries is self.features:  # the index has a fast path for its own rows
            return self.index.rows, allowed
        return queries if queries.shape[1] == width else queries[:, :width], allowed

    @property
    def slot_mask(self) -> Flags | None:
        """Which slots have rows that are not removed, unless all do."""
        if self.alive is None or not self._distinct:
            return self.alive
        return None if (mask := self.alive[self._distinct.firsts]).all() else mask

    @cached_property
    def index(self) -> Index:
        """The index of all rows."""
        return Index(self.plan, self.features) if self._distinct else self.voters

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


def alive_in(shards: Sequence[Any]) -> Flags | None:
    """Tell which rows of some shards have not been removed, unless none has."""
    if all(shard.alive is None for shard in shards):
        return None
    return np.concatenate([np.ones(len(own.features), np.bool_) if own.alive is None else own.alive for own in shards])


def _slots(columns: list[NDArray[Any]], kept: Ints | None) -> Distinct | None:
    if kept is None:
        return distinct_rows(*columns)
    each = np.arange(len(kept))
    among = distinct_rows(*(array[kept] for array in columns)) or Distinct(each, np.ones_like(each), each)
    inverse = np.full(len(columns[0]), -1)
    inverse[kept] = among.inverse
    return Distinct(kept[among.firsts], among.sizes, inverse)
