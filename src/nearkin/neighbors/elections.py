"""The search in which neighbours vote."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nearkin.neighbors.questions import Question
from nearkin.neighbors.ties import Neighbors, merged
from nearkin.neighbors.trend import Trend
from nearkin.neighbors.voters import Voters
from nearkin.rows import Queries


@dataclass
class Poll(Question):
    """A question to each query's k nearest rows and their ties."""

    width: int  # k
    trend: Trend | None

    def merge(self, answers: Sequence[Iterable[Neighbors]]) -> list[Neighbors]:
        return merged(answers, self.width)

    def _with_trends(self, answer: Iterable[Neighbors], queries: Queries) -> Iterator[Neighbors]:
        trends = self.trend(queries.features) if self.trend else None
        return (found if trends is None else found.with_query_trends(trends) for found in answer)


@dataclass
class Election(Poll):
    """An outcome for each query."""

    by_features_alone: ClassVar[bool] = True

    classes: int
    count: Callable[[Neighbors], NDArray[Any]]
    default: NDArray[Any]  # the outcome without any neighbour
    with_variances: bool = False

    def ask(self, shard: Voters, queries: Queries) -> Iterable[Neighbors]:
        own, options = queries.own_rows(shard), (None, self.classes, self.with_variances)
        return shard.voters_of(queries.features, self.width, self.min_overlap, own, *options)

    def finish(self, answer: Iterable[Neighbors], queries: Queries) -> NDArray[Any]:
        counted = [(found.queries, self.count(found)) for found in self._with_trends(answer, queries)]
        if counted and len(counted[0][0]) == len(queries.features):
            return counted[0][1]
        outcomes = np.full((len(queries.features), *self.default.shape), self.default)
        while counted:
            ids, own = counted.pop()
            outcomes[ids] = own
        return outcomes
