"""The cells of a file's table, before their meaning is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from nearkin.messages import NearkinError, listing

MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Grid:
    """The cells of a table, under its column names."""

    name: str  # what messages call the file
    cells: pl.DataFrame
    rows: pl.Series  # where each row is in the file, from 1
    decimal: str | None = "."  # the mark to assume; a file with semicolons or tabs may have either
    separator: str = ""
    typed: bool = False  # the file declares its columns' types, so its text is meant as text
    index: Sequence[str] = ()  # columns that the file stores as the names of its rows
    stored: Mapping[str, pl.Series] = field(default_factory=dict)  # the codes behind the columns that are labelled

    def __post_init__(self) -> None:
        if patterns := [name for name in self.cells.columns if name == "*" or (name[:1], name[-1:]) == ("^", "$")]:
            raise NearkinError(
                f"{self.name} has column names that Polars takes for patterns: {listing(patterns)}. Rename them."
            )

    @classmethod
    def with_types(cls, name: str, cells: pl.DataFrame, index: Sequence[str] = ()) -> Self:
        """Return the grid of a file that declares its columns' types."""
        return cls(name, cells, pl.int_range(1, cells.height + 1, eager=True), typed=True, index=index)

    def cite(self, cells: pl.Series, row: int | None) -> str:
        """Quote a cell of one of the columns, and say where it is in the file."""
        return f"{cells[row or 0]!r} in row {self.rows[row or 0]}"

    def without(self, positions: Sequence[int] | pl.Series) -> Self:
        """Return the grid less some rows."""
        if not len(positions):
            return self
        kept = pl.repeat(True, self.cells.height, eager=True).scatter(positions, False)
        return replace(self, cells=self.cells.filter(kept), rows=self.rows.filter(kept))


def check_width(name: str, columns: int) -> None:
    """Refuse a table that is wider than the stated limit."""
    if columns > MOST_COLUMNS:
        raise NearkinError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")
