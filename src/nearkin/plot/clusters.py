"""Plots for judging a clustering."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle

from nearkin.checks import check_count
from nearkin.cluster import KChoice, Profiles, Recovery
from nearkin.cluster.inputs import read_labels
from nearkin.cluster.traits import Trait
from nearkin.cluster.verdict import STABLE
from nearkin.messages import NearkinError
from nearkin.plot.axes import BLUE, GREY, ORANGE, as_text, axes_or_new, colors_of

_LABEL_COLORS = "#1b7837", "#762a83", "#a67c00", "#008080", "#4d4d4d", "#c51b7d"
_POINTS = 400  # of one cluster's outline
_ANNOTATED = 400  # cells


def silhouettes(values: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `silhouette_samples`, sorted within each cluster, and its mean.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> ax = nk.plot.silhouettes(nk.silhouette_samples(penguins, penguins["species"]), penguins["species"])
    """
    values = np.asarray(values, np.float64)
    clusters, codes = read_labels(labels, len(values))
    ax, start, middles = axes_or_new(ax, (7, 5)), 0.0, []
    for code, color in enumerate(colors_of(clusters.tolist())):
        own = values[codes == code]
        shares = np.linspace(0, 1, min(len(own), _POINTS) + 1)
        widths = np.quantile(own, 1 - (shares[:-1] + shares[1:]) / 2, method="inverted_cdf")
        edges = start + shares * len(own)
        ax.stairs(widths, edges, orientation="horizontal", fill=True, color=color)
        middles.append(start + len(own) / 2)
        start += len(own) + len(values) * min(0.02, 0.3 / len(clusters))
    ax.axvline(values.mean(), color="black", linewidth=1, linestyle="--", label=f"mean {values.mean():.2f}")
    ax.set_yticks(
        middles, [f"{as_text(name)} ({size:,})" for name, size in zip(clusters, np.bincount(codes), strict=True)]
    )
    lowest = min(values.min() - 0.02, -0.1)
    ax.set(xlabel="silhouette", ylabel="cluster (rows)", xlim=(lowest, 1), ylim=(start, -0.02 * start))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def k_choice(choice: KChoice, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `choose_k`: the silhouette and the stability against the number of clusters.

    Examples:
        >>> ax = nk.plot.k_choice(nk.choose_k(nk.datasets.load_penguins(), [2, 3, 4]))
    """
    ax = axes_or_new(ax, (7, 4))
    if choice.found:
        ax.axvline(choice.best_k, color=GREY, alpha=0.25, linewidth=14, label=f"best: k = {choice.best_k}")
    ax.plot(choice.ks, choice.silhouette, "o-", color=BLUE, label="silhouette")
    ax.plot(choice.ks, choice.shuffled, "--", color=BLUE, linewidth=1, label="with shuffled columns")
    ax.plot(choice.ks, choice.stability, "s-", color=ORANGE, label="stability")
    ax.axhline(STABLE, color=ORANGE, linestyle=":", linewidth=1, label="stable from here")
    lowest = min(0, choice.silhouette.min() - 0.05, choice.stability.min() - 0.05)
    ax.set(xlabel="number of clusters", ylim=(lowest, 1.05), xticks=choice.ks[:: len(choice.ks) // 20 + 1])
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def confusion(recovery: Recovery, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `class_recovery`, with the clusters in the order of their classes and the matches framed.

    Examples:
        >>> ax = nk.plot.confusion(nk.class_recovery(["a", "a", "b", "b"], [1, 1, 0, 1]))
    """
    classes, clusters = recovery.classes.tolist(), recovery.clusters.tolist()
    places = {name: place for place, name in enumerate(classes)}
    matches = np.array([places.get(recovery.class_of.get(cluster), len(classes)) for cluster in clusters])
    order = np.argsort(matches, kind="stable")
    counts = recovery.confusion[:, order]
    ax = axes_or_new(ax, (min(3 + 0.7 * len(clusters), 14), min(1.8 + 0.5 * len(classes), 12)))
    texts = [[f"{count:,}" for count in row] for row in counts]
    _heat_map(ax, counts, texts, classes, [clusters[at] for at in order], "Blues", 0, counts.max())
    for across, down in enumerate(matches[order]):
        if down < len(classes):
            ax.bar(across, 0.92, 0.94, down - 0.46, fill=False, edgecolor=ORANGE, linewidth=2)
    ax.set(xlabel="cluster", ylabel="class", title=f"{recovery:.1%} of rows recovered")
    return ax


def profiles(found: Profiles, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw the result of `cluster_profiles`: how far each cluster stands out in the `top` most telling columns.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> ax = nk.plot.profiles(nk.cluster_profiles(penguins, penguins["species"]))
    """
    traits = [{trait.column: trait for trait in own} for own in found.traits.values()]
    strength = {name: max(abs(own[name].effect) for own in traits if name in own) for own in traits for name in own}
    if not strength:
        raise NearkinError("There is nothing to draw: no cluster has other rows to be compared with.")
    names = sorted(strength, key=lambda name: -strength[name])[: check_count("top", top)]
    effects = np.array([[own[name].effect if name in own else np.nan for own in traits] for name in names])
    texts = [[_brief(own[name]) if name in own else "" for own in traits] for name in names]
    lines = max(max(text.count("\n") for row in texts for text in row), *(_wrapped(name).count("\n") for name in names))
    ax = axes_or_new(ax, (min(3.5 + 1.6 * len(traits), 20), 1.5 + (0.3 + 0.18 * lines) * len(names)))
    _heat_map(ax, effects, texts, names, list(found.sizes), "RdBu_r", -1, 1)
    for down, name in enumerate(names):
        _color_labels(ax, down, [own.get(name) for own in traits])
    ax.figure.colorbar(ax.images[-1], ax=ax, label="below or above the other rows", ticks=[-1, 0, 1], aspect=30)
    ax.set(xlabel="cluster")
    return ax


def _color_labels(ax: Axes, down: int, traits: list[Trait | None]) -> None:
    """Give each label a hue of its own, as one label is neither above nor below another."""
    hues = dict[str, str]()
    for across, trait in enumerate(traits):
        if trait and f"{trait.column} is " in trait.trait:
            hue = hues.setdefault(trait.trait.replace("more often ", ""), _LABEL_COLORS[len(hues) % len(_LABEL_COLORS)])
            color = 1 - abs(trait.effect) * (1 - np.array(to_rgb(hue)))
            ax.add_patch(Rectangle((across - 0.5, down - 0.5), 1, 1, facecolor=color))


def _brief(trait: Trait) -> str:
    """Return a trait without its column's name, on short lines."""
    words = trait.trait.replace(str(trait.column), "", 1).removeprefix("column ").removeprefix(" is ")
    return f"{_wrapped(words)}\n{_wrapped(trait.inside)}"


def _wrapped(label: object) -> str:
    return "\n".join(map(as_text, textwrap.wrap(str(label), 20, max_lines=4, placeholder="…")))


def _heat_map(ax: Axes, values: Any, texts: Any, down: Any, across: Any, colours: str, low: float, high: float) -> None:
    ax.imshow(values, cmap=colours, vmin=low, vmax=high, aspect="auto")
    ax.set_xticks(range(len(across)), map(as_text, across))
    ax.set_yticks(range(len(down)), map(_wrapped, down))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if values.size <= _ANNOTATED:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * high else "black"
            ax.text(column, row, texts[row][column], ha="center", va="center", color=colour, fontsize=9)
