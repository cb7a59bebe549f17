"""Copy a table with some of its cells replaced, keeping its type and those of its columns."""

import datetime as dt
import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from nearkin.arrays import Ints
from nearkin.messages import NearkinError, NearkinTypeError, listing
from nearkin.spellings import in_hours
from nearkin.table.frames import Table, TableLike

Cells = Mapping[int, tuple[Ints, list[Any]]]  # by column position: the rows, and their new values


def with_cells(table: Table, cells: Cells) -> TableLike:
    """Return a copy of the caller's table with the new values.

    Where a column can't hold them, an empty one takes their type, and one of integers becomes one of floats.
    """
    if table.library == "python":
        return _fill_python(table, cells)
    if table.library == "numpy":
        return _fill_array(table, cells)
    result = table.native.copy() if table.library == "pandas" else table.native[:]
    for at, (rows, values) in cells.items():
        try:
            result = _fill_frame(result, table.library, at, rows, values)
        except NearkinError:
            raise
        except Exception as error:  # each library has its own errors for a type that it can't change
            raise NearkinTypeError(
                f"Column {table.names[at]!r} has a type that can't take new values ({error}). Cast it to a plain one."
            ) from error
    return result


def _fill_frame(frame: Any, library: str, at: int, rows: Ints, values: list[Any]) -> TableLike:
    if library == "pandas":
        frame.isetitem(at, _fill_pandas(frame.iloc[:, at], rows, values))
        return frame
    picks = np.arange(len(frame))
    picks[rows] = len(frame) + np.arange(len(rows))
    if library == "polars":
        filled = _extend_polars(frame.to_series(at), values).alias("").gather(picks)  # a name may read as a pattern
        return frame.replace_column(at, filled.alias(frame.columns[at]))
    return frame.set_column(at, frame.column_names[at], _extend_arrow(frame.column(at), values).take(picks))


def _limits(dtype: Any) -> tuple[int, int]:
    size = 2 ** int(re.sub(r"\D", "", str(dtype)))
    low = -size // 2 if dtype.is_signed_integer() else 0
    return low, low + size - 1


def _holds(dtype: Any, value: Any) -> bool:
    """Tell whether a type stores a value as what it is."""
    match value:
        case str():
            return dtype in (nw.String, nw.Categorical) or (dtype == nw.Enum and value in dtype.categories)
        case bool():
            return bool(dtype == nw.Boolean)
        case int() | float() if dtype.is_integer():
            low, high = _limits(dtype)
            return value % 1 == 0 and low <= value <= max(high, float(high))  # as a float, the highest is rounded up
        case int() | float():
            return bool(dtype.is_numeric())
        case dt.datetime():
            return bool(dtype == nw.Datetime or (dtype == nw.Date and value.time() == dt.time()))
    return bool(dtype == (nw.Duration if isinstance(value, dt.timedelta) else nw.Time))


def _prepared(column: Any, values: list[Any]) -> tuple[Any, list[Any]]:
    """Return a column that has room for the values, and these as it stores them. None asks for the values' type."""
    series = nw.from_native(column, series_only=True)
    dtype = series.dtype
    distinct = dict.fromkeys(values)
    if misfits := [value for value in distinct if not _holds(dtype, value)]:
        if len(values) == len(column):
            return None, values
        if dtype.is_integer() and all(type(value) in (int, float) for value in misfits):
            dtype = nw.Float64()
            column = series.cast(dtype).to_native()
    stored = {value: _as_stored(value, dtype) for value in distinct}
    return column, [stored[value] for value in values]


def _as_stored(value: Any, dtype: Any) -> Any:
    if dtype in (nw.String, nw.Categorical, nw.Enum) and not isinstance(value, str):
        return _as_text(value)
    if isinstance(value, dt.datetime) and dtype == nw.Date:
        return value.date()
    if isinstance(value, dt.datetime) and getattr(dtype, "time_zone", None):
        return value.replace(tzinfo=dt.UTC)
    return min(round(value), _limits(dtype)[1]) if isinstance(value, int | float) and dtype.is_integer() else value


def _as_text(value: Any) -> str:
    if isinstance(value, dt.timedelta):
        return in_hours(value)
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
    others = {table.names[at] for at, (_, values) in cells.items() if not isinstance(values[0], int | float)}
    if table.named:
        types = [(name, source.dtype[name]) for name in table.names]
        result = source.astype([(name, object if name in others and own.kind == "f" else own) for name, own in types])
    else:
        result = source.astype(object if source.dtype.kind in ("Uf" if others else "U") else source.dtype)
    for at, (rows, values) in cells.items():
        _fill_objects(result[table.names[at]] if table.named else result[:, at], rows, values)
    return result.astype(str) if source.dtype.kind == "U" else result


def _fill_pandas(series: Any, rows: Ints, values: list[Any]) -> Any:
    import pandas as pd

    numbers = set(map(type, values)) <= {int, float}
    if numbers and series.dtype == np.float64:  # the commonest case needs no look at each value
        array = series.to_numpy(copy=True)
        array[rows] = values
        return array
    if isinstance(series.dtype, pd.SparseDtype):
        dense = _fill_pandas(series.sparse.to_dense(), rows, values)
        return pd.arrays.SparseArray(dense, fill_value=series.dtype.fill_value)
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.name.startswith("dictionary"):
        arrow = nw.dependencies.get_pyarrow().table({"": series.array.__arrow_array__()})
        return pd.arrays.ArrowExtensionArray(_fill_frame(arrow, "pyarrow", 0, rows, values).column(0))
    if zone := getattr(getattr(series.dtype, "categories", series.dtype), "tz", None):
        values = [value.replace(tzinfo=dt.UTC).astimezone(zone) for value in values]
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.add_categories([v for v in dict.fromkeys(values) if v not in series.cat.categories])
    elif not zone and not pd.api.types.is_object_dtype(series):
        roomy, values = _prepared(series, values)
        if roomy is None:
            return pd.Series(values, series.index)
        series = roomy.astype(object) if roomy.dtype.kind == "f" and not numbers else roomy
    if pd.api.types.is_object_dtype(series):
        filled = pd.Series(_fill_objects(series.to_numpy(copy=True), rows, values), series.index, object)
        return filled.infer_objects() if len(rows) == len(series) and not isinstance(values[0], str) else filled
    array = series.array.copy()
    array[rows] = pd.Series(values).astype(series.dtype).array
    return pd.Series(array, series.index)


def _extend_polars(series: Any, values: list[Any]) -> Any:
    import polars as pl

    roomy, values = _prepared(series, values)
    added = pl.Series(series.name, values, strict=False)
    if roomy is None:
        return pl.concat([added.clear(len(series)), added])
    if roomy.dtype == pl.Enum and (lacking := sorted(set(values) - set(roomy.dtype.categories))):
        raise NearkinError(
            f"Column {series.name!r} is an Enum without {listing(lacking)}, which it is to be filled with. "
            "Give it the categories of the fitted column, or cast it to String."
        )
    if added.dtype == pl.String and roomy.dtype.is_float():
        roomy = roomy.fill_nan(None).cast(pl.String)
    return pl.concat([roomy, added.cast(roomy.dtype)])


def _extend_arrow(column: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(own := column.type):
        plain = _extend_arrow(column.cast(own.value_type), values)
        if plain.type != own.value_type:
            return plain
        new = plain[len(column) :].combine_chunks().dictionary_encode()
        added = pa.DictionaryArray.from_arrays(new.indices.cast(own.index_type), new.dictionary, ordered=own.ordered)
        return pa.chunked_array([*column.chunks, added])
    roomy, values = _prepared(column, values)
    added = pa.array(values, roomy.type if roomy is not None and roomy.type == pa.uint64() else None)
    if roomy is None:
        return pa.chunked_array([pa.nulls(len(column), added.type), added])
    if pa.types.is_string(added.type) and pa.types.is_floating(roomy.type):
        roomy = roomy.cast(added.type)
    return pa.chunked_array([*roomy.chunks, added.cast(roomy.type, safe=False)])
