"""The parts of a page that are more than text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Card(NamedTuple):
    """A box about one part of a whole."""

    title: str
    color: str
    share: float
    note: str  # on its share
    items: Sequence[str]
    summary: str  # of the details, which are folded away if they are many
    details: Mapping[str, str]


class Dot(NamedTuple):
    """A point of a map, with what is shown while the reader points at it."""

    x: float
    y: float
    color: str
    title: str
    lines: Sequence[str]


def laid_out(dots: Sequence[Dot]) -> tuple[list[Dot], float]:
    """Return the dots in percent of a frame that has one scale for both axes, and its width over its height."""
    (left, right), (bottom, top) = ((min(values), max(values)) for values in list(zip(*dots, strict=True))[:2])
    width = max(right - left, 1.25 * (top - bottom)) or 1.0
    height = max(top - bottom, width / 2)
    x, y = (left + right) / 2, (bottom + top) / 2
    placed = [dot._replace(x=50 + 92 * (dot.x - x) / width, y=50 - 92 * (dot.y - y) / height) for dot in dots]
    return placed, width / height
