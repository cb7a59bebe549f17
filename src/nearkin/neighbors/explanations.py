"""The search for the votes behind each prediction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.engine.distinct import row_hashes
from nearkin.neighbors.elections import Poll
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.voters import Voters
from nearkin.neighbors.votes import Tally, Voting
from nearkin.rows import Queries

_CAUSES = 3  # the most columns that are named for an adjustment
_LEAST_CAUSE = 0.2  # of the greatest
_LINE = np.dtype(
    [
        *((name, int) for name in ("query", "neighbor", "count")),
        *((name, float) for name in ("distance", "target", "share", "adjusted")),
        ("causes", np.int32, _CAUSES),  # positions among the trend's fields, or -1
    ]
)


@dataclass
class Explanation(Poll):
    """The votes behind each prediction, with one line for equal rows. The prior's votes come last, at position -1.

    For a number, `adjusted` is the adjusted target. For a class, it is the factor by which the share was multiplied.
    """

    voting: Voting

    def ask(self, shard: Voters, queries: Queries) -> Iterable[Neighbors]:
        effects = self.trend.effects(queries.features[:0]).shape[1:] if self.trend else (0, 0)
        record = np.dtype([("position", int), ("hash", np.uint64), ("target", float), ("effects", float, effects)])
        give, least_width = partial(self._records, shard, record), self.width * record.itemsize // 16
        return shard.voters_of(queries.features, self.width, self.min_overlap, give=give, least_width=least_width)

    def _records(self, shard: Voters, record: np.dtype[np.void], slots: Ints) -> NDArray[np.void]:
        distinct, inverse = np.unique(slots.ravel(), return_inverse=True)
        records = np.empty(len(distinct), record)
        records["position"], records["target"] = shard.positions(distinct), shard.values[distinct]
        records["hash"] = row_hashes(shard.voters.rows[distinct])
        if self.trend:
            records["effects"] = self.trend.effects(shard.inputs(distinct))
        return records[inverse].reshape(slots.shape)

    def finish(self, answer: Iterable[Neighbors], queries: Queries) -> tuple[Ints, NDArray[np.void]]:
        """Return each query's number of lines, and the lines."""
        parts, alone = [], np.ones(len(queries.features), np.bool_)
        for found in self._with_trends(answer, queries):
            targets = found.values["target"].astype(np.int64 if self.voting.base.ndim else np.float64)
            tally = self.voting.tally(voters := found._replace(values=targets))
            parts.append(self._neighbor_lines(voters, found.values, tally, queries.features[found.queries]))
            parts.append(
                self._prior_lines(found.queries, tally.prior_shares, tally.prior, tally.factors, tally.clipped)
            )
            alone[found.queries] = False
        base, weights, ids = self.voting.base, self.voting.class_weights, np.flatnonzero(alone)
        parts.append(
            self._prior_lines(ids, np.ones(len(ids)), base, 1 if weights is None else weights / (base @ weights), 0)
        )
        lines = np.concatenate(parts)
        lines = lines[np.lexsort((lines["neighbor"], lines["distance"], lines["query"]))]
        return np.bincount(lines["query"], minlength=len(alone)), lines

    def _prior_lines(self, ids: Ints, shares: Floats, prior: Floats, factors: Any, clipped: Any) -> NDArray[np.void]:
        base = self.voting.base
        lines = np.zeros((len(ids), base.size), _LINE)
        lines["query"], lines["neighbor"], lines["distance"], lines["causes"] = ids[:, None], -1, np.nan, -1
        if base.ndim:
            lines["target"], lines["adjusted"] = np.arange(base.size), factors
            lines["share"] = shares[:, None] * prior * factors
        else:
            lines["target"], lines["adjusted"] = base, prior + np.reshape(clipped, (-1, 1))
            lines["share"] = shares[:, None]
        return lines[shares > 0].ravel()

    def _neighbor_lines(self, found: Neighbors, records: NDArray[Any], tally: Tally, features: Floats) -> NDArray[Any]:
        voting, shares = found.within(self.width), tally.ballot.shares * (1 - tally.prior_shares[:, None])
        if self.voting.base.ndim:
            adjusted = np.take_along_axis(np.broadcast_to(tally.factors, tally.outcomes.shape), found.values, axis=1)
            shares *= adjusted
        else:
            adjusted = tally.adjusted(found)
        queries, records, sizes = voting.nonzero()[0], records[voting], found.row_counts[voting]
        keys = row_hashes(queries, records["hash"], *[records["target"]] * self.voting.base.ndim)
        _, firsts, at = np.unique(keys, return_index=True, return_inverse=True)
        weights = sizes * found.weights[voting] if len(found.weights) else sizes

        lines = np.empty(len(firsts), _LINE)
        lines["query"], lines["neighbor"] = found.queries[queries[firsts]], records["position"][firsts]
        lines["count"], lines["share"] = np.bincount(at, sizes), np.bincount(at, shares[voting])
        lines["distance"], lines["causes"] = found.distances[voting][firsts], -1
        for name, values in ("target", records["target"]), ("adjusted", adjusted[voting]):
            first = values[firsts]  # relative to which the mean of equal values is exact
            lines[name] = first + np.bincount(at, weights * (values - first[at])) / np.bincount(at, weights)
        if self.trend:
            effects = self.trend.effects(features)
            lines["causes"] = _causes(effects[queries[firsts]] - records["effects"][firsts])
        return lines


def _causes(differences: Floats) -> Ints:
    """Return the columns with the greatest differences of effect, which are by (line, column, outcome)."""
    sizes = np.pad(abs(differences).sum(axis=2), [(0, 0), (0, _CAUSES)])
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :_CAUSES]
    sizes = np.take_along_axis(sizes, order, axis=1)
    return np.where(sizes > _LEAST_CAUSE * sizes[:, :1], order, -1)


def named_causes(causes: Ints, names: Sequence[Any]) -> NDArray[np.object_]:
    """Return each line's causes as text."""
    keys = np.ravel_multi_index(tuple(causes.T + 1), (len(names) + 1,) * _CAUSES)
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([", ".join(str(names[at]) for at in own if at >= 0) for own in causes[firsts]], object)[inverse]
