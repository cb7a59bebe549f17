"""A folder of Parquet files, cut into pieces that any machine can read for itself."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from nearkin.distributed.pieces import bounds_of, count_rows, fetch
from nearkin.distributed.tasks import computed, kept, task
from nearkin.engine.plan import Ints
from nearkin.engine.threads import slices
from nearkin.files import PARQUET_ENDINGS, Document, parquet_files
from nearkin.messages import NearkinError

_CELLS_IN_A_PIECE = 1 << 22
_WHOLE_NUMBERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # as floats, long ones would merge
POSITION = "__nearkin_position__"


@dataclass(frozen=True)
class Stored(Document):
    """Some rows of a folder, which may stand for more. Their types are the files' own, so all blocks agree."""

    rows: int = 0

    def __len__(self) -> int:
        return self.rows or self.cells.height

    def own(self, name: str, typed: bool) -> pl.Series:
        """Return a column as it is stored."""
        return self.cells[name]


class Piece(NamedTuple):
    """Some consecutive rows of a file."""

    file: Path
    rows: slice
    start: int  # the position of the first in the whole folder


@dataclass(frozen=True)
class Reader:
    """Reads some columns of the rows of a piece that meet a condition."""

    columns: list[Any]
    where: pl.Expr | None

    def __call__(self, piece: Piece) -> pl.DataFrame:
        """Read on one thread, as each of a worker's has its own piece."""
        rows = pl.scan_parquet(piece.file, glob=False, parallel="none")[piece.rows]
        rows = rows.with_columns((pl.int_range(pl.len()) + piece.start).alias(POSITION))
        try:
            return (rows if self.where is None else rows.filter(self.where)).select(self.columns).collect()
        except pl.exceptions.PolarsError as error:
            raise _unreadable(piece.file, error) from None


def _unreadable(file: Path, error: Exception) -> NearkinError:
    return NearkinError(f"{file} can't be read as Parquet: {str(error).splitlines()[0]}.")


def _for_pandas(piece: Piece, reader: Reader) -> pd.DataFrame:
    return reader(piece).to_pandas(types_mapper=_WHOLE_NUMBERS.get, use_threads=False)


def _read(reader: Reader, piece: Piece) -> pl.DataFrame:
    return reader(piece)


@dataclass(frozen=True)
class Folder:
    """The rows of some files, or those of them that meet a condition."""

    name: str
    schema: pl.Schema
    pieces: list[Piece]
    where: pl.Expr | None = None

    @classmethod
    def at(cls, name: str) -> Self | None:
        """Read the footers of a folder's files or of one file, or return None if that isn't Parquet."""
        path = Path(name).expanduser().absolute()
        if not (path.is_dir() or path.suffix.lower() in PARQUET_ENDINGS):
            return None
        files = parquet_files(path) if path.is_dir() else [path]
        schemas, pieces, start = [], [], 0
        for file in files:
            try:
                scan = pl.scan_parquet(file, glob=False)
                schemas.append(schema := scan.collect_schema())
                length = scan.select(pl.len()).collect().item()
            except pl.exceptions.PolarsError as error:
                raise _unreadable(file, error) from None
            if schema != schemas[0]:
                raise NearkinError(f"{file} has other columns or types than {files[0]}. Write the files alike.")
            pieces += [
                Piece(file, rows, start + rows.start) for rows in slices(length, _CELLS_IN_A_PIECE // len(schema))
            ]
            start += length
        if not pieces:
            raise NearkinError(f"{name} has column names, but no rows.")
        return cls(name, schemas[0], pieces)

    def __len__(self) -> int:
        """Return the number of rows in the files, whatever the condition."""
        return sum(piece.rows.stop - piece.rows.start for piece in self.pieces)

    def having(self, name: str, present: bool = True) -> Self:
        """Return the rows that have a value in a column, or those that have none."""
        column = pl.col(name).fill_nan(None) if self.schema[name].is_float() else pl.col(name)
        return replace(self, where=column.is_not_null() == present)

    def head(self, rows: int) -> pl.DataFrame:
        """Return some of the first rows."""
        first = self.pieces[0]
        return Reader(self.schema.names(), None)(first._replace(rows=slice(0, min(rows, first.rows.stop))))

    def blocks(self, columns: list[Any]) -> Iterator[pl.DataFrame]:
        """Read each piece here."""
        return map(Reader(columns, self.where), self.pieces)

    def frame(self, names: Collection[str], unread: Collection[str] = ()) -> dd.DataFrame:
        """Return columns as a Dask frame with a partition for each piece. Those that aren't needed are blank."""
        reader = Reader([pl.lit(False).alias(name) if name in unread else name for name in names], self.where)
        example = _for_pandas(self.pieces[0]._replace(rows=slice(0, 1)), reader).iloc[:0]
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_map(_for_pandas, self.pieces, reader=reader, meta=example, enforce_metadata=False)

    def _on_workers(self, columns: list[Any]) -> list[Any]:
        return [task(_read, reader=Reader(columns, self.where), piece=piece) for piece in self.pieces]

    def summary(self, *columns: pl.Expr) -> pl.DataFrame:
        """Work out a few rows from each piece on the workers, and stack them."""
        return pl.concat(computed(self._on_workers(list(columns))))

    def look_up(self, column: pl.Expr) -> Callable[[Ints], pl.Series]:
        """Keep a column on the workers, and return a function that fetches its values at some positions."""
        parts = kept(self._on_workers([column]))
        bounds = bounds_of(count_rows(parts))

        def values_at(positions: Ints) -> pl.Series:
            wanted, places = np.unique(positions, return_inverse=True)
            return pl.concat(fetch(parts, bounds, wanted)).to_series()[places]

        return values_at
