"""Read one column of any library."""

from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.table.columns import EXACT_INTEGERS, Column, Labels, from_array, from_objects

_FEW_ROWS = 16  # below this, a Python dict is faster than a library's factorize


def read_column(data: Any) -> Column:
    """Read one column on its own: a series, an array or a list."""
    if isinstance(data, np.ndarray):
        return from_array(np.asarray(data))
    if nw.dependencies.is_pandas_series(data):
        return from_pandas(data)
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return from_series(series)
    return from_objects(data) if isinstance(data, list | tuple) else from_array(np.asarray(data))


def from_pandas(series: Any) -> Column:
    """Read the common types directly, as Narwhals would take longer than a search for a few rows."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        by_pandas = dtype.kind == "O" and len(series) >= _FEW_ROWS
        return _from_pandas_objects(series.values) if by_pandas else from_array(series.values)
    if dtype.name == "category":
        return Labels.of(series.array.codes, dtype.categories.tolist(), True, bool(dtype.ordered))
    if dtype.name.startswith("period"):
        return from_array(series.dt.start_time.to_numpy())
    if dtype.name.startswith("Sparse"):
        return from_pandas(series.sparse.to_dense())
    if dtype.name.startswith("interval"):
        codes, intervals = series.factorize(sort=True)
        return Labels.of(codes, intervals.tolist(), ordered=True)
    if dtype.name.startswith("dictionary"):
        return _from_arrow_categories(series.array.__arrow_array__())
    if dtype.name not in ("str", "string"):
        return from_series(nw.from_native(series, series_only=True))
    if len(series) < _FEW_ROWS:
        return from_objects(series.tolist())
    if dtype.storage == "python":
        return _from_pandas_objects(np.asarray(series.array))
    return _from_arrow_text(series.array.__arrow_array__())


def _from_pandas_objects(objects: NDArray[np.object_]) -> Labels:
    try:
        codes, labels = nw.dependencies.get_pandas().factorize(objects)
    except TypeError:  # lists can't be hashed
        return from_objects(objects.tolist())
    return Labels.of(codes, labels.tolist()) if frozenset not in map(type, labels[:1]) else from_objects(objects)


def from_series(series: nw.Series[Any]) -> Column:
    """Read a column through Narwhals."""
    dtype = series.dtype
    if isinstance(dtype, nw.List) and not (dtype.inner.is_nested() or dtype.inner.is_float()):
        return from_objects(series.to_list())
    if dtype.is_nested():
        raise TypeError(f"its type is {dtype}")
    if dtype in (nw.Int128, nw.UInt128) or (dtype == nw.String and len(series) < _FEW_ROWS):
        return from_objects(series.to_list())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        if series.implementation.is_polars():
            return _from_polars_categories(series.to_native())
        array = series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()
        return _from_arrow_text(array) if dtype == nw.String else _from_arrow_categories(array)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = series.to_numpy()
    if dtype.is_integer() and array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any():
        return from_objects(series.to_list())  # missing values have made floats of them, which merges long identifiers
    return from_array(array)


def _from_polars_categories(series: Any) -> Labels:
    """Number the labels with the library's own routine, which Narwhals doesn't offer."""
    import polars as pl

    categorical, ordered = series.dtype != pl.String, series.dtype == pl.Enum
    series = series if ordered else series.cast(pl.String)
    labels = series.dtype.categories if ordered else series.drop_nulls().unique()
    codes = series.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Labels.of(codes, labels.to_list(), categorical, ordered)


def _from_arrow_text(array: Any) -> Labels:
    encoded = array.dictionary_encode()
    encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return Labels.of(codes.to_numpy(), encoded.dictionary.to_pylist())


def _from_arrow_categories(array: Any) -> Labels:
    """Read a dictionary, of which each chunk may have its own labels."""
    chunks = getattr(array, "chunks", [array])
    dictionaries = [chunk.dictionary.to_pylist() for chunk in chunks]
    longest: list[Any] = max([[], *dictionaries], key=len)
    positions = {label: at for at, label in enumerate(dict.fromkeys(chain(longest, *dictionaries)))}
    recodings = [[positions[label] for label in labels] for labels in dictionaries]
    ordered = array.type.ordered
    if ordered and (len(positions) > len(longest) or any(own != sorted(own) for own in recodings)):
        raise TypeError("its chunks don't agree on the order of the categories")
    codes = [
        np.array([*own, -1])[chunk.indices.cast("int64").fill_null(-1).to_numpy()]
        for own, chunk in zip(recodings, chunks, strict=True)
    ]
    return Labels.of(np.concatenate([*codes, np.empty(0, np.int64)]), positions, True, ordered)
