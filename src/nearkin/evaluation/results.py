"""The results of a comparison as tidy tables."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.evaluation.candidates import BLIND
from nearkin.evaluation.ranking import Ranking
from nearkin.evaluation.scores import Score
from nearkin.evaluation.statistics import Friedman
from nearkin.evaluation.trial import Trial
from nearkin.evaluation.verdict import verdict
from nearkin.messages import listing
from nearkin.table import Frame, TableLike, tidy_table


class Results:
    """The tables of a `Comparison`, each built when it is first read.

    Attributes:
        score: The name of the score that ranks.
        score_title: That score in words.
        lower_is_better: Whether that score is an error.
        k: The number of neighbours at which distances are ranked, or None if the estimator chose.
        alpha: The level of significance.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        scorers: Mapping[str, Any],
        ks: Sequence[int | None],
        k: int | None,
        correction: str | None,
        alpha: float,
        library: str,
    ) -> None:
        self._trials, self._ks, self._correction, self.alpha, self._library = trials, ks, correction, alpha, library
        self._spell: Callable[[object], str] = str  # a command spells the options in a reason its own way
        self._signs = {name: each.sign if isinstance(each, Score) else 1 for name, each in scorers.items()}
        self._bounds = {name: each.bounds for name, each in scorers.items() if isinstance(each, Score)}
        self.score, first = next(iter(scorers.items()))
        self.score_title = first.title if isinstance(first, Score) else self.score
        self.lower_is_better = self._signs[self.score] < 0
        self._methods = [name for name in trials[0].samples if all(name in trial.samples for trial in trials)]
        self._chose_k = k is None and len(ks) > 1
        self._at = self._best_k() if k is None else ks.index(k)
        self.k = ks[self._at]
        self._rankings = {score: self._ranking(score, self._at) for score in scorers}

    def _ranking(self, score: str, at: int) -> Ranking:
        by_table = {name: [trial.samples[name][score][:, at] for trial in self._trials] for name in self._methods}
        alone = len(self._trials) == 1
        samples = {name: each[0] if alone else np.array([*map(np.mean, each)]) for name, each in by_table.items()}
        share = self._trials[0].test_share if alone else None
        bounds = self._bounds.get(score, (-math.inf, math.inf))
        return Ranking(samples, self._signs[score], bounds, share, self._correction, self.alpha)

    def _best_k(self) -> int:
        """Choose one k for all, as giving each distance its own would flatter those that vary most."""
        means = [sum(self._ranking(self.score, at).means.values()) for at in range(len(self._ks))]
        return int(np.argmax(self._signs[self.score] * np.array(means)))

    @property
    def ranking(self) -> Ranking:
        """The order of the distances by the first score, with its tests."""
        return self._rankings[self.score]

    @property
    def _order(self) -> list[str]:
        return [*self.ranking.distances, self.ranking.blind]

    def _table(self, lines: Iterable[Mapping[str, Any]]) -> TableLike:
        lines = list(lines)
        return tidy_table(list(lines[0]), ([*line.values()] for line in lines), self._library)

    @property
    def best(self) -> str:
        """The name of the distance that came first, significantly or not."""
        return self.ranking.distances[0]

    @cached_property
    def verdict(self) -> str:
        """What the comparison shows, in a few plain sentences."""
        return verdict(self.ranking, self.score_title, self.k)

    @property
    def friedman(self) -> Friedman | None:
        """Friedman's test and the critical difference, if there are several tables. Ranks follow `summary`."""
        return self.ranking.friedman

    @cached_property
    def notes(self) -> list[str]:
        """What was done about missing values, rare classes and the like."""
        notes = _naming_tables(self._trials, [trial.notes for trial in self._trials])
        if partial := dict.fromkeys(
            name for trial in self._trials for name in trial.samples if name not in self._methods
        ):
            notes.append(f"Scored, but not ranked, as they don't apply to every table: {listing(partial)}.")
        if self._chose_k:
            notes.append(f"Distances are ranked at k = {self.k}, which was best on average over all of them.")
        return notes

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The reason for each distance that doesn't apply. With several tables, that of the first such table."""
        reasons: dict[str, str] = {}
        for trial in self._trials:
            for name, reason in trial.skipped.items():
                reasons.setdefault(name, f"On {trial.name!r}: " * (len(self._trials) > 1) + self._spell(reason))
        return reasons

    @cached_property
    def scores(self) -> Frame:
        """Every score, with a line for each `table`, `metric`, `k` and `fold`."""
        return self._table(
            {"table": trial.name, "metric": name, "k": k, "fold": fold}
            | {score: float(values[fold, at]) for score, values in scores.items()}
            for trial in self._trials
            for name, scores in trial.scores.items()
            for at, k in enumerate(self._ks)
            for fold in range(trial.folds)
        )

    @cached_property
    def summary(self) -> Frame:
        """The mean scores at `k`, best `metric` first, with the interval of the first score from `low` to `high`."""
        return self._table(self._summary_lines())

    def _summary_lines(self) -> list[dict[str, Any]]:
        ranks = dict(zip(self._order, self.friedman.mean_ranks.tolist(), strict=False)) if self.friedman else {}
        return [
            {"metric": name}
            | ({"mean_rank": ranks.get(name, math.nan)} if ranks else {})
            | {self.score: self.ranking.means[name]}
            | dict(zip(("low", "high"), self.ranking.interval(name), strict=True))
            | {score: ranking.means[name] for score, ranking in self._rankings.items()}
            for name in self._order
        ]

    @cached_property
    def tests(self) -> Frame:
        """The test of each pair at `k`, for each `score`: the corrected t on one table, Wilcoxon's across several."""
        return self._table(
            {"score": score, "test": "corrected t" if ranking.test_share else "wilcoxon"} | pair._asdict()
            for score, ranking in self._rankings.items()
            for pair in ranking.pairs + ranking.against_blind
        )

    @cached_property
    def by_table(self) -> Frame:
        """The mean scores at `k`, with a line for each `table` and `metric`."""
        return self._table(
            {"table": trial.name, "metric": name}
            | {score: float(values[:, self._at].mean()) for score, values in scores.items()}
            for trial in self._trials
            for name, scores in trial.samples.items()
        )

    @cached_property
    def by_k(self) -> Frame:
        """The mean scores, with a line for each `metric` and `k`."""
        means = [{score: self._ranking(score, at).means for score in self._signs} for at in range(len(self._ks))]
        return self._table(
            {"metric": name, "k": k} | {score: values[name] for score, values in scores.items()}
            for name in self._order
            for k, scores in zip(self._ks, means, strict=True)
        )

    @cached_property
    def recalls(self) -> Frame:
        """The `recall` at `k` over all folds, with a line for each `table`, `metric` and `class`, and its `rows`."""
        lines = (
            (trial.name, name, label, rows, float(recall))
            for trial in self._trials
            for name in self._order
            if trial.recalls
            for (label, rows), recall in zip(trial.class_sizes.items(), trial.recalls[name][self._at], strict=True)
        )
        return tidy_table(("table", "metric", "class", "rows", "recall"), lines, self._library)

    @cached_property
    def columns(self) -> Frame:
        """Each `column`'s `kind`, share of missing values (`gaps`), and for categories `cramers_v` and its `p`."""
        return self._table({"table": trial.name} | column for trial in self._trials for column in trial.columns)

    @cached_property
    def weights(self) -> Frame:
        """The mean `weight` over the folds, with a line for each `table`, `metric` and `column` that is used."""
        return self._table(
            {"table": trial.name, "metric": name, "column": column, "weight": weight}
            for trial in self._trials
            for name, weights in trial.weights.items()
            if name not in BLIND
            for column, weight in weights.items()
        )


def _naming_tables(trials: Sequence[Trial], notes: Sequence[Sequence[str]]) -> list[str]:
    """Give each note once, after the tables that it is about."""
    tables: dict[str, list[str]] = {}
    for trial, own in zip(trials, notes, strict=True):
        for note in own:
            tables.setdefault(note, []).append(trial.name)
    return [note if len(trials) == 1 else f"On {listing(names)}: {note}" for note, names in tables.items()]
