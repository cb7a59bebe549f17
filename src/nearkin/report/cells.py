"""A table's values as the text that a reader sees."""

import numbers
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw

from nearkin.table import TableLike
from nearkin.table.columns import plain_label


class Shown(NamedTuple):
    """A column as text."""

    name: str
    cells: list[str]
    numeric: bool


def shown_columns(table: TableLike) -> list[Shown]:
    """Spell out a frame, or a mapping of names to columns. A missing value is left empty."""
    if not isinstance(table, Mapping):
        table = nw.from_native(table).to_dict(as_series=False)
    return [_shown(str(name), list(map(plain_label, values))) for name, values in table.items()]


def _shown(name: str, values: list[Any]) -> Shown:
    present = [value for value in values if value is not None]
    numeric = all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in present)
    spell = shown_number if numeric and any(isinstance(value, float) for value in present) else str
    return Shown(name, ["" if value is None else spell(value) for value in values], numeric)


def shown_value(value: Any) -> str:
    """Spell a value on its own, with no more digits than a reader needs."""
    if (label := plain_label(value)) is None:
        return "missing"
    if isinstance(label, float):
        return f"{label:,.0f}" if 1000 <= abs(label) < 1e12 else f"{label:.4g}"
    return str(label.replace(microsecond=0) if isinstance(label, datetime) else label).removesuffix(" 00:00:00")


def shown_number(value: float) -> str:
    """Spell a number with three decimals, or fewer if it is large, or with an exponent if they would hide it."""
    size = abs(value)
    if 0 < size < 0.001 or size >= 1e12:
        return f"{value:.1e}"
    return f"{value:,.{3 if size < 100 else 1 if size < 10_000 else 0}f}"
