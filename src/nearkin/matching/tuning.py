"""Tune the columns' weights for balance.

As in genetic matching, the rows are matched again and again, and the best balanced match is kept. But the weights that
are tuned are those of the *signed* differences: if the controls are too young, a younger row gets costlier and an older
one cheaper. Each weight is then the Lagrange multiplier of one line's balance, whose gradient is the imbalance itself,
so a few dozen matches are enough.

Means alone could be balanced by offsetting rows that are too low with rows that are too high, so a quantity's spread
and the shares in its quarters count too, though for less.
"""

import numpy as np

from nearkin.arrays import Floats
from nearkin.engine.plan import Plan, Term
from nearkin.matching.balance import Balance
from nearkin.matching.matcher import Assignment, Matcher

_ROUNDS = 8, 40  # at least and at most
_PAIRS = 80_000  # in all rounds together
_FIRST_STEP, _LONGEST_STEP = 1.0, 300.0  # weight for each standard deviation of imbalance
_FASTER, _SLOWER = 1.5, 0.5  # while a line's imbalance keeps its sign, and when that changes
_HEAVIEST = 10.0  # beyond which pairs get unlike for little balance
_OFFSET = 10.0  # standard deviations: large beside a pair's distance
_SHAPE = 0.15  # what a spread or a quarter's share counts beside a mean
_MOST_LINES = 6  # what all levels of a column count together, or a postcode would outweigh everything else
_ENOUGH = 0.02  # of the first imbalance


def match_tuned(matcher: Matcher, plan: Plan, features: Floats, balance: Balance) -> Assignment:
    """Return the match with the least mean imbalance. The plan must be Euclidean, in standard deviations."""
    best, lines = matcher.match(plan, features), balance.with_distributions()
    if len(plan.terms) == 1 or not (differences := _differences(lines, best)).any():
        return best
    counts = np.where(np.arange(len(lines)) < len(balance), np.minimum(1, _MOST_LINES / lines.levels), _SHAPE)
    least = first = (counts * np.abs(differences)).sum()
    weights, steps = np.zeros(len(lines)), _FIRST_STEP * counts
    plan = Plan.of([*plan.term_list, Term()], 2, mismatches=plan.mismatches)
    features = np.column_stack([features, np.zeros(len(features))])
    for _ in range(np.clip(_PAIRS // (matcher.size * matcher.rules.k), *_ROUNDS)):
        weights = np.clip(weights - steps * differences, -_HEAVIEST * counts, _HEAVIEST * counts)
        # With the cases far below the pool in a further feature, the distance is nearly linear in that feature's
        # signed difference, and a pair costs its squared distance plus its difference in these sums.
        sums = lines.weighted_sum(weights)
        offset = max(_OFFSET, np.sqrt(np.ptp(sums)))
        features[:, -1] = sums / (2 * offset)
        features[: matcher.size, -1] -= offset
        found = matcher.match(plan, features)
        last, differences = differences, _differences(lines, found)
        if (imbalance := (counts * np.abs(differences)).sum()) < least:
            best, least = found, imbalance
        if least <= _ENOUGH * first:
            break
        steps = np.minimum(steps * np.where(differences * last < 0, _SLOWER, _FASTER), _LONGEST_STEP)
    return best


def _differences(balance: Balance, found: Assignment) -> Floats:
    """Rounded, so that the order of the rows decides nothing."""
    return np.nan_to_num(balance.differences(found.matched, found.pool_weights), posinf=0, neginf=0).round(12)
