"""The searches that list rows: the k nearest, and those within a radius."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.engine.search.index import fill_positions
from nearkin.engine.topk import IN_REGISTERS
from nearkin.neighbors.shard import IndexedRows
from nearkin.rows import Queries
from nearkin.table import Table

MIN_OVERLAP = 0.5

Lists: TypeAlias = tuple[Floats, Ints]  # distances and positions, by (query, rank)
SparseLists: TypeAlias = tuple[Floats, Ints, Ints]  # distances, positions and offsets, as in a CSR matrix


@dataclass
class Question:
    """What every `Search` has."""

    by_features_alone: ClassVar[bool] = False

    encoder: Callable[[Table], Floats]
    min_overlap: float

    def encode(self, table: Table) -> Floats:
        return self.encoder(table)


@dataclass
class Listing(Question):
    """A search that lists rows."""

    radius: float
    where: Flags | None  # of all fitted rows

    def _conditions(self, shard: IndexedRows, queries: Queries) -> tuple[Floats, dict[str, Any], Flags | None]:
        """Return the arguments of a search of the index. If queries are removed rows, also tell which are not."""
        own = queries.own_rows(shard)
        whole = own is not None and len(own) == len(shard.features)
        features, allowed = shard.allowed(shard.features if whole else queries.features, own, self.where)
        asking = None if own is None or shard.alive is None else shard.alive[own]
        if asking is not None:
            features, allowed = features[asking], allowed.of_queries(np.flatnonzero(asking))
        return features, {"radius": self.radius, "min_overlap": self.min_overlap, "allowed": allowed}, asking


@dataclass
class Nearest(Listing):
    """The k nearest rows, by distance and then position. Where too few can be compared, the distances are NaN."""

    width: int
    filled: bool  # whether positions at NaN are those that a stable sort would list, and not -1

    @property
    def example(self) -> Lists:
        """The result for no queries."""
        return np.empty((0, self.width)), np.empty((0, self.width), np.int64)

    def ask(self, shard: IndexedRows, queries: Queries) -> Lists:
        features, options, asking = self._conditions(shard, queries)
        distances, positions = shard.index.nearest(features, min(self.width, len(shard.features)), **options)
        if asking is not None:
            places = np.where(asking, np.cumsum(asking), 0)
            distances, positions = np.insert(distances, 0, np.nan, 0)[places], np.insert(positions, 0, -1, 0)[places]
        if shard.start:
            np.add(positions, shard.start, out=positions, where=positions >= 0)
        return distances, positions

    def merge(self, answers: Sequence[Lists]) -> Lists:
        if len(answers) == 1:
            return answers[0]
        distances, positions = (np.concatenate(arrays, axis=1) for arrays in zip(*answers, strict=True))
        best = np.argsort(distances, axis=1, kind="stable")[:, : self.width]  # shards come in the order of their rows
        return np.take_along_axis(distances, best, axis=1), np.take_along_axis(positions, best, axis=1)

    def finish(self, answer: Lists, queries: Queries) -> Lists:
        distances, positions = answer
        return distances, fill_positions(positions, queries.start) if self.filled else positions


@dataclass
class Within(Listing):
    """The rows within a radius, by distance and then position."""

    width: ClassVar[int] = IN_REGISTERS

    split: bool  # whether the result is an array for each query, and not `SparseLists`

    def ask(self, shard: IndexedRows, queries: Queries) -> SparseLists:
        features, options, asking = self._conditions(shard, queries)
        distances, positions, offsets = shard.index.within(features, **options)
        offsets = offsets if asking is None else offsets[np.append(0, np.cumsum(asking))]
        return distances, positions + shard.start if shard.start else positions, offsets

    def merge(self, answers: Sequence[SparseLists]) -> SparseLists:
        distances, positions, offsets = zip(*answers, strict=True)
        queries = np.concatenate([np.repeat(np.arange(len(own) - 1), np.diff(own)) for own in offsets])
        order = np.lexsort((joined := np.concatenate(distances), queries))
        return joined[order], np.concatenate(positions)[order], np.sum(offsets, axis=0)

    def finish(self, answer: SparseLists, queries: Queries) -> tuple[NDArray[Any], ...]:
        distances, positions, offsets = answer
        return (_ragged(distances, offsets), _ragged(positions, offsets)) if self.split else answer


def _ragged(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """Return an array of the arrays between the offsets."""
    bounds = offsets.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, bounds, bounds[1:])), object, len(bounds) - 1)
