"""Order the distances by one score, and test every pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from nearkin.arrays import Floats
from nearkin.evaluation import statistics
from nearkin.evaluation.candidates import BLIND


class Pair(NamedTuple):
    """The test of whether two distances differ."""

    first: str
    second: str
    difference: float  # the first's mean score less the second's
    statistic: float
    p: float
    p_adjusted: float
    significant: bool


@dataclass(frozen=True)
class Ranking:
    """One score of each distance and baseline, on the same folds or the same tables."""

    samples: Mapping[str, Floats]
    sign: int  # -1 if less is better
    bounds: tuple[float, float]  # of the score
    test_share: float | None  # None if the samples are whole tables, which are independent
    correction: str | None
    alpha: float

    @cached_property
    def means(self) -> dict[str, float]:
        """The mean score of each."""
        return {name: float(values.mean()) for name, values in self.samples.items()}

    @cached_property
    def distances(self) -> list[str]:
        """All but the blind baseline, best first: by mean score on one table, and by mean rank across several."""
        names = [name for name in self.samples if name not in BLIND]
        ranks = dict(zip(names, statistics.mean_ranks(self._matrix(names)), strict=True))
        return sorted(
            names, key=lambda x: (0 if self.test_share else ranks[x], -self.sign * float(f"{self.means[x]:.12g}"))
        )

    @property
    def blind(self) -> str:
        """The baseline that ignores the columns."""
        return next(name for name in self.samples if name in BLIND)

    def _matrix(self, names: Sequence[str]) -> Floats:
        return self.sign * np.column_stack([self.samples[name] for name in names])

    def interval(self, name: str) -> tuple[float, float]:
        """Return the confidence interval of a mean score, within what the score can be."""
        margin = statistics.margin(self.samples[name], self.test_share or 0.0, 1 - self.alpha)
        low, high = np.clip(self.means[name] + np.array([-margin, margin]), *self.bounds).tolist()
        return low, high

    @cached_property
    def friedman(self) -> statistics.Friedman | None:
        """The test of all `distances` together, which needs several tables."""
        if self.test_share or len(self.distances) < 2:
            return None
        return statistics.friedman(self._matrix(self.distances), self.alpha)

    @cached_property
    def pairs(self) -> list[Pair]:
        """All pairs of distances. Testing the best alone would ignore that it was picked for being ahead."""
        return self._tested(list(combinations(self.distances, 2)))

    @cached_property
    def against_blind(self) -> list[Pair]:
        """Each distance against the blind baseline. This is another question, so it is corrected on its own."""
        return self._tested([(name, self.blind) for name in self.distances])

    def _tested(self, pairs: Sequence[tuple[str, str]]) -> list[Pair]:
        differences = [self.samples[first] - self.samples[second] for first, second in pairs]
        for (first, _), diffs in zip(pairs, differences, strict=True):
            diffs[np.abs(diffs) <= 1e-12 * np.abs(self.samples[first])] = 0  # equal but for rounding
        share = self.test_share
        outcomes = [
            statistics.corrected_t(diffs, share) if share else statistics.wilcoxon(diffs) for diffs in differences
        ]
        adjusted = statistics.adjust([outcome.p for outcome in outcomes], self.correction).tolist()
        return [
            Pair(*pair, float(diffs.mean()), *outcome, p, p < self.alpha)
            for pair, diffs, outcome, p in zip(pairs, differences, outcomes, adjusted, strict=True)
        ]

    def is_ahead(self, pair: Pair) -> bool:
        """Tell whether a pair's first is significantly the better."""
        if self.test_share:
            return pair.significant and self.sign * pair.difference > 0
        diffs = self.sign * (self.samples[pair.first] - self.samples[pair.second])
        return pair.significant and float(np.sign(diffs) @ rankdata(np.abs(diffs))) > 0
