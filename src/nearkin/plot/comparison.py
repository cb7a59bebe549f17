"""Plots of what `compare` found."""

import math
from collections.abc import Collection
from itertools import combinations, cycle, product
from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import NDArray

from nearkin.messages import NearkinError, check_choice
from nearkin.plot.axes import BLUE, GREY, ORANGE, as_text, axes_or_new
from nearkin.report.cells import shown_number
from nearkin.table import TableLike

MOST_CLASSES_SHOWN = 15


class Compared(Protocol):
    """What these plots read of a `Comparison`. In its tables, the baseline that ignores the columns comes last."""

    score: str
    score_title: str
    lower_is_better: bool

    @property
    def summary(self) -> TableLike: ...  # noqa: D102
    @property
    def tests(self) -> TableLike: ...  # noqa: D102
    @property
    def by_k(self) -> TableLike: ...  # noqa: D102
    @property
    def recalls(self) -> TableLike: ...  # noqa: D102
    @property
    def friedman(self) -> Any: ...  # noqa: D102


def _columns(table: TableLike, *names: str) -> list[NDArray[Any]]:
    return [np.asarray(table[name]) for name in names]


def _is_far_off(baseline: float, others: NDArray[Any]) -> bool:
    """Tell whether showing a baseline would squeeze the rest into a small part of the axis."""
    low, high = np.nanmin(others), np.nanmax(others)
    return bool(max(low - baseline, baseline - high) > 2 * (high - low) > 0)


def ranking(comparison: Compared, ax: Axes | None = None) -> Axes:
    """Draw each distance's mean score with its interval, the best at the top.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> result = nk.compare(X, y, metrics=["gower", "heom", "hvdm"], cv=3)
        >>> ax = nk.plot.ranking(result)
    """
    names, means, low, high = _columns(comparison.summary, "metric", comparison.score, "low", "high")
    ax = axes_or_new(ax, (8, 1 + 0.28 * len(names)))
    rows, colors = np.arange(len(names)), [ORANGE, *[BLUE] * (len(names) - 2), GREY]
    shown = slice(-1 if _is_far_off(means[-1], np.concatenate([means[:-1], low[:-1], high[:-1]])) else None)
    ax.axvline(means[0], color=ORANGE, linewidth=0.8, linestyle=":")
    ax.hlines(rows[shown], low[shown], high[shown], colors[shown], linewidth=2)
    ax.scatter(means[shown], rows[shown], c=colors[shown], zorder=3)
    if shown.stop:
        left, value = means[-1] < means[0], shown_number(means[-1])
        text, x, side = (f"← {value}", 0.01, "left") if left else (f"{value} →", 0.99, "right")
        ax.text(x, rows[-1], text, transform=ax.get_yaxis_transform(), ha=side, va="center", color=GREY)
    ax.set_yticks(rows, [*map(as_text, names)])
    ax.set(xlabel=as_text(comparison.score_title), ylim=(len(names) - 0.4, -0.6))
    ax.grid(axis="x", alpha=0.3)
    return ax


def _runs(count: int, differing: Collection[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the first and last of each longest run of places in which no two differ."""
    runs: list[tuple[int, int]] = []
    for first in range(count):
        last = min((b for a, b in differing if a >= first), default=count) - 1
        if last > (runs[-1][1] if runs else 0) and last > first:
            runs.append((first, last))
    return runs


def _places(comparison: Compared) -> tuple[list[str], NDArray[Any], set[tuple[int, int]]]:
    """Return the distances, where each lies on the axis, and the pairs of their positions that differ."""
    names, means = (column[:-1] for column in _columns(comparison.summary, "metric", comparison.score))
    pairs = list(combinations(range(len(names)), 2))
    if test := comparison.friedman:
        ranks = test.mean_ranks
        return list(names), ranks, {(a, b) for a, b in pairs if ranks[b] - ranks[a] > test.critical_difference}
    found = set(zip(*_columns(comparison.tests, "score", "first", "second", "significant"), strict=True))
    return list(names), means, {(a, b) for a, b in pairs if (comparison.score, names[a], names[b], True) in found}


def critical_difference(comparison: Compared, ax: Axes | None = None) -> Axes:
    """Draw Demšar's diagram: the distances on an axis, the best on the left, with bars that join those alike.

    Across tables, the axis is the mean rank and a bar spans at most Nemenyi's critical difference. On one table, it
    is the mean score, and a bar joins distances of which no two differ by the corrected t-test.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> result = nk.compare(X, y, metrics=["gower", "heom", "hvdm"], cv=3)
        >>> ax = nk.plot.critical_difference(result)
    """
    (names, places, differing), test = _places(comparison), comparison.friedman
    ax = axes_or_new(ax, (8, 1.7 + 0.2 * len(names)))
    runs = _runs(len(names), differing)
    for row, run in enumerate(runs):
        ax.plot(places[[*run]], [0.5 + 0.4 * row] * 2, color=BLUE, linewidth=4, solid_capstyle="round", zorder=3)
    if test:
        ax.set_xlim(0.9, max(len(names), 1 + test.critical_difference) + 0.1)
    else:
        slack = (0.04 * np.ptp(places) or 0.01) * (-1 if comparison.lower_is_better else 1)
        ax.set_xlim(places[0] + slack, places[-1] - slack)
    bottom = _name_places(ax, names, places, 1 + 0.4 * len(runs))
    if test:
        bottom += 1
        ax.plot([1, 1 + test.critical_difference], [bottom - 0.3] * 2, "|-", color="black", linewidth=1)
        ax.text(1 + test.critical_difference / 2, bottom - 0.15, "CD", ha="center", va="top")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(6, integer=bool(test)))
    ax.set(xlabel="mean rank" if test else as_text(comparison.score_title), ylim=(bottom + 0.5, 0), yticks=[])
    return ax


def _name_places(ax: Axes, names: list[str], places: NDArray[Any], top: float) -> float:
    """Lead a line from each place to its name: the better half on the left. Return the level of the lowest."""
    half, (left, right) = math.ceil(len(names) / 2), ax.get_xlim()
    for at, (name, place) in enumerate(zip(names, places, strict=True)):
        level, edge, away, side = (at, left, -4, "right") if at < half else (len(names) - 1 - at, right, 4, "left")
        ax.plot([place, place, edge], [0, top + level, top + level], color=GREY if at else ORANGE, linewidth=1)
        label = f"{as_text(name)} ({shown_number(place)})"
        ax.annotate(
            label,
            (edge, top + level),
            (away, 0),
            textcoords="offset points",
            ha=side,
            va="center",
            annotation_clip=False,
        )
    return top + half - 1


def score_by_k(comparison: Compared, ax: Axes | None = None) -> Axes:
    """Draw each distance's mean score against the number of neighbours.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> result = nk.compare(X, y, metrics=["gower", "heom", "hvdm"], cv=3)
        >>> ax = nk.plot.score_by_k(result)
    """
    names, ks, means = _columns(comparison.by_k, "metric", "k", comparison.score)
    if not all(isinstance(k, int) for k in ks.tolist()):
        raise NearkinError("This comparison fixed no number of neighbours. Give `n_neighbors`.")
    ax = axes_or_new(ax, (8, 4.4))
    *distances, blind = dict.fromkeys(names)
    styles = cycle(product(["o-", "s--", "^:"], colormaps["tab10"](range(10))))
    lines = [
        ax.plot(ks[names == name], means[names == name], style, color=color, markersize=4, linewidth=1.3)[0]
        for name, (style, color) in zip(distances, styles, strict=False)
    ]
    if not _is_far_off(means[-1], means[names != blind]):
        lines.append(ax.axhline(means[-1], color="black", linestyle=":", linewidth=1))
    labels = [*map(as_text, [*distances, blind])][: len(lines)]
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    ax.set(
        xlabel="neighbours (k)",
        ylabel=as_text(comparison.score_title),
        xscale="log" if ks.max() > 20 * ks.min() else "linear",
    )
    ticks = np.unique(ks)[:: math.ceil(len(set(ks)) / 15)]
    ax.set_xticks(ticks, [*map(str, ticks)])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.grid(alpha=0.3)
    return ax


def recall_by_class(comparison: Compared, ax: Axes | None = None, *, table: str | None = None) -> Axes:
    """Draw a grid of each distance's recall of each class, or of the 15 largest. `table` chooses among several.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> result = nk.compare(X, y, metrics=["gower", "heom", "hvdm"], cv=3)
        >>> ax = nk.plot.recall_by_class(result)
    """
    tables, *columns = _columns(comparison.recalls, "table", "metric", "class", "rows", "recall")
    if not len(tables):
        raise NearkinError("This comparison predicted no classes, so it has no recall.")
    if table is not None or len(set(tables)) > 1:
        check_choice("table", table, dict.fromkeys(tables.tolist()))
        columns = [column[tables == table] for column in columns]
    count = len(dict.fromkeys(columns[0]))
    names, classes, sizes, recalls = (column.reshape(count, -1) for column in columns)
    shown = np.sort(np.argsort(-sizes[0], kind="stable")[:MOST_CLASSES_SHOWN])
    grid = recalls[:, shown].astype(np.float64)
    ax = axes_or_new(ax, (8, 1.6 + 0.27 * count))
    ax.pcolormesh(grid, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), recall in np.ndenumerate(grid):
        text, color = "" if math.isnan(recall) else f"{recall:.2f}", "white" if recall > 0.6 else "black"
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color, fontsize="small")
    labels = [f"{as_text(classes[0, at])} ({sizes[0, at]:,})" for at in shown]
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(len(shown)) + 0.5, labels, **(slanted if max(map(len, labels)) * len(shown) > 70 else {}))
    ax.set_yticks(np.arange(count) + 0.5, [*map(as_text, names[:, 0])])
    ax.set_ylim(count, 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
