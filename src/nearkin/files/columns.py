"""Find what one column of text holds: truth values, numbers, dates or times, or else categories."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from nearkin.files.dates import read_dates, read_times
from nearkin.files.numbers import is_code, read_numbers
from nearkin.files.settings import Settings

GAPS = "", "NA", "N/A", "n/a", "N/a", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "null", "Null", "\\N", "?"
SHEET_ERRORS = "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"
# These can be categories, but not quantities. Their letter case doesn't matter.
QUANTITY_GAPS = "na", "n/a", "nan", "null", "none", "missing", "-", "--", "---", "–", "—", ".", "..", "..."

_TRUE, _FALSE = ("true", "yes", "wahr", "vrai", "t", "y", "1"), ("false", "no", "falsch", "faux", "f", "n", "0")
_GROUPED = r"^-?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"  # the point may stand between thousands
_SAMPLE = 200
_FEW_NUMBERS = 10  # distinct whole ones, which beside a word such as "5+" are likely to be categories

_PLAIN: list[Callable[[pl.Series], pl.Series]] = [
    lambda texts: texts.cast(pl.Int64, strict=False),
    lambda texts: texts.cast(pl.Float64, strict=False),
    lambda texts: texts.str.to_date("%Y-%m-%d", strict=False),
    lambda texts: texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False),
    lambda texts: texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False, cache=False),
]
_SPELLED = {"numbers": read_numbers, "dates": read_dates, "times": read_times}


@dataclass(frozen=True)
class Reading:
    """A column's values. Where these depend on a convention, such as the decimal mark, there are some for each."""

    holds: str
    values: dict[str, pl.Series]
    strays: list[str] = field(default_factory=list)  # cells that are no such values, in order of appearance
    doubtful: bool = False  # the strays are many enough for the column to be categories, as which it is read


def read_column(texts: pl.Series, settings: Settings) -> Reading:
    """Read a column's cells, each distinct one once."""
    if settings.missing:
        texts = texts.set(texts.str.strip_chars().is_in(list(settings.missing)).fill_null(False), None)
    if texts.name not in settings.text and (plain := _read_plain(texts, settings)):
        return plain
    cells = texts.unique()
    labels = _tidy(cells, settings)

    def spread(values: pl.Series) -> pl.Series:
        if values.equals(cells, check_dtypes=True):
            return texts
        return texts.replace_strict(cells, values, return_dtype=values.dtype)

    quantities = _without_gaps(labels, settings)
    if texts.name in settings.text or quantities.is_null().all() or is_code(labels):
        return Reading("text", {"": spread(labels)})
    if (truths := _read_truths(labels)) is not None:
        return Reading("truth values", {"": spread(truths)})
    sample = quantities.drop_nulls()
    sample = sample if len(sample) <= _SAMPLE else sample.sort().gather_every(len(sample) // _SAMPLE)
    for holds, read in _SPELLED.items() if sample.str.contains(r"\d").any() else ():
        if len(sample) > _FEW_NUMBERS and _any_reading(read(sample)).null_count() > 0.75 * len(sample):
            continue
        readings = read(quantities)
        values = _any_reading(readings)
        stray = values.is_null() & quantities.is_not_null()
        if not stray.any():
            return Reading(holds, {convention: spread(values) for convention, values in readings.items()})
        strays = texts.filter(texts.is_in(cells.filter(stray).implode()))
        good = texts.is_in(cells.filter(values.is_not_null()).implode()).sum()
        if good > len(strays) or values.count() > 2 * stray.sum():
            doubtful = _may_be_categories(values.drop_nulls(), strays, int(good))
            return Reading(holds, {"": spread(labels)}, strays.unique(maintain_order=True).to_list(), doubtful)
    return Reading("text", {"": spread(labels)})


def _read_plain(texts: pl.Series, settings: Settings) -> Reading | None:
    """Read numbers or ISO dates as programs write them, at the cost of one cast."""
    head = _without_gaps(_tidy(texts.head(_SAMPLE), settings), settings).drop_nulls()
    if head.is_empty() or not head.str.contains(r"^(?:[-+.0-9e]+|inf|[0-9]{4}-[-0-9 T:.]+)$").all():
        return None
    for cast in _PLAIN:
        if cast(head).has_nulls():
            continue
        values = cast(texts)
        if values.null_count() > texts.null_count():
            others = texts.filter(values.is_null()).unique()
            if not _without_gaps(_tidy(others, settings), settings).is_null().all():
                continue
        if values.dtype.is_temporal():
            return Reading("dates", {"": values}) if head.str.contains(r"^\d{4}-").all() else None
        if values.dtype.is_integer():
            padded = texts.str.starts_with("0") & (texts != "0")
            return None if padded.any() else Reading("numbers", {"": values})
        if is_code(head) and not head.str.contains(r"[.e]").any():
            return None
        readings = {".": values.fill_nan(None) if values.is_nan().any() else values}
        if head.str.contains(_GROUPED).all() and (texts.str.contains(_GROUPED) | readings["."].is_null()).all():
            readings[","] = texts.str.replace(".", "", literal=True).cast(pl.Int64, strict=False)
        return Reading("numbers", readings)
    return None


def _tidy(cells: pl.Series, settings: Settings) -> pl.Series:
    """Give one spelling to texts that look the same, and null to gaps."""
    labels = cells.str.strip_chars()
    if labels.str.contains(r"[^ -~]").any():
        labels = labels.str.replace_many(["\xa0", "\u200b", "\ufeff", "\0"], [" ", "", "", ""])
        labels = labels.str.normalize("NFC").str.strip_chars()
    gaps = [word for word in (*GAPS, *SHEET_ERRORS) if word not in settings.keep]
    return labels.set(labels.is_in(gaps).fill_null(False), None)


def _without_gaps(labels: pl.Series, settings: Settings) -> pl.Series:
    gaps = labels.str.to_lowercase().is_in(QUANTITY_GAPS) & ~labels.is_in(list(settings.keep))
    return labels.set(gaps.fill_null(False), None)


def _read_truths(labels: pl.Series) -> pl.Series | None:
    if len(labels) > _SAMPLE:
        return None
    lowered = labels.str.to_lowercase()
    words = set(lowered.drop_nulls())
    letters = words & set("tfyn")
    # Single letters are often other codes: F beside N, or a column of sexes in which all are F.
    spelled = any(len(word) > 1 for word in words) or letters in ({"t", "f"}, {"y", "n"})
    return lowered.is_in(_TRUE) if spelled and words <= {*_TRUE, *_FALSE} else None


def _any_reading(readings: dict[str, pl.Series]) -> pl.Series:
    return pl.select(pl.coalesce(readings.values())).to_series()


def _may_be_categories(values: pl.Series, strays: pl.Series, good: int) -> bool:
    """Tell whether words stand beside the values as equals: as in ticket numbers, or in counts that end with "5+"."""
    words, distinct = strays.n_unique(), values.n_unique()
    if values.dtype.is_integer() and distinct <= _FEW_NUMBERS:
        return len(strays) > max(1, good // 50)
    return words > max(3, distinct // 4)
