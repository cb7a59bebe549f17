"""What a difference between quantities is divided by: the standardisations of Milligan and Cooper (1988)."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from nearkin.checks import check_positive
from nearkin.features.summary import ColumnSummary
from nearkin.messages import NearkinError, check_choice

Divisor: TypeAlias = Literal["range", "std", "4std", "iqr", "max", "sum", "domain", "rank"] | float | None
Scale: TypeAlias = Divisor | Mapping[Any, Divisor]

_DIVISORS: dict[str | None, Callable[[ColumnSummary], float]] = {
    "range": lambda column: column.range,
    "std": lambda column: column.std,
    "4std": lambda column: 4 * column.std,
    "iqr": lambda column: column.iqr or column.range,
    "max": lambda column: column.high,
    "sum": lambda column: column.sum,
    "domain": lambda column: column.range + (column.range > 0 and column.field.kind == "ordinal"),
    None: lambda _: 1.0,
}


def setting_of(column: ColumnSummary, setting: Any, default: Any) -> Any:
    """Return a column's own value of a setting that may be a mapping by column."""
    return setting.get(column.field.name, default) if isinstance(setting, Mapping) else setting


def reciprocal(divisor: float) -> float:
    """Return the factor that stands for a division, as multiplying is much quicker. A divisor of 0 gives 0."""
    if divisor < 1e-300:
        return 0.0
    factor = 1 / divisor
    return factor if factor * divisor >= 1 else math.nextafter(factor, math.inf)  # a capped full range is exactly 1


def check_scale(what: str, scale: Any) -> None:
    """Raise a ValueError unless this is a scale's name or a positive number."""
    if isinstance(scale, str) or scale is None:
        check_choice(what, scale, [*_DIVISORS, "rank"])
    else:
        check_positive(f"The {what}", scale)


def scaled(column: ColumnSummary, scale: Scale, published: str | None) -> tuple[ColumnSummary, float]:
    """Return the values to subtract and the factor for their difference. Ranks get the distance's published scale."""
    name, chosen = column.field.name, setting_of(column, scale, published)
    if chosen == "rank":
        column, chosen = column.ranked(), published
    if chosen in ("max", "sum") and column.low < 0:
        raise NearkinError(f"Column {name!r} has negative values, so it can't be scaled by its {chosen}. Use 'range'.")
    return column, reciprocal(_DIVISORS[chosen](column) if chosen in _DIVISORS else chosen)
