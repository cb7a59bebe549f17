"""Build a table of the caller's kind."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.table.frames import FRAMELESS, Table, TableLike


def build_table(columns: Mapping[Any, NDArray[Any]], library: str, index_of: Table | None = None) -> TableLike:
    """Make a frame of a library from arrays, or one array if the caller used no frame. pandas keeps an index."""
    if library in FRAMELESS:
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


def tidy_table(names: Sequence[str], lines: Iterable[Sequence[Any]], library: str) -> TableLike:
    """Make a frame from lines of plain values."""
    lines = list(lines)
    columns = {name: np.fromiter((line[at] for line in lines), object) for at, name in enumerate(names)}
    return build_table(columns, library)


def as_frame(table: Table, positions: Sequence[int], library: str) -> TableLike:
    """Return some columns as a frame of a library, each with a type of its own."""
    if table.library == library == "pandas":
        return table.native.iloc[:, positions]
    names = [table.names[at] for at in positions]
    if table.library == library:
        return table.native.select(names)
    return build_table({table.names[at]: cells_of(table, at) for at in positions}, library)


def with_columns(table: Table, added: Mapping[str, NDArray[Any]], keep_index: bool = False) -> TableLike:
    """Return a table as a frame with further columns. pandas numbers its rows anew, unless told to keep them."""
    own = as_frame(table, range(len(table.names)), library := table.frame_library)
    frame = nw.from_native(own, eager_only=True)
    frame = frame if keep_index else nw.maybe_reset_index(frame)
    series = (nw.new_series(name, values, backend=library) for name, values in added.items())  # type: ignore[arg-type]
    return frame.with_columns(*series).to_native()


def free_name(name: str, taken: Collection[Any]) -> str:
    """Return a name for a new column, with a number after it if it is taken."""
    names = (name + f"_{number}" * (number > 1) for number in range(1, len(taken) + 2))
    return next(free for free in names if free not in taken)


def cells_of(table: Table, position: int) -> NDArray[Any]:
    """Return a column's own cells: as an array of their type if NumPy has it, and otherwise as objects."""
    source, name = table.native, table.names[position]
    if table.library == "numpy":
        return np.asarray(source[name] if table.named else source[:, position])
    if table.library == "python":
        if isinstance(source, Mapping):
            return source[name] if isinstance(source[name], np.ndarray) else np.fromiter(source[name], object)
        return np.fromiter((row.get(name) if isinstance(row, Mapping) else row[name] for row in source), object)
    series = nw.from_native(source, eager_only=True)[:, position]
    is_rounded = series.dtype.is_integer() and series.null_count()
    has_no_type = is_rounded or series.dtype.is_nested() or getattr(series.dtype, "time_zone", None)
    if not has_no_type and (array := series.to_numpy()).dtype.kind != "O":
        return array
    return np.where(series.is_null().to_numpy(), np.array(None), np.fromiter(series.to_list(), object))


def _as_one_type(column: Any) -> Any:
    """Prepare a column for a library that has no mixed ones."""
    if not isinstance(column, list) or len(types := set(map(type, column)) - {type(None)}) < 2:
        return column
    common = float if types <= {int, float} else str
    return [None if value is None else common(value) for value in column]
