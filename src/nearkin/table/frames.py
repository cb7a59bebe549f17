"""Read any kind of table, and build one of the caller's kind."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.dispatch import is_dask
from nearkin.messages import listing
from nearkin.table.columns import EXACT_INTEGERS, Column, Ints, Labels, Numbers, from_array, from_objects

TableLike: TypeAlias = Any  # a pandas, Polars or PyArrow frame, a NumPy array, a list of rows or a dict of columns
Name: TypeAlias = Hashable

_FEW_ROWS = 16  # Python numbers this many labels sooner than a library does
_CELLS_IN_CACHE = 1 << 15
_FRAMELESS = "numpy", "python"
_ONE_DIMENSION = (
    "Expected a 2D table of rows and columns, but got {}. Reshape your data: "
    "[row] for a single row, or a one-column table for a single column."
)


class Table:
    """A table of any library, whose columns are read when they are first needed. It is never changed."""

    def __init__(
        self, native: TableLike, library: str, names: Sequence[Name] | int, length: int, read: Callable[[int], Column]
    ) -> None:
        self._source = native
        self._rows: Ints | None = None  # of the source, if not all
        self.library = library  # "pandas", "polars", "pyarrow" and the like, "numpy", or "python"
        self.names: list[Name] = list(range(names) if isinstance(names, int) else names)
        self.named = self.names != list(range(len(self.names)))
        self._length, self._read = length, read
        self._columns: dict[int, Column] = {}
        _check_distinct(self.names)

    def __len__(self) -> int:
        return self._length

    def take(self, positions: Any) -> "Table":
        """Return some of the rows. Columns are still read only once, for this table and all that are taken from it."""
        rows = np.asarray(positions, np.int64)
        part = Table(self._source, self.library, self.names, len(rows), lambda at: self.column(at).take(rows))
        part._rows = rows if self._rows is None else self._rows[rows]
        return part

    @cached_property
    def native(self) -> TableLike:
        """These rows as an object of the caller's type."""
        source, rows = self._source, self._rows
        if rows is None:
            return source
        if isinstance(source, Mapping):
            return {name: np.array(list(column), object)[rows].tolist() for name, column in source.items()}
        if self.library in _FRAMELESS:
            return source[rows] if self.library == "numpy" else [source[row] for row in rows]
        return nw.from_native(source, eager_only=True)[rows].to_native()

    @property
    def frame_library(self) -> str:
        """The library for a result that needs named columns: the table's own, or Polars if it isn't a frame."""
        return "polars" if self.library in _FRAMELESS else self.library

    def column(self, position: int) -> Column:
        """Return the column at a position."""
        if position not in self._columns:
            try:
                self._columns[position] = self._read(position)
            except TypeError as error:
                raise TypeError(
                    f"Column {self.names[position]!r} can't be read ({error}): each argument must be a string, a "
                    "number, a date or a gap. Leave the column out, or give it the kind 'ignore'."
                ) from error
        return self._columns[position]


def _check_distinct(names: Sequence[Name]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Duplicate column names: {listing(repeated)}. Rename or drop the copies.")


def as_table(data: TableLike) -> Table:
    """Wrap any table that the package takes."""
    if isinstance(data, Table):
        return data
    if is_dask(data):
        raise TypeError("This takes a table in memory, not one on Dask. Call compute() on it first.")
    if nw.dependencies.is_pandas_dataframe(data):
        columns = cache(lambda: [series for _, series in data.items()])
        return Table(data, "pandas", data.columns.tolist(), len(data), lambda at: _from_pandas(columns()[at]))
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    if nw.dependencies.is_pyarrow_table(data):
        _check_distinct(data.column_names)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("The table is lazy. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        names, library = frame.columns, frame.implementation.value
        return Table(data, library, names, len(frame), lambda at: _from_series(frame.get_column(names[at])))
    if hasattr(data, "toarray"):
        raise TypeError("Sparse input is not supported. Pass a dense table, with categories as they are, not one-hot.")
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple):
        return _from_rows(data)
    return _from_matrix(data)


def _from_matrix(data: Any) -> Table:
    array = np.asarray(data.astype(object).filled(np.nan) if np.ma.is_masked(data) else data)
    if fields := array.dtype.names:
        return Table(array, "numpy", fields, len(array), lambda at: from_array(array[fields[at]]))
    if array.ndim != 2:
        raise ValueError(_ONE_DIMENSION.format(f"a {array.ndim}D array" if array.ndim else type(data).__name__))
    read = _from_stringified if array.dtype.kind == "U" else from_array
    columns = cache(lambda: _transposed(array))
    return Table(array, "numpy", array.shape[1], len(array), lambda at: read(columns()[at]))


def _transposed(array: NDArray[Any]) -> NDArray[Any]:
    """Put each column's values side by side, or every pass over one would go through the whole array."""
    if array.flags.f_contiguous:
        return array.T
    columns, size = np.empty(array.shape[::-1], array.dtype), max(64, _CELLS_IN_CACHE // array.shape[1])
    for start in range(0, len(array), size):
        columns[:, start : start + size] = array[start : start + size].T
    return columns


def _from_stringified(texts: NDArray[np.str_]) -> Column:
    """Read a column of `np.array(mixed_rows)`, which has turned numbers and gaps into text."""
    padded = texts[np.char.startswith(texts, "0") & (texts != "0")]  # no number is written as 007
    if not np.char.isdigit(padded).any():
        with suppress(ValueError):
            return Numbers(np.where(texts == "", "nan", texts).astype(np.float64))
    return from_array(np.where(texts == "nan", "", texts))


def _from_mapping(data: Mapping[Name, Any]) -> Table:
    columns = list(data.values())
    if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns):
        raise ValueError(_ONE_DIMENSION.format("a mapping of single values"))
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"The columns differ in length: {listing(sorted(lengths))}.")
    return Table(data, "python", list(data), max(lengths, default=0), lambda at: read_column(columns[at]))


def _from_rows(rows: Sequence[Any]) -> Table:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list({name: None for row in rows for name in row})
        return Table(rows, "python", names, len(rows), lambda at: from_objects(row.get(names[at]) for row in rows))
    if any(isinstance(row, str | Mapping) or not hasattr(row, "__len__") for row in rows):
        raise ValueError(_ONE_DIMENSION.format("a flat list"))
    for position, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"Row {position} has {len(row)} values, but row 0 has {len(rows[0])}. Use None for a gap.")
    columns = list(zip(*rows, strict=True))
    return Table(rows, "python", len(columns), len(rows), lambda at: from_objects(columns[at]))


def read_column(data: Any) -> Column:
    """Read one column on its own: a series, an array or a list."""
    if nw.dependencies.is_pandas_series(data):
        return _from_pandas(data)
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_series(series)
    return from_objects(data) if isinstance(data, list | tuple) else from_array(np.asarray(data))


def _from_pandas(series: Any) -> Column:
    """Read the common types directly, as Narwhals would take longer than a search for a few rows."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.values)
    if dtype.name == "category":
        return Labels.of(series.array.codes, dtype.categories.tolist(), True, bool(dtype.ordered))
    if dtype.name not in ("object", "str", "string"):
        return _from_series(nw.from_native(series, series_only=True))
    if len(series) < _FEW_ROWS:
        return from_objects(series.array)
    if getattr(dtype, "storage", "python") == "python":
        # Equal labels are mostly one object, and addresses are numbered ten times as quickly as text.
        objects = np.asarray(series.array)
        addresses = np.frombuffer(objects.tobytes(), np.intp)
        if len(np.unique(addresses[:256])) < len(addresses[:256]) // 2:
            codes, distinct = nw.dependencies.get_pandas().factorize(addresses, size_hint=256)
            examples = np.empty(len(distinct), np.int64)
            examples[codes] = np.arange(len(codes))
            found = from_objects(objects[examples])
            return Labels(found.codes[codes], found.labels)
    codes, labels = series.array.factorize()
    return Labels.of(codes, labels.tolist())


def _from_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"its type is {dtype}")
    if dtype == nw.String and len(series) < _FEW_ROWS:
        return from_objects(series.to_list())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _from_categories(series, categorical=dtype != nw.String)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = series.to_numpy()
    if dtype.is_integer() and array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any():
        return from_objects(series.to_list())  # gaps have made floats of them, which merges long identifiers
    return from_array(array)


def _from_categories(series: nw.Series[Any], categorical: bool) -> Labels:
    """Number the labels with the library's own routine, which Narwhals doesn't offer."""
    native, ordered = series.to_native(), categorical and nw.is_ordered_categorical(series)
    if series.implementation.is_polars():
        import polars as pl

        native = native if ordered else native.cast(pl.String)
        labels = native.dtype.categories if ordered else native.drop_nulls().unique()
        codes = native.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return Labels.of(codes, labels.to_list(), categorical, ordered)
    encoded = series.to_arrow().dictionary_encode()
    return Labels.of(
        encoded.indices.cast("int64").fill_null(-1).to_numpy(), encoded.dictionary.to_pylist(), categorical, ordered
    )


def build_table(columns: Mapping[Any, NDArray[Any]], library: str, index_of: Table | None = None) -> TableLike:
    """Make a frame of a library from arrays, or one array if the caller used no frame. pandas keeps an index."""
    if library in _FRAMELESS:
        arrays = [np.asarray(column) for column in columns.values()]
        numeric = all(array.dtype.kind in "fiu" for array in arrays)
        return np.column_stack(arrays if numeric else [array.astype(object) for array in arrays])
    # As lists, objects get the type that their values call for.
    plain = {name: column.tolist() if column.dtype.kind == "O" else column for name, column in columns.items()}
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame(plain, index=None if index_of is None else getattr(index_of.native, "index", None))
    named = {str(name): _as_one_type(column) for name, column in plain.items()}
    return nw.from_dict(named, backend=library).to_native()  # type: ignore[arg-type]


def as_frame(table: Table, positions: Sequence[int], library: str) -> TableLike:
    """Return some columns as a frame of a library, each with a type of its own."""
    if table.library == library == "pandas":
        return table.native.iloc[:, positions]
    names = [table.names[at] for at in positions]
    if table.library == library:
        return table.native[names]
    return build_table({table.names[at]: _cells(table, at) for at in positions}, library)


def _cells(table: Table, position: int) -> NDArray[Any]:
    source, name = table.native, table.names[position]
    if table.library == "numpy":
        return np.asarray(source[name] if table.named else source[:, position])
    if table.library == "python":
        return np.fromiter(source[name] if isinstance(source, Mapping) else (row[name] for row in source), object)
    series = nw.from_native(source, eager_only=True)[:, position]
    if (array := series.to_numpy()).dtype.kind != "O" and not getattr(series.dtype, "time_zone", None):
        return array
    return np.where(series.is_null().to_numpy(), np.array(None), np.fromiter(series.to_list(), object))


def _as_one_type(column: Any) -> Any:
    """Prepare a column for a library that has no mixed ones."""
    if not isinstance(column, list) or len(types := set(map(type, column)) - {type(None)}) < 2:
        return column
    common = float if types <= {int, float} else str
    return [None if value is None else common(value) for value in column]
