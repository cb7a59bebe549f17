"""The user's own cells of the rows that a search holds, so that it can show its neighbours."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Ints
from nearkin.table.building import cells_of
from nearkin.table.frames import FRAMELESS, Name, Table, as_table

_GROWTH, _LEAST_TIER = 4, 256


def tier_start(sizes: Sequence[int]) -> int:
    """Return the first of the last parts that should be joined, as in a log-structured merge tree.

    Each part then has several times the rows of the next, so there are few, and a row is seldom copied.
    """
    first, rows = len(sizes) - 1, sizes[-1]
    while first and sizes[first - 1] <= max(_GROWTH * rows, _LEAST_TIER):
        first, rows = first - 1, rows + sizes[first - 1]
    return first


@dataclass(frozen=True)
class Records:
    """Rows in parts. Each is a table that nobody else can change, or a list with an array for each column."""

    names: list[Name]
    library: str  # of a result
    parts: tuple[Table | list[NDArray[Any]], ...]

    @classmethod
    def of(cls, table: Table) -> Self:
        """Keep a table's cells. Those of a frame stay in it until they are needed."""
        source = table.native
        if table.library in FRAMELESS:
            own = as_table(source.copy()) if table.library == "numpy" else _arrays(table)
        elif table.library == "pandas":
            own = as_table(source.copy(deep=nw.dependencies.get_pandas().__version__ < "3"))  # else copied on write
        else:
            own = as_table(nw.from_native(source, eager_only=True).clone().to_native())
        return cls(table.names, table.frame_library, (own,))

    def with_rows(self, table: Table) -> "Records":
        """Return the records with further rows, which may lack some columns."""
        places = dict(
            zip(table.names if table.matches_by_name(self.names) else self.names, _arrays(table), strict=True)
        )
        parts = [*self.parts, [places.get(name, np.full(len(table), None)) for name in self.names]]
        first = max(1, tier_start(list(map(_length, parts))))
        return Records(self.names, self.library, (*parts[:first], _joined(list(map(_arrays, parts[first:])))))

    def take(self, positions: Ints) -> dict[Name, NDArray[Any]]:
        """Return the cells of some rows by column."""
        rows, inverse = np.unique(positions, return_inverse=True)
        starts = np.cumsum([0, *map(_length, self.parts)])
        each = zip(self.parts, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
        columns = _joined([_arrays(part, own - start) for part, own, start in each if len(own) or not start])
        return {name: cells[inverse] for name, cells in zip(self.names, columns, strict=True)}

    def blanked(self, alive: Flags | None) -> "Records":
        """Return the records as arrays, without the cells of removed rows."""
        columns = _joined(list(map(_arrays, self.parts)))
        removed = np.empty(0, np.int64) if alive is None else np.flatnonzero(~alive)
        for cells in columns:
            cells[removed] = None if cells.dtype.kind == "O" else np.zeros((), cells.dtype)
        return Records(self.names, self.library, (columns,))


def _length(part: Table | list[NDArray[Any]]) -> int:
    return len(part if isinstance(part, Table) else part[0])


def _arrays(part: Table | list[NDArray[Any]], rows: Ints | None = None) -> list[NDArray[Any]]:
    if not isinstance(part, Table):
        return part if rows is None else [cells[rows] for cells in part]
    table = part if rows is None else part.take(rows)
    return [np.array(cells_of(table, at)) for at in range(len(table.names))]


def _joined(parts: Sequence[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [_concatenated(columns) for columns in zip(*parts, strict=True)]


def _concatenated(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join cells, in the type of the first if the others can have it."""
    kinds = {cells.dtype.kind for cells in columns}
    if len(kinds) == 1 or kinds <= set("if"):
        return np.concatenate(columns)
    if (dtype := columns[0].dtype).kind in "fMm":
        with suppress(TypeError, ValueError):
            common = np.result_type(dtype, {"M": "M8[us]", "m": "m8[us]"}.get(dtype.kind, np.float64))
            return np.concatenate([cells.astype(common) for cells in columns])
    return np.concatenate([as_objects(cells) for cells in columns])


def as_objects(cells: NDArray[Any]) -> NDArray[np.object_]:
    """Return cells as Python's objects. NumPy would make whole numbers of times in nanoseconds."""
    return (cells.astype(f"{cells.dtype.char}8[us]") if cells.dtype.kind in "Mm" else cells).astype(object)
