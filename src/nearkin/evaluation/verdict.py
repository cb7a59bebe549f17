"""Say in plain words what a ranking shows."""

import math
from collections.abc import Sequence

from nearkin.evaluation.ranking import Ranking
from nearkin.messages import counted
from nearkin.report.cells import shown_number


def verdict(ranking: Ranking, score: str, k: int | None) -> str:
    """Return a few sentences on the best distance, and on whether its lead is more than chance."""
    best = ranking.distances[0]
    count, (low, high) = len(ranking.samples[best]), ranking.interval(best)
    setting = "" if k is None else f" with {counted(k, 'neighbour')}"
    value = shown_number(ranking.means[best])
    if math.isnan(low):
        return f"The best {score}{setting} is that of {best}, {value}. One fold is too few to test any difference."
    value += f" ({100 * (1 - ranking.alpha):g}% interval {shown_number(low)} to {shown_number(high)})"
    if ranking.test_share:
        tied = [name for name in ranking.distances if math.isclose(ranking.means[name], ranking.means[best])]
        lead = f"The best {score} over {count} folds{setting} is that of {_joined(tied)}: {value}."
    else:
        lead = f"The best mean rank over {count} tables{setting} is that of {best}, with a mean {score} of {value}."
    sentences = [lead, _on_pairs(ranking), _on_friedman(ranking), _on_baseline(ranking)]
    return " ".join(filter(None, sentences))


def _joined(names: Sequence[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def _on_pairs(ranking: Ranking) -> str:
    best, *others = ranking.distances
    if not others:
        return "No other distance applies."
    test = "corrected resampled t-test" if ranking.test_share else "Wilcoxon's test"
    correction = f"{ranking.correction.title()}'s correction" if ranking.correction else "uncorrected"
    method = f"({test}, {correction}, α = {ranking.alpha:g})"
    if not any(pair.significant for pair in ranking.pairs):
        tables, pairs = len(ranking.samples[best]), len(ranking.pairs) if ranking.correction else 1
        if not ranking.test_share and pairs * 2.0 ** (1 - tables) >= ranking.alpha:
            return f"No two distances differ significantly {method}, but {tables} tables are too few to tell."
        return f"No two distances differ significantly {method}, so this order may be chance."
    beaten = [pair.second for pair in ranking.pairs if pair.first == best and ranking.is_ahead(pair)]
    if beaten == others:
        return f"It is significantly better than every other distance {method}."
    if not beaten:
        return f"It is not significantly better than any other distance, though some of those differ {method}."
    rest = [name for name in others if name not in beaten]
    return f"It is significantly better than {_joined(beaten)}, but not than {_joined(rest, 'or')} {method}."


def _on_friedman(ranking: Ranking) -> str:
    if (test := ranking.friedman) is None:
        return ""
    if test.p >= ranking.alpha:
        return f"Friedman's test finds no difference in rank (p = {test.p:.2g})."
    diffs = test.mean_ranks - test.mean_ranks[0]
    behind = [name for name, diff in zip(ranking.distances, diffs, strict=True) if diff > test.critical_difference]
    lead = f"{ranking.distances[0]} leads {_joined(behind) if behind else 'no distance'}"
    return (
        f"Friedman's test finds that the ranks differ (p = {test.p:.2g}), and {lead} by more than the critical "
        f"difference of {test.critical_difference:.2f}."
    )


def _on_baseline(ranking: Ranking) -> str:
    pair = ranking.against_blind[0]
    baseline = f"the {ranking.blind} baseline ({shown_number(ranking.means[ranking.blind])})"
    if ranking.is_ahead(pair):
        return f"The best distance beats {baseline} significantly."
    if ranking.sign * pair.difference > 0:
        return f"The best distance is not significantly better than {baseline}."
    return f"The best distance does no better than {baseline}."
