"""Read numbers and dates as programs write them, at little more than the cost of a cast.

What doesn't fit is left to `read_columns`, whose result would be the same.
"""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from nearkin.files.columns import Reading
from nearkin.files.settings import Settings
from nearkin.spellings import MISSING_QUANTITIES

_SAMPLE = 4  # cells
_MISSING = MISSING_QUANTITIES - {"none"}


def _whole(texts: pl.Series) -> pl.Series:
    numbers = texts.cast(pl.Int64, strict=False)
    padded = (texts >= "00") & (texts < "0:")
    return numbers.set(padded, None) if padded.any() else numbers


def _decimals(texts: pl.Series, mark: str = ".") -> pl.Series:
    texts = texts if mark == "." else texts.str.replace(".", "x", literal=True).str.replace(mark, ".", literal=True)
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None) if (total := numbers.sum()) != total else numbers


def _dates(texts: pl.Series, form: str, dtype: pl.Date | pl.Datetime) -> pl.Series:
    dates = texts.str.strptime(dtype, form, strict=False)
    return dates.set(dates.dt.year() < 100, None)


# What a column's first cells look like, what it then holds, under which convention, and how it is read.
_FORMS: list[tuple[str, str, str, Callable[[pl.Series], pl.Series]]] = [
    (r"-?\d+", "numbers", "", _whole),
    (r"-?\d+(\.\d+)?(e[-+]?\d+)?", "numbers", ".", _decimals),
    (r"-?\d+(,\d+)?(e[-+]?\d+)?", "numbers", ",", partial(_decimals, mark=",")),
    (r"\d{4}-\d\d-\d\d", "dates", "", partial(_dates, form="%Y-%m-%d", dtype=pl.Date())),
    *(
        (
            rf"\d{{4}}-\d\d-\d\d{between}[\d:.]{{8,}}{end}",
            "dates",
            "",
            partial(_dates, form=f"%Y-%m-%d{between}%H:%M:%S%.f{end}", dtype=pl.Datetime("us", zone)),
        )
        for between in " T"
        for end, zone in (("", None), ("Z", "UTC"))
    ),
]
# A number in which the mark can't stand between thousands.
_CLEAR = {mark: re.compile(rf"[{mark}](\d\d?|\d{{4,}})$|(^-?0|\d{{4}})[{mark}]|\de") for mark in ".,"}


def read_plain(texts: pl.Series, settings: Settings) -> Reading | None:
    """Return the reading of a column that has one plain form throughout."""
    head = [cell for cell in texts.head(_SAMPLE).to_list() if cell and cell.lower() not in _MISSING]
    if texts.name in settings.text or (head and not head[0][-1].isdigit() and head[0][-1] != "Z"):
        return None
    for start, holds, mark, read in _FORMS:
        if not all(re.fullmatch(start, cell) for cell in head):
            continue
        if (
            mark
            and not any(map(_CLEAR[mark].search, head))
            and not any(some.str.contains(_CLEAR[mark].pattern).any() for some in (texts.head(1000), texts))
        ):
            continue
        values = read(texts)
        others = texts.filter(values.is_null()).unique() if values.null_count() > texts.null_count() else ()
        if values.count() and all(
            cell is None or (cell.lower() in _MISSING and cell not in settings.keep) for cell in others
        ):
            return Reading(holds, {mark: values})
    return None
