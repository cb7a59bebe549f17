"""Copy a table with some of its cells replaced, keeping its type and those of its columns."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nearkin.table.columns import Ints
from nearkin.table.frames import Table, TableLike

Cells = Mapping[int, tuple[Ints, list[Any]]]  # by column position: the rows, and their new values


def with_cells(table: Table, cells: Cells) -> TableLike:
    """Return a copy of the caller's table with the new values. A column of only gaps takes the values' type."""
    if table.library == "python":
        return _fill_python(table, cells)
    if table.library == "numpy":
        return _fill_array(table, cells)
    frame = nw.from_native(table.native, eager_only=True)
    result = table.native.copy() if table.library == "pandas" else table.native[:]
    for at, (rows, values) in cells.items():
        series = frame.get_column(table.names[at])  # type: ignore[arg-type]
        values = [_as_stored(value, series.dtype) for value in values]
        if table.library == "pandas":
            result.isetitem(at, _fill_pandas(series.to_native(), rows, values))
            continue
        picks = np.arange(len(table))
        picks[rows] = len(table) + np.arange(len(rows))
        if table.library == "polars":
            result = result.with_columns(_extend_polars(series.to_native(), values).gather(picks))
        else:
            result = result.set_column(at, series.name, _extend_arrow(series.to_native(), values).take(picks))
    return result


def _as_stored(value: Any, dtype: Any) -> Any:
    if dtype == nw.String and not isinstance(value, str):
        return _as_text(value)
    if isinstance(value, dt.datetime) and dtype == nw.Date:
        return value.date()
    if isinstance(value, dt.datetime) and getattr(dtype, "time_zone", None):
        return value.replace(tzinfo=dt.UTC)
    return round(value) if isinstance(value, float) and dtype.is_integer() else value


def _as_text(value: Any) -> str:
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _like(value: Any, example: Any) -> Any:
    """Spell a value as another of its column is, where the column has no type to say."""
    if isinstance(example, str) and not isinstance(value, str):
        return _as_text(value)
    if isinstance(value, dt.datetime) and isinstance(example, dt.date):
        if not isinstance(example, dt.datetime):
            return value.date()
        return value.replace(tzinfo=dt.UTC).astimezone(example.tzinfo) if example.tzinfo else value
    return int(value) if isinstance(value, float) and type(example) is int and value.is_integer() else value


def _fill_objects(column: Any, rows: Ints, values: list[Any]) -> Any:
    kept = np.delete(np.arange(len(column)), rows)
    example = column[kept[0]] if len(kept) else None
    for row, value in zip(rows.tolist(), values, strict=True):
        column[row] = _like(value, example)
    return column


def _fill_python(table: Table, cells: Cells) -> TableLike:
    source = table.native
    if isinstance(source, Mapping):
        columns = [list(column) for column in source.values()]
    elif table.named:
        columns = [[row.get(name) for row in source] for name in table.names]
    else:
        columns = [list(column) for column in zip(*source, strict=True)]
    for at, (rows, values) in cells.items():
        _fill_objects(columns[at], rows, values)
    if isinstance(source, Mapping):
        return dict(zip(table.names, columns, strict=True))
    if table.named:
        return [dict(zip(table.names, row, strict=True)) for row in zip(*columns, strict=True)]
    numeric = {type(value) for column in columns for value in column} <= {int, float}
    return np.array(columns, np.float64 if numeric else object).T  # as scikit-learn's transformers do


def _fill_array(table: Table, cells: Cells) -> TableLike:
    source = table.native
    texts = any(isinstance(values[0], str) for _, values in cells.values())
    result = source.astype(object) if source.dtype.kind == "U" or (texts and not table.named) else source.copy()
    for at, (rows, values) in cells.items():
        _fill_objects(result[table.names[at]] if table.named else result[:, at], rows, values)
    return result.astype(str) if source.dtype.kind == "U" else result


def _fill_pandas(series: Any, rows: Ints, values: list[Any]) -> Any:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.add_categories([v for v in dict.fromkeys(values) if v not in series.cat.categories])
    elif series.dtype.kind == "f" and not all(type(value) in (int, float) for value in values):
        series = series.astype(object)
    if pd.api.types.is_object_dtype(series):
        return pd.Series(_fill_objects(series.to_numpy(copy=True), rows, values), series.index, object)
    array = series.array.copy()
    array[rows] = pd.Series(values).astype(series.dtype).array
    return array


def _extend_polars(series: Any, values: list[Any]) -> Any:
    import polars as pl

    added = pl.Series(series.name, values, strict=False)
    if series.dtype == pl.Null or (added.dtype == pl.String and series.dtype.is_float()):
        series = series.fill_nan(None).cast(added.dtype) if series.dtype.is_float() else series.cast(added.dtype)
    return pl.concat([series, added.cast(series.dtype)])


def _extend_arrow(column: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    added = pa.array(values)
    if pa.types.is_null(column.type) or (pa.types.is_string(added.type) and pa.types.is_floating(column.type)):
        column = column.cast(added.type)
    return pa.chunked_array([*column.chunks, added.cast(column.type, safe=False)])
