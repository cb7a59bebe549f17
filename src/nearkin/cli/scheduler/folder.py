"""Parquet files as a source whose rows stay on a cluster, where each worker reads pieces for itself."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple, Self

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dask.base import compute, persist
from dask.delayed import delayed

from nearkin.cli.source import Source, in_memory
from nearkin.files import Document, Settings
from nearkin.files.codes import MissingCodes
from nearkin.files.content import format_of
from nearkin.files.grid import Grid
from nearkin.files.parquet import Dataset, Part, open_dataset
from nearkin.messages import NearkinError

_CELLS_IN_A_PIECE = 1 << 22
_HEAD, _ENOUGH_TARGETS = 1000, 100  # rows; distinct values from each piece
_WHOLE_NUMBERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # as floats, long ones would merge


class Piece(NamedTuple):
    """Some consecutive row groups of a file."""

    part: Part
    groups: range
    positions: range  # of their rows in the whole table


@dataclass(frozen=True)
class Reader:
    """Reads pieces as the options say. It is sent to the workers."""

    stored: dict[str, pl.DataType]
    settings: Settings
    types: dict[str, pl.DataType]  # of the values, once the rows that stand for all have been read
    condition: tuple[str, bool] | None = None  # the arguments of `having`

    def __call__(self, piece: Piece, columns: Collection[str], work: Callable[[Source], Any]) -> Any:
        """Return what some work makes of the rows that meet the condition."""
        wanted, codes = {*columns, *(self.condition or ())[:1]}, MissingCodes(self.settings.missing, self.stored)
        cells = piece.part.read({name: dtype for name, dtype in self.stored.items() if name in wanted}, piece.groups)
        values = pl.DataFrame([codes.removed_from(column) for column in cells])
        values = values.cast({name: dtype for name, dtype in self.types.items() if name in values})
        rows = Source.of(Document(piece.part.name, cells, values, typed=True), self.settings, piece.positions)
        return work(rows.having(*self.condition) if self.condition else rows)

    def tasks(self, pieces: Sequence[Piece], columns: Collection[str], work: Callable[[Source], Any]) -> list[Any]:
        """Return that for each piece, as Dask's tasks."""
        return [delayed(partial(self, piece, columns, work), name="read")() for piece in pieces]


@dataclass(frozen=True, kw_only=True)
class Folder(Source):
    """Its own cells and values are only some rows that stand for all."""

    reader: Reader
    pieces: list[Piece]
    lengths: list[int]

    def __len__(self) -> int:
        return sum(self.lengths)

    def having(self, name: str, present: bool = True) -> Self:
        reader = replace(self.reader, condition=(name, present))
        return replace(self, reader=reader, lengths=list(compute(*reader.tasks(self.pieces, [], len))))

    def parts(self, rows: int) -> Iterator[Self]:
        yield self

    def table(self, unused: Collection[str] = ()) -> Any:
        return self._frame([name for name in self.values.columns if name not in unused], self.values.columns)

    def series(self, name: str) -> Any:
        return self._frame([name], [name])[name]

    def _frame(self, read: list[str], names: list[str]) -> Any:
        work = partial(_for_pandas, names=names)
        example = work(replace(self, values=self.values.select(read).clear(), lengths=[]))
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_map(
                partial(self.reader, columns=read, work=work), self.pieces, meta=example, enforce_metadata=False
            )

    def distinct(self, name: str) -> pl.Series:
        tasks = self.reader.tasks(self.pieces, [name], lambda rows: rows.distinct(name).head(_ENOUGH_TARGETS))
        return pl.concat(compute(*tasks)).unique()

    def look_up(self, name: str | None, typed: bool) -> Callable[[Any], pl.Series]:
        if name is None and self.reader.condition is None:
            return pl.Series
        parts = persist(*self.reader.tasks(self.pieces, [name] if name else [], methodcaller("labels", name, typed)))
        starts = np.cumsum([0, *self.lengths[:-1]])

        def labels_at(positions: Any) -> pl.Series:
            wanted, places = np.unique(positions, return_inverse=True)
            shares = zip(parts, np.split(wanted, np.searchsorted(wanted, starts[1:])), starts, strict=True)
            picks = [part[rows - start] for part, rows, start in shares if len(rows)]
            return pl.concat(compute(*picks or [parts[0][:0]]))[places]

        return labels_at

    def blocks(self, *results: Any, columns: Collection[str] | None = None) -> Iterator[tuple[Any, ...]]:
        for at in np.flatnonzero(self.lengths).tolist():
            rows = self.reader(self.pieces[at], self.cells.columns if columns is None else columns, lambda rows: rows)
            yield rows, *(in_memory(result.blocks[at]) for result in results)


def open_folder(file: str, settings: Settings) -> tuple[Grid, Callable[[Source], Folder]] | None:
    """Return some rows by which to read the options, and what makes a folder of them. Only Parquet can be one."""
    path = Path(file).expanduser().absolute()
    if file == "-" or not (path.is_dir() or path.is_file()) or format_of(path) != "parquet":
        return None
    dataset = open_dataset(file, path)
    pieces = list(_pieces(dataset))
    if not pieces:
        raise NearkinError(f"{file} has column names, but no rows.")
    reader = Reader(dataset.schema, settings, {})
    rows = [pieces[0].part.read(dataset.schema, pieces[0].groups).head(_HEAD)]
    if settings.missing or settings.keep:
        rows += compute(*reader.tasks(pieces, dataset.schema, partial(_examples, kept=list(settings.keep))))

    def as_folder(head: Source) -> Folder:
        lengths = [len(piece.positions) for piece in pieces]
        return Folder(
            **vars(head), reader=replace(reader, types=dict(head.values.schema)), pieces=pieces, lengths=lengths
        )

    return Grid.with_types(file, pl.concat(rows), dataset.index), as_folder


def _pieces(dataset: Dataset) -> Iterator[Piece]:
    start, rows = 0, max(1, _CELLS_IN_A_PIECE // len(dataset.schema))
    for part in dataset.parts:
        firsts = np.unique(np.array(part.bounds[:-1]) // rows, return_index=True)[1].tolist()
        for first, stop in pairwise([*firsts, len(part.bounds) - 1]):
            if positions := range(start + part.bounds[first], start + part.bounds[stop]):
                yield Piece(part, range(first, stop), positions)
        start += part.bounds[-1]


def _examples(rows: Source, kept: list[str]) -> pl.DataFrame:
    """Return a row for each code that `missing` or `keep` finds in a column."""
    found = pl.repeat(False, len(rows), eager=True)
    for cells, values in zip(rows.cells, rows.values, strict=True):
        if cells.dtype == pl.String or values.null_count() > cells.null_count():
            is_kept = cells.is_in(kept).fill_null(False) if cells.dtype == pl.String else False
            found |= cells.is_first_distinct() & (values.is_null() | is_kept)
    return rows.cells.filter(found)


def _for_pandas(rows: Source, names: list[str]) -> pd.DataFrame:
    """Convert the columns that were read, and leave the others blank."""
    blank = pl.repeat(False, len(rows), eager=True)
    table = pl.DataFrame({name: rows.values.get_column(name, default=blank) for name in names})
    return table.to_pandas(types_mapper=_WHOLE_NUMBERS.get, use_threads=False)
