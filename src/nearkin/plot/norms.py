"""What a norm takes for a circle."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from nearkin.distances import Minkowski
from nearkin.plot.axes import axes_or_new


def unit_circles(p: Iterable[float] = (0.3, 0.5, 1, 2, 4, math.inf), ax: Axes | None = None) -> Axes:
    """Draw the points at distance 1 from the origin under each Minkowski norm.

    Examples:
        >>> ax = nk.plot.unit_circles()
    """
    angles = np.linspace(0, 2 * math.pi, 721)
    directions = np.column_stack([np.cos(angles), np.sin(angles)]).round(12)  # a small p magnifies what isn't quite 0
    ax = axes_or_new(ax, (6, 4.8))
    for power in p:
        lengths = Minkowski(power).fit(directions).pairwise(directions, [[0, 0]])
        ax.plot(*(directions / lengths).T, label="p = ∞" if power == math.inf else f"p = {power:g}")
    ax.set(aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax
