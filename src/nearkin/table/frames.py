"""Read any kind of table."""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Literal, Protocol, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.messages import NearkinError, NearkinTypeError, Option, listing
from nearkin.table.columns import Column, Numbers, from_array, from_objects
from nearkin.table.series import from_pandas, from_series, read_column

TableLike: TypeAlias = Any  # a pandas, Polars or PyArrow frame, a NumPy array, a list of rows or a dict of columns
Name: TypeAlias = Hashable
FrameLibrary: TypeAlias = Literal["polars", "pandas", "pyarrow"]

_CELLS_IN_CACHE = 1 << 15
FRAMELESS = "numpy", "python"
ONE_DIMENSION = (
    "Expected a 2D table of rows and columns, but got {}. Reshape your data: "
    "[row] for a single row, or a one-column table for a single column."
)


class Frame(Protocol):
    """A result with named columns: a pandas, Polars or PyArrow table, of the library that the caller used."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""

    def __len__(self) -> int: ...

    def __getitem__(self, key: Any, /) -> Any: ...

    def __getattr__(self, name: str, /) -> Any: ...


class Table:
    """A table of any library, whose columns are read when they are first needed. It is never changed."""

    is_one_row = False  # it was given as a dict or a series of single values, which can be asked about but not fitted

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
        self.encoded: dict[int, tuple[object, Floats]] = {}  # by position: the last field to read it, and its values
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
            return {name: np.fromiter(column, object)[rows].tolist() for name, column in source.items()}
        if self.library in FRAMELESS:
            return source[rows] if self.library == "numpy" else [source[row] for row in rows]
        return nw.from_native(source, eager_only=True)[rows].to_native()

    @property
    def floats(self) -> NDArray[np.float64] | None:
        """The table itself, if it is a plain array of floats."""
        plain = isinstance(self._source, np.ndarray) and self._rows is None and self._source.dtype.kind == "f"
        return self._source if plain else None

    @property
    def is_part(self) -> bool:
        """Whether these rows were taken from another table, as those of a fold are."""
        return self._rows is not None

    def matches_by_name(self, names: Sequence[Name]) -> bool:
        """Tell whether another table's columns are found here by name, and not by position."""
        if self.named and list(names) != list(range(len(names))):
            return True
        return (self.named or self.library not in FRAMELESS) and set(names) == set(self.names)  # pandas' 0, 1, 2

    @property
    def frame_library(self) -> str:
        """The library for a result that needs named columns: the table's own, or Polars if it isn't a frame."""
        return "polars" if self.library in FRAMELESS else self.library

    def column(self, position: int) -> Column:
        """Return the column at a position."""
        if position not in self._columns:
            try:
                self._columns[position] = self._read(position)
            except TypeError as error:
                raise NearkinTypeError(
                    f"Column {self.names[position]!r} can't be read ({error}): each argument must be a string, a "
                    "number, a date or a missing value. Leave it out with ",
                    Option("kinds", {self.names[position]: "ignore"}),
                    ".",
                ) from error
        return self._columns[position]


def _check_distinct(names: Sequence[Name]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise NearkinError(f"Duplicate column names: {listing(repeated)}. Rename or drop the copies.")


def is_dask(data: Any) -> bool:
    """Tell whether this is a Dask frame, series or array."""
    return "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def as_table(data: TableLike) -> Table:
    """Wrap any table that the package takes."""
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        return _from_matrix(data)
    if is_dask(data):
        raise NearkinTypeError("This takes a table in memory, not one on Dask. Call compute() on it first.")
    if nw.dependencies.is_pandas_series(data) and not _is_numbered(data.index.tolist()):
        return _from_one_row(data.to_dict())
    if nw.dependencies.is_pandas_dataframe(data):
        columns = cache(lambda: [series for _, series in data.items()])
        return Table(data, "pandas", data.columns.tolist(), len(data), lambda at: from_pandas(columns()[at]))
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    if nw.dependencies.is_pyarrow_table(data):
        _check_distinct(data.column_names)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise NearkinTypeError("The table is lazy. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        names, library = frame.columns, frame.implementation.value
        return Table(data, library, names, len(frame), lambda at: from_series(frame.get_column(names[at])))
    if hasattr(data, "toarray"):
        raise NearkinTypeError(
            "Sparse input is not supported. Pass a dense table, with categories as they are, not one-hot."
        )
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
        raise NearkinError(ONE_DIMENSION.format(f"a {array.ndim}D array" if array.ndim else type(data).__name__))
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
    """Read a column of `np.array(mixed_rows)`, which has turned numbers and missing values into text."""
    padded = texts[np.char.startswith(texts, "0") & (texts != "0")]  # no number is written as 007
    if not np.char.isdigit(padded).any():
        with suppress(ValueError):
            return Numbers(np.where(texts == "", "nan", texts).astype(np.float64))
    return from_array(np.where(texts == "nan", "", texts))


def _from_one_row(cells: Mapping[Name, Any]) -> Table:
    table = _from_rows([cells])
    table.is_one_row = True
    return table


def _is_numbered(index: Sequence[Name]) -> bool:
    """Tell whether a series is a column, and not a row with the columns' names."""
    return not all(isinstance(name, str) for name in index)


def _from_mapping(data: Mapping[Name, Any]) -> Table:
    columns = list(data.values())
    if any(isinstance(column, str | set | frozenset) or not hasattr(column, "__len__") for column in columns):
        return _from_one_row(data)
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise NearkinError(f"The columns differ in length: {listing(sorted(lengths))}.")
    return Table(data, "python", list(data), max(lengths, default=0), lambda at: read_column(columns[at]))


def _from_rows(rows: Sequence[Any]) -> Table:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list({name: None for row in rows for name in row})
        return Table(rows, "python", names, len(rows), lambda at: from_objects(row.get(names[at]) for row in rows))
    if any(isinstance(row, str | Mapping) or not hasattr(row, "__len__") for row in rows):
        raise NearkinError(ONE_DIMENSION.format("a flat list"))
    for position, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise NearkinError(
                f"Row {position} has {len(row)} values, but row 0 has {len(rows[0])}. Use None for a missing value."
            )
    columns = list(zip(*rows, strict=True))
    return Table(rows, "python", len(columns), len(rows), lambda at: from_objects(columns[at]))
