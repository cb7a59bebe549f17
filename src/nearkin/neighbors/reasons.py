"""Say in a few words where two rows differ most."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.distances import Distance
from nearkin.distances.joint import EARTH_RADIUS
from nearkin.table import Field
from nearkin.table.columns import from_objects
from nearkin.table.records import as_objects

Cells = Mapping[Any, NDArray[Any]]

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
    compounds = {own.name: own for own in distance.schema_.compounds}
    for at, name in enumerate(names):
        pairs, places = np.nonzero(order == at)
        if not len(pairs):
            continue
        compound = compounds.get(name)
        if compound and compound.kind == "location" and not compound.spread:
            phrases[pairs, places] = _how_far(distance, compound, *(side[pairs] for side in features))
        else:
            ours, theirs = (
                _spelled([side[own][pairs] for own in (compound.names if compound else [name])]) for side in cells
            )
            phrases[pairs, places] = f"{name} " + ours + " vs " + theirs
    return np.fromiter(("; ".join(filter(None, own)) or "no difference" for own in phrases.tolist()), object)


def _how_far(distance: Distance, location: Field, here: Floats, there: Floats) -> list[str]:
    first = [rule.field for rule in distance.rules_ for _ in rule.terms].index(location)
    chords = np.linalg.norm((here - there)[:, first : first + 3], axis=1)
    apart = (2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))).tolist()
    return [f"{location.name} " + (f"{km:,.{2 * (km < 10)}f} km away" if km >= 0 else "missing") for km in apart]


def _spelled(cells: list[NDArray[Any]]) -> NDArray[np.object_]:
    """Return the cells of a column as text, or those of two columns as pairs."""
    columns = [from_objects(as_objects(own).tolist()) for own in cells]
    texts = [np.array([*map(_text, column.labels), "missing"], object)[column.codes] for column in columns]
    return texts[0] if len(texts) == 1 else "(" + texts[0] + ", " + texts[1] + ")"


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return (
            np.format_float_positional(cell, 5, fractional=False, trim="-") if 1e-6 < abs(cell) < 1e5 else f"{cell:.7g}"
        )
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, dt.datetime) else " ".join(str(cell).split())
    text = text.removesuffix(":00") if isinstance(cell, dt.time) else text
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
