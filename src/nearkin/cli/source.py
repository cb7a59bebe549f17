"""Where a command gets its rows: a file that has been read as the options say."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from nearkin.engine.runtime.threads import slices
from nearkin.files import Document, Settings
from nearkin.table import as_table
from nearkin.table.building import cells_of
from nearkin.table.frames import is_dask


@dataclass(frozen=True)
class Source(Document):
    """Some or all rows of a file. `scheduler.folder.Folder` offers the same for rows that stay on a cluster."""

    positions: pl.Series = field(kw_only=True)  # of the rows in the file, from 0

    @classmethod
    def of(cls, document: Document, settings: Settings, positions: range | None = None) -> Self:
        """Make 1 and 1.0 one category in columns of codes, as pandas writes the second beside a missing value."""
        types = document.values.schema
        texts = {name for name in settings.codes if types.get(name) == pl.String}
        values = document.values.with_columns(pl.col(name).str.replace(r"^(-?[0-9]+)\.0$", "$1") for name in texts)
        return cls(
            **vars(replace(document, values=values)), positions=pl.Series("row", positions or range(len(document)))
        )

    @classmethod
    def typed_as(cls, name: str, values: pl.DataFrame) -> Self:
        """Return the rows of a frame."""
        return cls.of(Document(name, values, values, typed=True), Settings())

    def __len__(self) -> int:
        return len(self.positions)

    def having(self, name: str, present: bool = True) -> Self:
        """Return the rows that have a value in a column, or those that have none."""
        kept = nan_as_null(self.values[name]).is_not_null() == present
        cells, values, positions = self.cells.filter(kept), self.values.filter(kept), self.positions.filter(kept)
        return replace(self, cells=cells, values=values, positions=positions)

    def parts(self, rows: int) -> Iterator[Self]:
        """Yield the rows, at most so many at a time. Those of a cluster are already in partitions."""
        for own in slices(len(self), rows):
            yield replace(self, cells=self.cells[own], values=self.values[own], positions=self.positions[own])

    def table(self, unused: Collection[str] = ()) -> Any:
        """Return the rows as an estimator takes them. The unused columns needn't be read."""
        return self._table

    @cached_property
    def _table(self) -> Any:
        return as_table(self.values)

    def series(self, name: str) -> Any:
        """Return a column as an estimator takes it."""
        return self.values[name]

    def shown(self, name: str) -> Any:
        """Return a column's cells for a sentence about them: as the file has them, with None for a missing value."""
        cells = self.own(name, typed=False).to_frame().select(pl.when(self.values[name].is_not_null()).then(pl.all()))
        return cells_of(as_table(cells), 0)

    def distinct(self, name: str) -> pl.Series:
        """Return a column's different values, or enough of them to tell classes from a quantity."""
        return self.values[name].unique()

    def labels(self, name: str | None, typed: bool) -> pl.Series:
        """Return the `own` cells of a column, or without one the rows' positions."""
        return self.positions if name is None else self.own(name, typed)

    def look_up(self, name: str | None, typed: bool) -> Callable[[Any], pl.Series]:
        """Return a function that gives the `labels` of the rows that an estimator has found."""
        return self.labels(name, typed).gather

    def blocks(self, *results: Any, columns: Collection[str] | None = None) -> Iterator[tuple[Any, ...]]:
        """Yield the rows a block at a time, as a source with at least these columns, and its share of the results."""
        yield self, *map(in_memory, results)


def finished(*results: Any) -> tuple[Any, ...]:
    """Wait for an estimator's arrays. Those of a cluster stay there, and any error of their work is raised now."""
    if not is_dask(results[0]):
        return results
    from dask.base import compute, persist

    results = persist(*results)
    compute(*(result.sum() for result in results))
    return results


def in_memory(result: Any) -> Any:
    """Return an array as Polars takes it. One that comes from a cluster may be unaligned."""
    return np.require(np.asarray(result), requirements="A")


def nan_as_null(column: pl.Series) -> pl.Series:
    """Return a column in which NaN is null, like any other missing value."""
    return column.fill_nan(None) if column.dtype.is_float() else column
