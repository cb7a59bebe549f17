"""The balance of a matching."""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes

from nearkin.checks import check_count
from nearkin.matching import Matching
from nearkin.matching.balance import MOST_SMD
from nearkin.plot.axes import BLUE, GREY, ORANGE, as_text, axes_or_new
from nearkin.table.columns import plain_label

MOST_LINES = 40


def balance_size(lines: int) -> tuple[float, float]:
    """Return the inches that a Love plot of so many lines needs."""
    return 8, 1.4 + 0.26 * min(lines, MOST_LINES)


def balance(matching: Matching, top: int = MOST_LINES, ax: Axes | None = None) -> Axes:
    """Draw the Love plot: each line's standardised difference before and after matching.

    Of more than `top` lines, the imbalanced ones are shown, and then those that differed most before.

    Examples:
        >>> trial = {"age": [50, 60, 70, 30, 51, 59, 69], "drug": [1, 1, 1, 0, 0, 0, 0], "days": [5, 8, 9, 2, 7, 9, 12]}
        >>> study = nk.match(trial, treatment="drug", outcome="days")
        >>> ax = nk.plot.balance(study)
    """
    table = nw.from_native(cast(Any, matching.balance), eager_only=True)
    before, after = (table[name].to_numpy() for name in ("smd_before", "smd_after"))
    imbalanced, sizes = table["imbalanced"].to_numpy(), np.nan_to_num(np.abs(before))
    lines = np.lexsort([-sizes, -np.where(imbalanced, np.abs(after), 0)])[: check_count("top", top)]
    lines = lines[np.argsort(sizes[lines], kind="stable")]
    names = zip(table["column"].to_list(), map(plain_label, table["level"].to_list()), strict=True)
    labels = [as_text(column if level is None else f"{column}: {level}") for column, level in names]

    ax, places = axes_or_new(ax, balance_size(len(lines))), np.arange(len(lines))
    before, after, imbalanced = before[lines], after[lines], imbalanced[lines]
    ax.axvspan(-MOST_SMD, MOST_SMD, color=BLUE, alpha=0.08, linewidth=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(places, before, after, color=GREY, linewidth=0.6, alpha=0.5)
    ax.plot(before, places, "o", color=GREY, markerfacecolor="white", label="before matching")
    for shown, marker, colour, label in (
        (~imbalanced, "o", BLUE, "after"),
        (imbalanced, "D", ORANGE, "after, imbalanced"),
    ):
        if shown.any():
            ax.plot(after[shown], places[shown], marker, color=colour, label=label)
    ax.set_yticks(places, [labels[line] for line in lines])
    ax.set(xlabel="standardised difference, cases less controls", ylim=(-0.7, len(lines) - 0.3))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
