"""Results as tables, and options that take one value or several."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nearkin.table import TableLike, build_table


def tidy_table(names: Sequence[str], lines: Iterable[Sequence[Any]], library: str) -> TableLike:
    """Make a frame from lines of plain values."""
    lines = list(lines)
    return build_table(
        {name: np.fromiter((line[at] for line in lines), object) for at, name in enumerate(names)}, library
    )


def one_or_more(what: str, given: Any) -> list[Any]:
    """Return an option's values as a list."""
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not values:
        raise ValueError(f"`{what}` is empty. Give at least one, or leave it out.")
    return values
