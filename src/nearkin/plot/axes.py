"""What the plots share: their axes, their colours, and labels that stay text."""

from collections.abc import Sequence

from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#2166ac", "#d9730d", "#7b8494"
_NOISE = "#b9bfc9"
_CLUSTERS = (
    *(BLUE, ORANGE, "#1b9e77", "#c2388a", "#7a5cc7", "#c9a800", "#3fb6dc", "#8c510a", "#d6332b", "#7fb93a"),
    *("#0b2a55", "#f5a97f", "#0a5445", "#f29ccd", "#451a70", "#6b6b12", "#94b8f0", "#cfa36b", "#7d1020", "#8fdcb4"),
)
_LONGEST = 36  # characters


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (8, 4)) -> Axes:
    """Return the axes without their top and right lines, or else those of a new figure of a size in inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def cluster_color(cluster: int) -> str:
    """Return the colour that a cluster has in every plot. Noise, -1, is grey."""
    return _NOISE if cluster < 0 else _CLUSTERS[cluster % len(_CLUSTERS)]


def colors_of(labels: Sequence[object]) -> list[str]:
    """Return the colours of distinct labels: a cluster's own, and for names the next one each."""
    return [cluster_color(label if isinstance(label, int) else at) for at, label in enumerate(labels)]


def as_text(label: object) -> str:
    """Return a label that Matplotlib draws as it is, not as a formula. A long one loses its middle."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[1 - _LONGEST // 2 :]}"
    return text.replace("$", r"\$")
