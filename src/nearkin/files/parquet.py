"""Read Parquet files and folders with all that they declare: partitions, an index, orders of levels and zones."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.exceptions import PanicException, PolarsError

from nearkin.files.content import Content, parquet_files
from nearkin.files.dates import zone_of
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.files.values import read_values
from nearkin.messages import NearkinError, listing, warn
from nearkin.table.columns import merged_order

_ROW_NUMBERS = "__index_level_", "__null_dask_index__"
_NO_PARTITION, _POSITION = "__HIVE_DEFAULT_PARTITION__", "__position_in_file__"
_EXTENSION = b"ARROW:extension:metadata"
_NEEDS_PYARROW = re.compile(r"extension|tz=[-+]|ordered=1|decimal256|halffloat|int96").search
_DAMAGE = (pa.ArrowException, OSError, JSONDecodeError, UnicodeError, PolarsError, PanicException)


@dataclass(frozen=True)
class Part:
    """One file of a table. It is small enough to be sent to a worker, which reads some of its row groups."""

    name: str
    content: Content
    bounds: list[int]  # where each row group starts, and last the number of rows
    implied: dict[str, pl.Expr]  # the columns that it doesn't store, in terms of the row's position
    plain: bool  # Polars reads its types right, and faster than PyArrow

    def read(self, schema: dict[str, pl.DataType], groups: range | None = None) -> pl.DataFrame:
        """Return some columns with the whole table's types. Chosen row groups are read on one thread."""
        threads, groups = groups is None, range(len(self.bounds) - 1) if groups is None else groups
        with _opened(self.name, self.content) as file:
            if self.plain and threads:
                stored = pl.read_parquet(self.content, glob=False).to_dict()
            else:
                stored = _as_polars(file.read_row_groups(groups, list(schema), use_threads=threads))
            if absent := {name: self.implied.get(name) for name in schema if name not in stored}:
                rows = pl.select(pl.int_range(self.bounds[groups.start], self.bounds[groups.stop]).alias(_POSITION))
                stored |= rows.with_columns(**absent).to_dict()
            return pl.DataFrame({name: stored[name].cast(dtype) for name, dtype in schema.items()})


@dataclass(frozen=True)
class Dataset:
    """What the footers of a file, or of a folder's files, say about their table."""

    name: str
    schema: dict[str, pl.DataType]
    index: list[str]
    parts: list[Part]

    def grid(self) -> Grid:
        """Read the whole table."""
        return Grid.with_types(self.name, pl.concat(part.read(self.schema) for part in self.parts), self.index)


def open_dataset(name: str, content: Content) -> Dataset:
    """Read the footers of a file or a folder, and find the one type of each column."""
    files, keys = {name: content}, pl.DataFrame()
    if isinstance(content, Path) and content.is_dir():
        inner = [file.relative_to(content) for file in parquet_files(content)]
        files, keys = {str(name / file): content / file for file in inner}, _partitions(name, inner)
    parts, schemas, empties, indexes = zip(*map(_footer, files, files.values()), strict=True)
    names = list(dict.fromkeys(column for schema in schemas for column in schema))
    check_width(name, len(names))
    index = list(dict.fromkeys(column for each in indexes for column in each))
    _check_columns(parts, [set(names) - {*schema, *index} for schema in schemas])
    schema = {}
    for column in names:  # a writer has to guess the type of a column without values, so other files overrule it
        stored = [
            (each[column], column in empty) for each, empty in zip(schemas, empties, strict=True) if column in each
        ]
        schema[column] = _common_type(name, column, [dtype for dtype, empty in stored if not empty] or [stored[0][0]])
    for key in keys:
        schema.setdefault(key.name, key.dtype)
        for part, value in zip(parts, key, strict=True):
            part.implied[key.name] = pl.lit(value, key.dtype)
    return Dataset(name, schema, index, list(parts))


def _partitions(name: str, files: Sequence[Path]) -> pl.DataFrame:
    """Return the values that folders such as site=north give each file. They are text, and read as a CSV's is."""
    keys = [
        {unquote(key): unquote(text) for key, text in re.findall("([^/=]+)=([^/]*)/", file.as_posix())}
        for file in files
    ]
    cells = pl.DataFrame(keys, infer_schema_length=None).select(pl.all().replace(_NO_PARTITION, None))
    grid = Grid(name, cells, pl.int_range(1, len(cells) + 1, eager=True))
    return read_values([grid], [Settings(unused=cells.columns)])[0][0]


@contextmanager
def _opened(name: str, content: Content) -> Iterator[Any]:
    try:
        source = pa.BufferReader(content) if isinstance(content, bytes) else content
        # Spark's INT96 times would overflow as nanoseconds, outside the years 1677 to 2262.
        with pq.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
            yield file
    except _DAMAGE as error:
        raise NearkinError(f"{name} can't be read as Parquet: {str(error).splitlines()[0].rstrip('.')}.") from None


def _footer(name: str, content: Content) -> tuple[Part, dict[str, pl.DataType], set[str], list[str]]:
    """Return a file, the types of its columns, those that have no values, and those of its index."""
    with _opened(name, content) as file:
        columns, notes = file.schema_arrow, file.schema_arrow.pandas_metadata or {}
        if len(set(columns.names)) < len(columns):
            raise NearkinError(f"{name} has duplicate column names. Rename or drop the copies.")
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        types = [str(file.schema), *(f"{column.type} {column.metadata}" for column in columns)]
        plain = not any(map(_NEEDS_PYARROW, types))
        part = Part(name, content, [0, *accumulate(group.num_rows for group in groups)], {}, plain)
        empty = set(columns.names)
        for group in groups:
            chunks = map(group.column, range(group.num_columns if empty else 0))
            empty &= {chunk.path_in_schema for chunk in chunks if getattr(chunk.statistics, "num_values", 1) == 0}
        head = pl.scan_parquet(content, glob=False) if plain else pl.LazyFrame(_as_polars(file.read_row_groups([])))
        schema = dict(head.collect_schema())
        for column in columns:
            if schema[column.name] == pl.Categorical and column.type.ordered:  # each row group starts with its levels
                starts = (next(file.iter_batches(1, [at], [column.name]), None) for at in range(len(groups)))
                schema[column.name] = _levels(column.name, [row[0].dictionary.to_pylist() for row in starts if row])
    index = [column for column in schema if column.startswith(_ROW_NUMBERS)]
    schema = {column: dtype for column, dtype in schema.items() if not (column in index and dtype.is_integer())}
    for level in notes.get("index_columns", ()):
        if isinstance(level, dict) and level["name"] and (column := str(level["name"])) not in schema:
            part.implied[column] = level["start"] + level["step"] * pl.col(_POSITION)  # stored as its ends
            level, schema[column] = column, pl.Int64()
        index.append(level)
    return part, schema, empty, [column for column in schema if column in index]


def _check_columns(parts: Sequence[Part], lacking: Sequence[set[str]]) -> None:
    """Allow for columns that were added over time, but not for files of unrelated tables."""
    short = [f"{part.name} lacks {listing(sorted(names))}" for part, names in zip(parts, lacking, strict=True) if names]
    if len(short) == len(parts):
        raise NearkinError(f"{short[0]}, and no file beside it has all columns. Give each table its own folder.")
    if short:
        warn(f"{short[0]}. Its rows have missing values there.")


def _common_type(name: str, column: str, stored: list[pl.DataType]) -> pl.DataType:
    """Return the type that holds the values of all files, such as floats for whole numbers beside floats."""
    types = [dtype for dtype in dict.fromkeys(stored) if dtype != pl.Null] or stored[:1]
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in types) and len(types) > 1:
        orders = [dtype.categories.to_list() for dtype in types if isinstance(dtype, pl.Enum)]
        return _levels(column, orders) if len(orders) == len(types) else pl.Categorical()
    if all(dtype.is_numeric() for dtype in types) or len({getattr(dtype, "time_zone", dtype) for dtype in types}) == 1:
        return pl.concat([pl.DataFrame(schema={column: dtype}) for dtype in types], how="vertical_relaxed").dtypes[0]
    raise NearkinError(f"Column {column!r} is {types[0]} in one file of {name}, and {types[1]} in another.")


def _levels(column: str, orders: list[list[str]]) -> pl.DataType:
    if (levels := merged_order(orders)) is not None:
        return pl.Enum(levels)
    warn(f"The stored parts don't settle one order for the levels of column {column!r}, so it is read without one.")
    return pl.Categorical()


def _as_polars(table: Any) -> dict[str, pl.Series]:
    """Turn Arrow's columns into the nearest types of Polars, and pandas' periods into their starts."""
    fields, periods = [], {}
    for field in table.schema:
        kind, notes = getattr(field.type, "storage_type", field.type), field.metadata or {}
        if isinstance(field.type, pa.ExtensionType):  # as it is once pandas has registered its types
            notes = {_EXTENSION: field.type.__arrow_ext_serialize__()}
        if period := re.fullmatch(rb'{"freq": "(.+)"}', notes.get(_EXTENSION, b"")):
            periods[field.name] = period[1].decode()
        if pa.types.is_timestamp(kind) and (offset := re.fullmatch(r"([-+])(\d\d):(\d\d)", kind.tz or "")):
            kind = pa.timestamp(kind.unit, zone_of(int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3]))))
        kind = pa.float64() if pa.types.is_decimal256(kind) or pa.types.is_float16(kind) else kind
        fields.append(pa.field(field.name, kind, metadata=notes if pa.types.is_dictionary(kind) else None))
    frame = pl.DataFrame(table.cast(pa.schema(fields)))
    return frame.to_dict() | {name: _starts(frame[name], frequency) for name, frequency in periods.items()}


def _starts(periods: pl.Series, frequency: str) -> pl.Series:
    try:
        import pandas as pd
    except ImportError:
        raise NearkinError(f"Column {periods.name!r} holds periods, which need pandas: pip install pandas") from None
    starts = pd.PeriodIndex.from_ordinals(periods.fill_null(pd.NaT.value).to_numpy(), freq=frequency).to_timestamp()
    return pl.Series(starts.to_numpy()).cast(pl.Date if re.match(r"\d*[YAQMWDB]", frequency) else pl.Datetime("us"))
