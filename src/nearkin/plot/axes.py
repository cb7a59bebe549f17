"""What the plots share: their axes, their colours, and labels that stay text."""

from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#2166ac", "#d9730d", "#7b8494"
_LONGEST = 36  # characters


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (8, 4)) -> Axes:
    """Return the axes without their top and right lines, or else those of a new figure of a size in inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_text(label: object) -> str:
    """Return a label that Matplotlib draws as it is, not as a formula. A long one loses its middle."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[1 - _LONGEST // 2 :]}"
    return text.replace("$", r"\$")
