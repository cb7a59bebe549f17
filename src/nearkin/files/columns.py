"""Find what one column of text holds: truth values, numbers, dates or times, or else categories."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nearkin.files.dates import look_like_dates, read_dates, read_times
from nearkin.files.numbers import look_like_numbers, read_numbers
from nearkin.files.settings import Settings
from nearkin.files.words import may_be_counts, read_truths, says_none, tidy
from nearkin.spellings import FEW_NUMBERS

_SAMPLE = 200

_QUANTITY = r"^[^A-Za-z]*\d|\p{Sc}|[A-Za-z]{3}[^A-Za-z0-9]+[0-9]"  # a first sieve, which most words don't pass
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
    cells = texts.unique().sort()
    labels, quantities = tidy(cells, settings)

    def spread(values: pl.Series) -> pl.Series:
        if values.equals(cells, check_dtypes=True):
            return texts
        return texts.replace_strict(cells, values, return_dtype=values.dtype)

    if texts.name in settings.text or quantities.is_null().all() or _has_codes(texts, cells, labels):
        return Reading("text", {"": spread(labels)})
    if (truths := read_truths(labels)) is not None:
        return Reading("truth values", {"": spread(truths)})
    sample = quantities.drop_nulls()
    sample = sample if len(sample) <= _SAMPLE else sample.gather_every(len(sample) // _SAMPLE)
    for holds, read in _SPELLED.items() if sample.str.contains(r"\d").any() else ():
        if len(quantities) > _SAMPLE and _any_reading(read(sample)).null_count() > 0.75 * len(sample):
            continue
        readings = read(quantities)
        values = _any_reading(readings)
        if values.is_null().all():
            continue
        stray = values.is_null() & quantities.is_not_null()
        if not stray.any():
            if len(nones := cells.filter(says_none(labels))) and may_be_counts(values):
                return Reading(holds, {"": spread(labels)}, nones.to_list(), doubtful=True)
            return Reading(holds, {convention: spread(values) for convention, values in readings.items()})
        strays = texts.filter(texts.is_in(cells.filter(stray).implode()))
        good = texts.is_in(cells.filter(values.is_not_null()).implode()).sum()
        if good > len(strays) or values.count() > 2 * stray.sum():
            doubtful = _may_be_categories(values.drop_nulls(), strays, int(good))
            return Reading(holds, {"": spread(labels)}, strays.unique(maintain_order=True).to_list(), doubtful)
    return Reading("text", {"": spread(labels)})


def possible_quantities(cells: pl.Series, settings: Settings) -> pl.Series:
    """Return those of some cells that may be numbers, dates or times. A column that has none of them is text."""
    cells = cells.filter(cells.str.contains(_QUANTITY))
    if cells.is_empty():
        return cells
    _, texts = tidy(cells, settings)
    return cells.filter(look_like_numbers(texts) | look_like_dates(texts))


def _has_codes(texts: pl.Series, cells: pl.Series, labels: pl.Series) -> bool:
    """Tell whether digits would lose something as numbers: their leading zeros, or their last places."""
    padded = labels.str.contains(r"^0[0-9]+$")
    if labels.str.contains(r"^-?[0-9]+[.,][0-9]+$").any():
        return False
    if not padded.any():
        return bool(labels.str.contains(r"^[0-9]{19,}$").any())
    # A rare 05 among 7 and 34 is a way to type 5.
    lengths = labels.str.len_chars().to_numpy()
    uneven = np.nanmin(lengths) < lengths[padded.arg_true()].min()
    rare = texts.is_in(cells.filter(padded).implode()).sum() <= len(texts) // 50
    return not (uneven and rare and len(labels) > FEW_NUMBERS)


def _any_reading(readings: dict[str, pl.Series]) -> pl.Series:
    return pl.select(pl.coalesce(readings.values())).to_series()


def _may_be_categories(values: pl.Series, strays: pl.Series, good: int) -> bool:
    """Tell whether words stand beside the values as equals: as in ticket numbers, or in counts that end with "5+"."""
    words, distinct = strays.n_unique(), values.n_unique()
    if values.dtype.is_integer() and distinct <= FEW_NUMBERS:
        return len(strays) > max(1, good // 50)
    return words > max(3, distinct // 4)
