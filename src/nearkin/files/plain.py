"""Read numbers and dates as programs write them, at little more than the cost of a cast.

What doesn't fit is left to `read_columns`, whose result would be the same.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TypeAlias

import polars as pl

from nearkin.files.columns import Reading
from nearkin.files.settings import Settings
from nearkin.spellings import MISSING_QUANTITIES

# What a column's first cells look like, what it then holds, under which convention, and how it is read.
Form: TypeAlias = tuple[str, str, str, Callable[[pl.Series], pl.Series]]

_SAMPLE = 4  # cells
_MISSING = MISSING_QUANTITIES - {"none"}
_CLEAR = r"[.,](\d\d?|\d{4,})\b|(^-?0|\d{4})[.,]|\de"  # a number whose mark can't stand between thousands
_HAS_CLEAR = re.compile(_CLEAR, re.MULTILINE).search


def _whole(texts: pl.Series) -> pl.Series:
    numbers, padded = texts.cast(pl.Int64, strict=False), (texts >= "00") & (texts < "0:")
    return numbers.set(padded, None) if padded.any() else numbers


def _floats(cells: pl.Series) -> pl.Series:
    """Return floats, with null for NaN and for text that is no plain decimal."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None) if (total := numbers.sum()) != total else numbers


def _commas(texts: pl.Series) -> pl.Series:
    numbers, points = _floats(texts.str.replace(",", ".", literal=True)), texts.str.contains(".", literal=True)
    return numbers.set(points, None) if points.any() else numbers


def _dates(form: str, dtype: pl.Date | pl.Datetime, texts: pl.Series) -> pl.Series:
    dates = texts.str.strptime(dtype, form, strict=False)
    return dates.clear(len(dates)) if (dates.cast(pl.Date) < date(100, 1, 1)).any() else dates  # as from 24-01-31


def _moments(between: str, end: str) -> Form:
    read = partial(_dates, f"%Y-%m-%d{between}%H:%M:%S%.f{end}", pl.Datetime("us", "UTC" if end else None))
    return rf"\d{{4}}-\d\d-\d\d{between}[\d:.]{{8,}}{end}", "dates", "", read


_FORMS: list[Form] = [
    (r"-?\d+", "numbers", "", _whole),
    (r"-?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|inf)", "numbers", ".", _floats),
    (r"-?\d+(?:,\d+)?(?:e[-+]?\d+)?", "numbers", ",", _commas),
    (r"\d{4}-\d\d-\d\d", "dates", "", partial(_dates, "%Y-%m-%d", pl.Date())),
    *(_moments(between, end) for between in " T" for end in ("", "Z")),
]
_FITS = {cell: re.compile(f"(?:{cell}\n)*").fullmatch for cell, *_ in _FORMS}


def read_plain(texts: pl.Series, settings: Settings) -> Reading | None:
    """Return the reading of a column that has one plain form throughout."""
    head = "".join([f"{cell}\n" for cell in texts.head(_SAMPLE).to_list() if cell and cell.lower() not in _MISSING])
    for shape, holds, mark, read in () if texts.name in settings.text else _FORMS:
        if not _FITS[shape](head) or (nulls := (values := read(texts)).null_count()) == len(texts):
            continue
        others = texts.filter(values.is_null()).unique() if nulls and nulls > texts.null_count() else ()
        if all(cell is None or (cell.lower() in _MISSING and cell not in settings.keep) for cell in others):
            clear = not mark or _HAS_CLEAR(head) or texts.str.contains(_CLEAR).any()
            return Reading(holds, {mark: values}) if clear else None
    return None
