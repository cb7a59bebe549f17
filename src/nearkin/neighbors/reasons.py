"""Say in a few words where two rows differ most."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.distances import Distance
from nearkin.distances.joint import EARTH_RADIUS
from nearkin.table import Name
from nearkin.table.columns import from_array, from_objects
from nearkin.table.records import as_objects

Cells = Mapping[Name, NDArray[Any]]

_LEAST_PART = 0.25  # of the greatest
_LONGEST = 40  # characters of a cell


def reasons(
    distance: Distance, features: tuple[Floats, Floats], cells: tuple[Cells, Cells], most: int | None = 3
) -> NDArray[np.object_]:
    """Return for each pair of rows a text such as "age 61 vs 54; smoker yes vs no".

    It names the `most` columns that add most to the distance, or with None all that add anything.
    """
    parts = distance.parts(*features)
    names, sizes = list(parts), np.nan_to_num(np.column_stack(list(parts.values())))
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :most]
    sizes = np.take_along_axis(sizes, order, axis=1)
    order[sizes <= (_LEAST_PART * sizes[:, :1] if most else 0)] = -1
    phrases = np.full(order.shape, "", object)
    for at, name in enumerate(names):
        if len((places := np.nonzero(order == at))[0]):
            phrases[places] = _phrases(
                distance, name, *({own: side[own][places[0]] for own in _columns(distance, name)} for side in cells)
            )
    return np.fromiter(("; ".join(filter(None, own)) or "no difference" for own in phrases.tolist()), object)


def _columns(distance: Distance, name: Name) -> list[Name]:
    return next((own.names for own in distance.schema_.compounds if own.name == name), [name])


def _phrases(distance: Distance, name: Name, first: Cells, second: Cells) -> Any:
    compound = next((own for own in distance.schema_.compounds if own.name == name), None)
    if compound and compound.kind == "location":
        here, there = (compound.read(list(map(from_array, side.values())), []) for side in (first, second))
        apart = 2 * EARTH_RADIUS * np.arcsin(np.minimum(np.linalg.norm(here - there, axis=1) / 2, 1))
        return [f"{name} {km:,.{0 if km >= 10 else 2}f} km away" if km >= 0 else f"{name} missing" for km in apart]
    return f"{name} " + _spelled(first) + " vs " + _spelled(second)


def _spelled(cells: Cells) -> NDArray[np.object_]:
    """Return the cells of a column as text, or the two ends of an interval."""
    columns = [from_objects(as_objects(own).tolist()) for own in cells.values()]
    texts = [np.array([*map(_text, column.labels), "missing"], object)[column.codes] for column in columns]
    return texts[0] if len(texts) == 1 else texts[0] + " to " + texts[1]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return (
            np.format_float_positional(cell, 5, fractional=False, trim="-") if 1e-6 < abs(cell) < 1e5 else f"{cell:.7g}"
        )
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, dt.datetime) else " ".join(str(cell).split())
    text = text.removesuffix(":00") if isinstance(cell, dt.time) else text
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
