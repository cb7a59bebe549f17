"""The two functions of the PyPI package `gower`, so that `import nearkin as gower` keeps a program working."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.checks import check_count
from nearkin.distances import Gower
from nearkin.engine import pairwise
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import run_blocks, slices
from nearkin.messages import NearkinError, NearkinTypeError, listing
from nearkin.table import Field, Name, Table, TableLike, as_table, stack
from nearkin.table.columns import Column, Numbers

_DISTANCES_AT_ONCE = 1 << 17  # distances: few enough to be narrowed to float32 while they are in the cache
_BLANK = -1  # a code that no label has
_BAND = 512  # columns


def gower_matrix(
    data_x: TableLike, data_y: TableLike | None = None, weight: Any = None, cat_features: Any = None
) -> NDArray[np.float32]:
    """Return Gower's distance from each row of `data_x` to each row of `data_y`, or of `data_x`, in float32.

    Ranges span both tables, and every column counts. Missing values are skipped.

    Args:
        data_x: A table.
        data_y: A table with the same columns.
        weight: A weight for each column.
        cat_features: True or False for each column: whether it holds categories. By default, all do but those of
            numbers, dates and times.

    Examples:
        >>> nk.gower_matrix([[20, "a"], [30, "b"], [60, "a"]], cat_features=[False, True])[0]
        array([0.   , 0.625, 0.5  ], dtype=float32)
    """
    plan, left, right = _encode(data_x, data_y, weight, cat_features)
    require_memory(
        4 * len(left) * len(right),
        f"The {len(left):,} x {len(right):,} distances",
        "Use NearestNeighbors to find the nearest rows, or Gower().chunks() to take the matrix a block at a time.",
    )
    matrix = np.empty((len(left), len(right)), np.float32)

    def work(band: slice) -> None:
        """Fill some columns. Within one table, start at the diagonal and mirror them."""
        first = band.start if right is left else 0
        below, height = matrix[first:, band], _DISTANCES_AT_ONCE // (band.stop - band.start)
        tiles = pairwise.chunks(plan, left[first:], right[band], height)
        for part, tile in zip(slices(len(below), height), tiles, strict=True):
            below[part] = tile
            if right is left:
                matrix[band, first:][:, part] = below[part].T

    run_blocks(work, slices(len(right), max(_BAND, _DISTANCES_AT_ONCE // max(1, len(left)))))
    return matrix


def gower_topn(
    data_x: TableLike, data_y: TableLike | None = None, weight: Any = None, cat_features: Any = None, n: int = 5
) -> dict[str, NDArray[Any]]:
    """Return the "index" and the float32 "values" of the n rows of `data_y` nearest to the first row of `data_x`.

    Ties go to the earlier row, and a row with nothing to compare counts as 1. See `gower_matrix` for the options.

    Examples:
        >>> rows = [[20, "a"], [30, "b"], [60, "a"]]
        >>> nk.gower_topn(rows[:1], rows, cat_features=[False, True], n=2)["index"]
        array([0, 2])
    """
    plan, left, right = _encode(data_x, data_y, weight, cat_features)
    if not len(left):
        raise NearkinError("`data_x` has no rows. Give the row whose neighbours are wanted.")
    if check_count("n", n) > len(right):
        raise NearkinError(f"n = {n} is more than the {len(right)} rows to choose from. Ask for fewer.")
    distances = np.nan_to_num(pairwise.matrix(plan, left[:1], right)[0], nan=1.0)
    near = np.flatnonzero(distances <= np.partition(distances, n - 1)[n - 1])
    index = near[np.argsort(distances[near], kind="stable")[:n]]
    return {"index": index, "values": distances[index].astype(np.float32)}


def _encode(data_x: TableLike, data_y: TableLike | None, weight: Any, cat_features: Any) -> tuple[Plan, Floats, Floats]:
    """Fit the distance on both tables, and return its plan and their rows of features."""
    tables = [as_table(data) for data in ([data_x] if data_y is None or data_y is data_x else [data_x, data_y])]
    x, y = tables[0], tables[-1]
    if set(x.names) != set(y.names) if y.matches_by_name(x.names) else len(x.names) != len(y.names):
        raise NearkinTypeError(
            f"The tables must have the same columns, but have [{listing(x.names)}] and [{listing(y.names)}]."
        )
    both = x if y is x else stack(tables)
    if cat_features is None:
        categorical = [_holds_categories(both.column(at)) or _is_marked(x, at) for at in range(len(x.names))]
    else:
        categorical = _flags(cat_features, x.names)
    kinds = ["nominal" if flag else "quantitative" for flag in categorical]
    gower = Gower(kinds=kinds, weights=np.asarray(weight) if hasattr(weight, "shape") else weight).fit(both)
    rows = gower.encode(both)
    for feature, rule in enumerate(gower.rules_):
        if rule.field.is_category and np.isnan(rows[:, feature]).any():
            rows[np.concatenate([_blanks(table, gower, rule.field) for table in tables]), feature] = _BLANK
    return (gower.plan_, rows, rows) if y is x else (gower.plan_, rows[: len(x)], rows[len(x) :])


def _holds_categories(column: Column) -> bool:
    """Go by types alone, as that package does: digits in text are labels, and no column is an identifier."""
    if isinstance(column, Numbers):
        return False
    return column.categorical or any(isinstance(label, str | bytes | bool) for label in column.labels)


def _is_marked(table: Table, at: int) -> bool:
    """Tell whether numbers have pandas' object type, which is how that package's users mark codes as categories."""
    column = table.column(at)
    if table.library != "pandas" or isinstance(column, Numbers) or table.native.dtypes.iloc[at] != np.object_:
        return False
    return any(isinstance(label, int | float) for label in column.labels)


def _blanks(table: Table, gower: Gower, field: Field) -> NDArray[np.bool_]:
    """Find a column's empty strings. Elsewhere they are missing, but that package takes them for a label."""
    (at,) = gower.schema_.locate(table, [field])
    blank = (table.column(at).as_labels().codes < 0) & (table.library in ("pandas", "numpy"))
    if blank.any():
        cells = (table.native.iloc if table.library == "pandas" else table.native)[np.flatnonzero(blank), at]
        blank[blank.copy()] = [isinstance(cell, str) for cell in cells.tolist()]
    return blank


def _flags(cat_features: Any, names: Sequence[Name]) -> list[bool]:
    flags = np.asarray(cat_features)
    if flags.shape != (len(names),) or not np.isin(flags.astype(object), [0, 1]).all():
        raise NearkinError(
            f"`cat_features` must be True or False for each of the {len(names)} columns, not {cat_features!r}."
        )
    return flags.astype(bool).tolist()
