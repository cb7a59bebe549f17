"""A map of the rows, and the tree of their clusters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count
from nearkin.cluster.inputs import read_labels
from nearkin.engine.clustering.linkage import first_marked, parents_in
from nearkin.messages import NearkinError
from nearkin.plot.axes import GREY, as_text, axes_or_new, cluster_color, colors_of

_IN_LEGEND = 20


def map(points: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the first two of the coordinates from an `Embedding`, with a colour for each label. Noise, -1, is grey.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> ax = nk.plot.map(nk.Embedding().fit_transform(penguins), penguins["species"])
    """
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] < 2 or points.dtype.kind not in "fiu":
        raise NearkinError("A map needs two numbers for each row. Get them from Embedding().fit_transform(table).")
    names, codes = read_labels(np.zeros(len(points), int) if labels is None else labels, len(points))
    ax, size = axes_or_new(ax, (7, 5)), float(np.clip(8000 / max(len(points), 1), 1, 24))
    for code, (name, color) in enumerate(zip(names.tolist(), colors_of(names.tolist()), strict=True)):
        x, y = points[codes == code, :2].T
        ax.scatter(x, y, size, color, alpha=0.8, linewidths=0, label=as_text(name), rasterized=len(points) > 5000)
    ax.set(xlabel="first coordinate", ylabel="second coordinate", aspect="equal", adjustable="datalim")
    if 1 < len(names) <= _IN_LEGEND:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=(24 / size) ** 0.5)
    return ax


def dendrogram(hierarchy: Any, labels: Any = None, *, leaves: int = 30, ax: Axes | None = None) -> Axes:
    """Draw the top of a hierarchy, down to so many branches, in the colours of the clusters.

    Args:
        hierarchy: A fitted `AgglomerativeClustering` or `HDBSCAN`, or a linkage matrix.
        labels: Each row's cluster, as a number. By default, the model's. Where some are noise, branches that only shed
            a few rows are left out.
        leaves: The most branches. Each is labelled with its number of rows.
        ax: The axes to draw on.

    Examples:
        >>> ax = nk.plot.dendrogram(nk.AgglomerativeClustering(3).fit(nk.datasets.load_penguins()))
    """
    from scipy.cluster.hierarchy import is_valid_linkage  # slow to load

    matrix = np.asarray(getattr(hierarchy, "linkage_matrix_", hierarchy))
    if not is_valid_linkage(matrix):
        raise NearkinError("A dendrogram needs a fitted AgglomerativeClustering or HDBSCAN, or a linkage matrix.")
    rows = len(matrix) + 1
    labels = getattr(hierarchy, "labels_", np.zeros(rows, int)) if labels is None else labels
    names, codes = read_labels(labels, rows)
    is_noise = np.array([name == -1 for name in names.tolist()])[codes]
    tree = _Top(matrix, check_count("leaves", leaves), bool(is_noise.any()))
    ax, colors, sizes = axes_or_new(ax), colors_of(names.tolist()), list[str]()

    def draw(branch: int) -> tuple[float, float, str]:
        """Draw a branch, and return the place and the colour of its top."""
        if branch not in tree.joins:
            members = codes[(tree.branches[:rows] == branch) & ~is_noise]
            sizes.append(f"{tree.sizes[branch]:,}")
            return len(sizes) - 1, 0.0, colors[np.bincount(members).argmax()] if len(members) else cluster_color(-1)
        a, b, height, _ = matrix[tree.joins[branch]]
        (left, _, color), (right, _, other) = ends = draw(int(a)), draw(int(b))
        for x, y, own in ends:
            ax.plot([x, x, (left + right) / 2], [y, height, height], color=own, linewidth=1.8, solid_capstyle="butt")
        return (left + right) / 2, height, color if color == other else GREY

    draw(2 * rows - 2)
    ax.set_xticks(range(len(sizes)), sizes, rotation=90 * (len(sizes) * max(len(size) + 1 for size in sizes) > 70))
    ax.set(xlabel="rows", ylabel="distance", ylim=(0, None))
    return ax


class _Top:
    """The joins that are drawn: the highest, or those whose smaller side is largest.

    Attributes:
        sizes: The number of rows under each node.
        branches: For each node, the side of a drawn join that it is in, or the root.
        joins: For each branch that has one, its topmost drawn join.
    """

    def __init__(self, matrix: Floats, leaves: int, by_size: bool) -> None:
        rows, sides = len(matrix) + 1, matrix[:, :2].astype(np.int64)
        self.sizes: Ints = np.append(np.ones(rows), matrix[:, 3]).astype(np.int64)
        order = np.argsort(self.sizes[sides].min(axis=1), kind="stable") if by_size else np.arange(len(matrix))
        drawn = order[::-1][: leaves - 1]
        self.branches = first_marked(parents_in(matrix), np.isin(np.arange(2 * rows - 1), sides[drawn]))
        self.joins = dict(zip(self.branches[rows + drawn].tolist(), drawn.tolist(), strict=True))
