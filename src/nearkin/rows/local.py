"""Rows in memory: one partition and one shard, on which work is done at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.engine.distinct import distinct_rows
from nearkin.engine.runtime.threads import run_blocks
from nearkin.features.summary import Observed, observe
from nearkin.rows.protocols import NeighborIndex, Parts, Queries, Result, Rows, Search, Shard, Value, concatenated
from nearkin.table import Kinds, Schema, Table, TableLike, Target
from nearkin.table.frames import FRAMELESS
from nearkin.table.records import tier_start
from nearkin.table.targets import one_for_each_row

_READ_ON_THREADS_FROM = 20_000  # rows


@dataclass(slots=True)
class Whole(Parts[Value]):
    """The value of the only partition."""

    value: Any

    def map(self, work: Callable[[Value], Result]) -> "Whole[Result]":
        return Whole(work(self.value))

    def kept(self) -> Self:
        return self

    def reduce(self, merge: Callable[[list[Value]], Value]) -> Value:
        return self.value

    def take(self, positions: Ints | None) -> Value:
        return self.value if positions is None else self.value[positions]

    def joined(self, example: Any) -> Any:
        return self.value


class LocalIndex(NeighborIndex):
    """The fitted rows in one shard, and any added rows in a few more. Queries on Dask each get a copy of it."""

    in_memory = True

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = list(shards)

    @property
    def shard(self) -> Shard:
        """All rows as one shard."""
        if len(shards := self.shards) > 1:
            self.shards = shards = [shards[0].followed_by(shards[1:])]
        return shards[0]

    def gathered(self) -> Self:
        return self

    def with_rows(self, features: Floats, payload: NDArray[Any] | None) -> "LocalIndex":
        """Return the index with further rows."""
        shards = [*self.shards, self.shards[-1].next(features, payload)]
        first = tier_start([len(shard.features) for shard in shards])
        return LocalIndex([*shards[:first], shards[first].followed_by(shards[first + 1 :])])

    def without(self, positions: Ints) -> "LocalIndex":
        """Return the index in which some rows are removed."""
        shards = self.shards
        parts = np.split(positions := np.sort(positions), np.searchsorted(positions, [own.start for own in shards[1:]]))
        return LocalIndex(
            [own.without(rows - own.start) if len(rows) else own for own, rows in zip(shards, parts, strict=True)]
        )

    def search(self, queries: Rows | None, search: Search) -> Parts[Any]:
        if queries is None:
            return Whole(self._answer(search, Queries(self.shard.features, start=0)))
        return queries.map(partial(self._search, search))

    def _search(self, search: Search, table: Table) -> Any:
        features = search.encode(table)
        if search.by_features_alone and (distinct := distinct_rows(features)):
            return self._answer(search, Queries(features[distinct.firsts]))[distinct.inverse]
        return self._answer(search, Queries(features))

    def _answer(self, search: Search, queries: Queries) -> Any:
        answers = [search.ask(shard, queries) for shard in self.shards]
        return search.finish(answers[0] if len(answers) == 1 else search.merge(answers), queries)


class LocalRows(Rows):
    """A table in memory. Its sample is the whole of it."""

    in_memory = True

    def __init__(self, table: Table) -> None:
        self.head = table

    def __len__(self) -> int:
        return len(self.head)

    def anew(self) -> Self:
        return self

    def fit_schema(self, kinds: Kinds) -> Schema:
        table = self.head
        if kinds is None and len(table) >= _READ_ON_THREADS_FROM and table.library not in FRAMELESS:
            run_blocks(self._read, range(len(table.names)))
        return Schema.fit(table, kinds)

    def _read(self, position: int) -> None:
        with suppress(TypeError, ValueError):  # the error comes again if the column turns out to be needed
            self.head.column(position)

    def summarize(self, schema: Schema, codes: Parts[Ints] | None = None, classes: int = 0) -> Sequence[Observed]:
        return observe(schema, self.head, Target(codes.take(None), classes) if codes else None)

    def map(self, work: Callable[..., Result], *beside: Parts[Any]) -> Parts[Result]:
        return Whole(work(self.head, *(parts.reduce(concatenated) for parts in beside)))

    def map_table(
        self, work: Callable[..., TableLike], beside: Parts[Any], new_labels: Mapping[int, Collection[Any]]
    ) -> TableLike:
        return work(self.head, beside.reduce(concatenated))

    def beside(self, what: str, values: Any) -> Parts[Any]:
        return Whole(one_for_each_row(what, values, len(self)))

    def sample(self, rng: np.random.Generator | None = None) -> None:
        return None

    def take(self, positions: Ints | None) -> Table:
        return self.head if positions is None else self.head.take(positions)

    def index(
        self,
        encode: Callable[[Table], Floats],
        build: Callable[[int, Floats, NDArray[Any] | None], Shard],
        payload: Parts[NDArray[Any]] | None = None,
    ) -> LocalIndex:
        return LocalIndex([build(0, encode(self.head), payload.take(None) if payload else None)])
