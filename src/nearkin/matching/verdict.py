"""A matching's quality in words."""

from collections.abc import Iterator

import numpy as np

from nearkin.arrays import Ints
from nearkin.matching.arms import Arms
from nearkin.matching.balance import MOST_SMD, Balance, Columns, imbalances
from nearkin.matching.inputs import ids_of
from nearkin.matching.matcher import Assignment
from nearkin.messages import Option, counted, listing, warn

_MOST_RATIO = 2.0  # of variances, either way
_MOST_KS = 0.1
_KS_BY_CHANCE = 1.36  # over the root of the effective size: what random samples exceed once in 20 times


def warn_of_imbalance(balance: Columns) -> None:
    """Name the imbalanced columns, if there are any."""
    if worst := imbalances(balance):
        columns = listing((f"{name!r} ({abs(balance['smd_after'][line]):.2f})" for name, line in worst.items()), str)
        problem = f"After matching, the standardised difference is still over {MOST_SMD} in {columns}."
        warn(
            problem, " For closer pairs, use ", Option("caliper"), ", ", Option("exact"), " or ", Option("replace"), "."
        )


def verdict_of(arms: Arms, found: Assignment, unmatched: Ints, lines: Balance, balance: Columns) -> str:
    """Say how many were matched, what is still out of balance, and who went unmatched."""
    matched, weights = len(found.matched), found.pool_weights[found.pool_weights > 0]
    who = f" ({arms.design.treatment!r} is {arms.design.treated!r})" if arms.design else ""
    start = f"Matched {matched:,} of {counted(arms.size, 'case')}{who}"
    if not matched:
        return f"{start}: no control is within the limits of any."
    worth = matched**2 / np.square(weights).sum()
    uneven = f", which are worth {worth:,.0f} of equal weight" * bool(worth < 0.9 * len(weights))
    sentences = [f"{start} to {len(weights):,} of {len(arms.pool.rows):,} controls{uneven}."]
    sentences += _on_means(balance)
    if "ks_after" in balance:
        sentences += _on_shapes(balance, max(_MOST_KS, _KS_BY_CHANCE * np.sqrt(1 / matched + 1 / worth)))
    if len(unmatched):
        sentences += _on_unmatched(arms, unmatched, found.matched, lines, balance)
    return " ".join(sentences)


def _label(balance: Columns, line: int) -> str:
    level = balance["level"][line]
    return repr(balance["column"][line]) + ("" if level is None else f": {level}")


def _on_means(balance: Columns) -> Iterator[str]:
    sizes = np.nan_to_num(np.abs(balance["smd_after"]), posinf=np.inf)
    if worst := imbalances(balance):
        listed = listing((f"{_label(balance, line)} ({sizes[line]:.2f})" for line in worst.values()), str)
        yield f"Still out of balance, with a standardised difference over {MOST_SMD}: {listed}."
        yield "A difference in outcome may be due to that. A caliper, or matching with replacement, usually helps."
    else:
        yield f"All means and shares are balanced: the greatest standardised difference is {sizes.max():.3f}."


def _on_shapes(balance: Columns, most_ks: float) -> Iterator[str]:
    ratios, greatest = balance["variance_ratio_after"], balance["ks_after"]
    for values, flags, what in (
        (ratios, (ratios > _MOST_RATIO) | (ratios < 1 / _MOST_RATIO), "The variances differ more than twofold in"),
        (greatest, (greatest > most_ks) & ~np.isnan(ratios), f"The distributions differ by over {most_ks:.2f} in"),
    ):
        if listed := [f"{_label(balance, at)} ({values[at]:.2f})" for at in np.flatnonzero(flags).tolist()]:
            yield f"{what} {listing(listed, str)}."


def _on_unmatched(arms: Arms, unmatched: Ints, matched: Ints, lines: Balance, balance: Columns) -> Iterator[str]:
    table, rows, ids = arms.cases
    names = rows[unmatched] if ids is None else ids_of(table, ids, rows[unmatched])
    yield f"Unmatched: {('rows ' if len(names) > 1 else 'row ') * (ids is None)}{listing(names, str)}."
    means, differences = lines.contrast(unmatched, matched)
    sizes = np.nan_to_num(np.abs(differences))
    if sizes[line := int(sizes.argmax())] > MOST_SMD:
        ours, theirs = (f"{mean:,.{2 * int(abs(mean) < 100)}f}" for mean in means[:, line])
        yield f"They differ most from the matched cases in {_label(balance, line)} (mean {ours} against {theirs})."
    if arms.design:
        yield "The effect is that on the matched cases alone."
