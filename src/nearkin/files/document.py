"""A table that was read from a file, and the way back from values to its cells."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin.spellings import in_hours

_DIGITS = re.compile(r"[.,]?\d(?:[\d.,' \xa0\u202f]*\d)?")
_UNIT = r"[%°\p{Sc}[\pL--eE]]"
_NUMBERED_DAYS = [
    mark.join(order)
    for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%-m", "%-d", "%Y"))
    for mark in "-/."
]
_DAY_FORMATS = *_NUMBERED_DAYS, "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"
_CLOCK_FORMATS = " %H:%M:%S", "T%H:%M:%S", " %H:%M", "T%H:%M:%SZ", "T%H:%M:%S%:z"
_IN_UTC = r"(?i)(Z|UTC|GMT|[-+]00:?0*)\s*$"
_EXAMPLES = 200


@dataclass(frozen=True)
class Document:
    """A file's table twice over: the cells as they were typed, and what they mean."""

    name: str
    cells: pl.DataFrame
    values: pl.DataFrame
    decimal: str = "."
    index: Sequence[str] = ()  # columns that name the rows, and so are no part of a distance
    typed: bool = False  # the file declares its columns' types, so its text is meant as text

    def __len__(self) -> int:
        return self.cells.height

    def own(self, name: str, typed: bool) -> pl.Series:
        """Return a column as the user gave it. For a format that has types, numbers and dates are stored as such."""
        cells, values = self.cells[name], self.values[name]
        if not typed or self.typed or cells.dtype != pl.String:
            return cells
        filled = cells.filter(values.is_not_null())
        if values.dtype == pl.Boolean:
            return values if filled.str.contains("(?i)^(true|false)$").all() else cells
        if values.dtype in (pl.String, pl.Categorical):
            whole = cells.cast(pl.Int64, strict=False)
            return whole if len(filled) and whole.cast(pl.String).equals(cells) else cells
        if values.dtype == pl.Datetime("us", "UTC") and not filled.str.contains(_IN_UTC).all():
            return cells  # whose offsets no type holds
        return cells if values.dtype.is_numeric() and filled.str.contains(_UNIT).any() else values

    def spelled(self, values: pl.Series, typed: bool) -> pl.Series:
        """Return new values for the column of their name, written the way that `own` gives that column."""
        known, own = self.values[values.name], self.own(values.name, typed)
        if own.dtype != pl.String or self.typed:
            return values.cast(own.dtype, strict=False) if known.dtype in (pl.String, pl.Enum, pl.Datetime) else values
        present = known.is_not_null()
        known, own = known.filter(present), own.filter(present)
        if values.dtype.is_temporal():
            return _as_dates(values, known.head(_EXAMPLES), own.head(_EXAMPLES).str.strip_chars())
        if values.dtype.is_numeric():
            return _as_numbers(values, own.filter(known >= 0).first(), self.decimal)
        first = known.is_first_distinct()
        return values.replace_strict(known.filter(first), own.filter(first), default=None, return_dtype=pl.String)

    def worded(self, values: pl.Series) -> pl.Series:
        """Return truth values in the file's own words, times in its zone, and other values as they are."""
        if zone := getattr(self.values[values.name].dtype, "time_zone", None):
            return values.cast(pl.Datetime("us", zone)) if values.dtype == pl.Datetime else values
        return self.spelled(values, typed=False) if values.dtype == pl.Boolean else values

    def worded_values(self) -> pl.DataFrame:
        """Return the table with each column `worded`."""
        return self.values.with_columns(map(self.worded, self.values))

    def with_values(self, rows: pl.Series, values: pl.Series, typed: bool, like: "Document") -> pl.Series:
        """Return `own` column with new values in some rows. A category that it lacks is spelled as in another file."""
        own, new = self.own(values.name, typed), self.spelled(values, typed)
        if new.has_nulls():
            new = new.fill_null(like.spelled(values, typed=False).cast(pl.String)).fill_null(values.cast(pl.String))
        both = pl.concat([own.to_frame(), new.to_frame()], how="vertical_relaxed").to_series()
        return both[pl.int_range(len(own), eager=True).scatter(rows, pl.int_range(len(own), len(both), eager=True))]


def _as_dates(values: pl.Series, known: pl.Series, cells: pl.Series) -> pl.Series:
    if values.dtype == pl.Duration:
        return pl.Series(values.name, [None if span is None else in_hours(span) for span in values], pl.String)
    clocks = _CLOCK_FORMATS if values.dtype == pl.Datetime else ("",)
    formats = (
        map("".join, itertools.product(_DAY_FORMATS, clocks)) if values.dtype != pl.Time else ("%H:%M", "%H:%M:%S")
    )
    fitting = next((form for form in formats if (known.dt.to_string(form) == cells).all()), None)
    return values.dt.to_string(fitting) if fitting else values.cast(pl.String)


def _as_numbers(values: pl.Series, example: object, decimal: str) -> pl.Series:
    """Write numbers with the file's decimal mark, and with the unit of an example from their column."""
    around = _DIGITS.split(str(example or "0").strip().lstrip("+"))
    before, after = around if len(around) == 2 else ("", "")

    def spell(number: float) -> str:
        digits = np.format_float_positional(number, 15, fractional=False, trim="-") if number % 1 else f"{int(number)}"
        return f"{before}{digits.replace('.', decimal)}{after}"

    return pl.Series(values.name, [None if number is None else spell(number) for number in values], pl.String)
