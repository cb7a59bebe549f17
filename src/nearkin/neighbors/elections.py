"""The searches in which neighbours vote: for a prediction, and for the table that explains it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Ints
from nearkin.engine.distinct import row_hashes
from nearkin.engine.votes import base_shares
from nearkin.neighbors.questions import Question
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import Neighbors, merged
from nearkin.neighbors.votes import Voting, ballot_of
from nearkin.rows import Queries

_RECORD = np.dtype([("position", int), ("hash", np.uint64), ("target", float)])
_LINE = np.dtype(
    [("query", int), ("neighbor", int), ("distance", float), ("target", float), ("count", int), ("share", float)]
)


@dataclass
class Election(Question):
    """An outcome for each query, counted from its k nearest rows and their ties."""

    by_features_alone: ClassVar[bool] = True

    width: int  # k
    classes: int
    count: Callable[[Neighbors], NDArray[Any]]
    default: NDArray[Any]  # the outcome without any neighbour

    def ask(self, shard: IndexedRows, queries: Queries) -> Iterable[Neighbors]:
        own = queries.own_rows(shard)
        return shard.voters_of(queries.features, self.width, self.min_overlap, own, least_width=self.classes)

    def merge(self, answers: Sequence[Iterable[Neighbors]]) -> list[Neighbors]:
        return merged(answers, self.width)

    def finish(self, answer: Iterable[Neighbors], queries: Queries) -> NDArray[Any]:
        counted = [(found.queries, self.count(found)) for found in answer]
        if counted and len(counted[0][0]) == len(queries.features):
            return counted[0][1]
        outcomes = np.full((len(queries.features), *self.default.shape), self.default)
        while counted:
            ids, own = counted.pop()
            outcomes[ids] = own
        return outcomes


@dataclass
class Explanation(Question):
    """The votes behind each prediction, with one line for equal rows. The prior's votes come last, at position -1."""

    voting: Voting

    @property
    def width(self) -> int:
        return self.voting.k

    def ask(self, shard: IndexedRows, queries: Queries) -> Iterable[Neighbors]:
        return shard.voters_of(queries.features, self.width, self.min_overlap, give=partial(_records, shard))

    def merge(self, answers: Sequence[Iterable[Neighbors]]) -> list[Neighbors]:
        return merged(answers, self.width)

    def finish(self, answer: Iterable[Neighbors], queries: Queries) -> tuple[Ints, NDArray[np.void]]:
        """Return each query's number of lines, and the lines."""
        base, smoothed = np.atleast_1d(self.voting.base), np.ones(len(queries.features))
        parts = []
        for found in answer:
            ballot = ballot_of(found, self.width, self.voting.weighting)
            smoothed[found.queries] = base_shares(ballot, self.voting.smoothing)
            parts.append(self._lines(found, ballot.shares * (1 - smoothed[found.queries, None])))
        queries_at, classes = np.nonzero(np.outer(smoothed, np.ones(len(base))))
        targets, shares = (classes, base[classes]) if self.voting.base.ndim else (base[classes], np.ones(len(classes)))
        lines = np.concatenate([*parts, _table(queries_at, -1, np.nan, targets, 0, smoothed[queries_at] * shares)])
        lines = lines[np.lexsort((lines["neighbor"], lines["distance"], lines["query"]))]
        return np.bincount(lines["query"], minlength=len(smoothed)), lines

    def _lines(self, found: Neighbors, shares: NDArray[Any]) -> NDArray[np.void]:
        voting = found.within(self.width)
        records, queries = found.values[voting], np.repeat(found.queries, voting.sum(axis=1))
        sizes = found.row_counts[voting]
        keys = row_hashes(queries, records["hash"], *[records["target"]] * self.voting.base.ndim)
        _, firsts, lines = np.unique(keys, return_index=True, return_inverse=True)
        counts, targets = np.bincount(lines, sizes), records["target"][firsts]
        means = targets + np.bincount(lines, sizes * (records["target"] - targets[lines])) / counts
        positions, distances = records["position"][firsts], found.distances[voting][firsts]
        return _table(queries[firsts], positions, distances, means, counts, np.bincount(lines, shares[voting]))


def _records(shard: IndexedRows, slots: Ints) -> NDArray[np.void]:
    distinct, inverse = np.unique(slots.ravel(), return_inverse=True)
    columns = shard.positions(distinct), row_hashes(shard.voters.rows[distinct]), shard.values[distinct]
    return np.rec.fromarrays(columns, _RECORD)[inverse].reshape(slots.shape)


def _table(queries: Ints, *columns: Any) -> NDArray[np.void]:
    lines = np.empty(len(queries), _LINE)
    for name, column in zip(_LINE.names or (), (queries, *columns), strict=True):
        lines[name] = column
    return lines
