"""Match rows of features by any of the methods."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan
from nearkin.matching.candidates import Candidates
from nearkin.matching.greedy import match_greedily
from nearkin.matching.limits import Limits
from nearkin.matching.optimal import match_optimally
from nearkin.matching.replacement import Links, links_of, match_with_replacement

METHODS = {"optimal": match_optimally, "greedy": match_greedily}


class Rules(NamedTuple):
    """The options of `match` that say how rows are handed out."""

    k: int
    method: str
    replace: bool
    min_overlap: float


class Assignment(NamedTuple):
    """Who got which rows. Cases and pool rows each count from 0."""

    pairs: Links
    shares: Links  # the same, but with all tied rows where those share a place
    matched: Ints
    pool_weights: Floats


class Matcher:
    """Matches the first `size` rows to the rest. The searches settle ties by position, so it shuffles the rows.

    `turns` is the order in which greedy cases choose, if not their own.
    """

    def __init__(self, size: int, limits: Limits, rules: Rules, rng: Generator, turns: Ints | None = None) -> None:
        self.size, self.rules, self._rng = size, rules, rng
        if rules.replace or rules.method != "greedy":
            turns = rng.permutation(size)
        self._cases, self._pool = (
            np.arange(size) if turns is None else turns,
            rng.permutation(len(limits.strata) - size),
        )
        self._order = np.append(self._cases, size + self._pool)
        self._limits = limits.take(self._order)

    def match(self, plan: Plan, features: Floats) -> Assignment:
        """Match the rows under a distance."""
        k, method, replace, min_overlap = self.rules
        candidates = Candidates(plan, features.take(self._order, axis=0), self.size, self._limits, min_overlap)
        if replace:
            chosen, shares = match_with_replacement(candidates, k, self._pool, self._rng)
        else:
            chosen = METHODS[method](candidates, k)
        # Shuffle the matches among equal cases.
        twins = candidates.twins
        chosen[np.argsort(twins, kind="stable")] = chosen[np.lexsort([self._rng.random(self.size), twins])]
        pairs = self._unshuffled(links_of(chosen))
        shares = self._unshuffled(shares) if replace else pairs
        weights = np.bincount(shares.rows, shares.weights, len(self._pool)).astype(np.float64, copy=False)
        return Assignment(pairs, shares, np.sort(self._cases[(chosen >= 0).any(axis=1)]), weights)

    def _unshuffled(self, links: Links) -> Links:
        return Links(self._cases[links.cases], self._pool[links.rows], links.weights)
