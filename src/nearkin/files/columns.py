"""Find what columns of text hold: truth values, numbers, dates or times, or else categories."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from nearkin.files.dates import LIKE_A_DATE, LIKE_A_TIME, read_dates, read_times
from nearkin.files.numbers import LIKE_A_NUMBER, read_numbers
from nearkin.files.settings import Settings
from nearkin.files.stacks import stacked, unstacked
from nearkin.spellings import FEW_NUMBERS, MISSING, MISSING_QUANTITIES, PADDED, Tally, are_truths, truth_of

CHOICES = r"^[1-9]\d?(,[1-9]\d?)*$"  # the numbers of ticked boxes

_GRADES, _OPEN_RANGES = r"^(\d|1[0-5])([.,]5)?[-+]?$", r"^\d+-$"
_SAMPLE = 500  # cells
_READERS = {"numbers": read_numbers, "dates": read_dates, "times": read_times}
_INVISIBLE = str.maketrans({"\xa0": " ", "\u200b": "", "\ufeff": "", "\0": ""})
_UNTIDY = r"^\s|\s$|[\xa0\u200b\ufeff\x00\p{M}\u1100-\u11ff\u2126-\u212b]"
_SUSPECT = f"{_UNTIDY}|(?i)^({'|'.join(map(pl.escape_regex, sorted(MISSING_QUANTITIES)))})$"
_DIGIT = re.compile(r"\d\b")  # unlike 10th or 50K
_CASE_MATTERS = re.compile(r"(?i)((\w)\2)+|(?=\w*\d)\w{6,}")  # genotypes such as Aa, and keys


@dataclass(frozen=True)
class Reading:
    """A column's values. Where these depend on a convention, such as the decimal mark, there are some for each."""

    holds: str
    values: dict[str, pl.Series]
    strays: list[str] = field(default_factory=list)  # cells that are no such values, in order of appearance
    doubtful: bool = False  # the strays are many enough for the column to be categories, as which it is read
    folded: dict[str, str] = field(default_factory=dict)  # labels, and their commoner spelling


def tidy(cell: str) -> str:
    """Give one spelling to cells that look the same."""
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()


def _folded_form(label: str) -> str:
    """Return a label without differences of letter case, width and a final period."""
    return unicodedata.normalize("NFKC", label).lower().removesuffix(".")


class Column:
    """A column of text. Where it is long and its cells repeat, each distinct one is read once."""

    def __init__(self, texts: pl.Series, keep: Collection[str]) -> None:
        self.name, self.texts, self.keep = texts.name, texts, keep
        sample = texts.gather_every(len(texts) // _SAMPLE) if len(texts) > _SAMPLE else None
        self.repeats = sample is not None and sample.n_unique() < 0.99 * len(sample)
        self.cells = cells = texts.unique() if self.repeats else texts
        self.few = len(cells) <= _SAMPLE
        suspects = cells if self.few else cells.filter(cells.str.contains(_SUSPECT))
        self._words = {cell: tidy(cell) for cell in set(suspects.to_list()) - {None}}
        self.labels = self._tidied(MISSING.__contains__)

    def _tidied(self, is_missing: Callable[[str], bool]) -> pl.Series:
        words = {
            cell: None if is_missing(word) and word not in self.keep else word for cell, word in self._words.items()
        }
        changes = {cell: word for cell, word in words.items() if word != cell}
        return self.cells.replace(changes) if changes else self.cells

    @cached_property
    def quantities(self) -> pl.Series:
        """The labels, without the further words that are missing values among quantities."""
        return self._tidied(lambda word: word.lower() in MISSING_QUANTITIES)

    def sample(self) -> pl.Series | None:
        """Return some of the cells that may be quantities, whatever their order, or None if none can be."""
        if self.few:
            return self.quantities if _DIGIT.search(" ".join(self._words)) else None
        return self.quantities.filter(self.cells.hash() % (len(self.cells) // _SAMPLE) == 0)

    @cached_property
    def _positions(self) -> pl.Series:
        return self.texts.replace_strict(self.cells, pl.int_range(len(self.cells), eager=True))

    def spread(self, values: pl.Series) -> pl.Series:
        """Give each row the value of its cell."""
        if values is self.cells:
            return self.texts
        return values.gather(self._positions) if self.repeats else values

    def as_labels(self, settings: Settings) -> Reading:
        """Read truth values, or else text in which a label has one spelling."""
        labels, folded = self.labels, {}
        if self.name not in settings.unused and (self.few or self.repeats):
            words = set(labels.to_list()) - {None}
            if self.name not in settings.text and are_truths(set(map(str.lower, words))):
                truths = {word: truth_of(word) for word in words}
                return Reading("truth values", {"": self.spread(pl.Series(list(map(truths.get, labels.to_list()))))})
            folded = self._folded() if len(set(map(_folded_form, words))) < len(words) else {}
        return Reading("text", {"": self.spread(labels.replace(folded) if folded else labels)}, folded=folded)

    def _folded(self) -> dict[str, str]:
        usual: dict[str, str] = {}
        counts = self.spread(self.labels).alias("word").drop_nulls().value_counts()
        by_count = counts.sort("count", "word", descending=[True, False])["word"]
        words = [word for word in by_count if word not in self.keep and not _CASE_MATTERS.fullmatch(word)]
        if max(map(len, words), default=0) > 1:  # among longer labels, a letter is a symbol, such as S or s
            words = [word for word in words if len(word) > 1]
        return {word: usual[_folded_form(word)] for word in words if usual.setdefault(_folded_form(word), word) != word}

    def as_quantities(self, holds: str, readings: dict[str, pl.Series]) -> Reading | None:
        """Judge the cells' values of one kind. Return None unless the column is meant to be of that kind."""
        values, verdict = merged(list(readings.values())), "quantities"
        nones = sorted(cell for cell, word in self._words.items() if word.lower() == "none")
        if nones or values.count() < self.quantities.count():
            strays = self.texts.filter(self.spread(values.is_null() & self.quantities.is_not_null()))
            words, distinct = strays.unique(maintain_order=True).to_list(), values.drop_nulls().unique()
            whole = values.dtype.is_numeric() and bool((distinct % 1 == 0).all())
            counts = self.spread(values).count(), len(distinct), len(strays), words
            verdict = Tally(*counts, whole, bool(nones)).verdict
        if verdict == "quantities":
            return Reading(holds, {convention: self.spread(each) for convention, each in readings.items()})
        if verdict == "categories" or _names_an_identifier(self.name):
            return None
        return Reading(holds, {"": self.spread(self.labels)}, words or nones, verdict == "doubtful")

    def has_codes(self) -> bool:
        """Tell whether digits are no numbers: they have leading zeros or too many places, or are labels."""
        texts = self.quantities
        if not texts.str.contains(rf"^({PADDED}|\d{{19,}}|\d+-|\d\d?(,\d\d?){{2,}})$").any():
            return False
        if any(texts.str.contains(labels).all() for labels in (_GRADES, _OPEN_RANGES, CHOICES)):
            return True
        if texts.str.contains(r"^-?[0-9]+[.,][0-9]+$").any():
            return False
        if not (padded := texts.str.contains(f"^{PADDED}$")).any():
            return bool(texts.str.contains(r"^[0-9]{19,}$").any())
        # A rare 05 among 7 and 34 is a way to type 5.
        lengths = texts.str.len_chars()
        uneven = (lengths < lengths.filter(padded).min()).any()
        return not (uneven and self.spread(padded).sum() <= len(self.texts) // 50 and texts.n_unique() > FEW_NUMBERS)


def _names_an_identifier(name: str) -> bool:
    from nearkin.table.keys import Clues  # slow to import, and only needed for a column with stray words

    return Clues(name).says_id


def read_columns(texts: Sequence[pl.Series], settings: Settings) -> dict[str, Reading]:
    """Read some columns, whatever they hold."""
    columns, readings = [Column(each, settings.keep) for each in texts], dict[str, Reading]()
    samples = {column: column.sample() for column in columns if column.name not in settings.text}
    for holds, likely in _by_look({column: cells for column, cells in samples.items() if cells is not None}).items():
        if likely := [column for column in likely if column.name not in readings and not column.has_codes()]:
            for column, values in zip(likely, _READERS[holds]([each.quantities for each in likely]), strict=True):
                if reading := column.as_quantities(holds, values):
                    readings[column.name] = reading
    return {column.name: readings.get(column.name) or column.as_labels(settings) for column in columns}


def _by_look(samples: dict[Column, pl.Series]) -> dict[str, list[Column]]:
    """Find the columns that may be of each kind, which is much quicker than to read them."""
    likely: dict[str, list[Column]] = {holds: [] for holds in _READERS}
    if cells := list(samples.values()):
        looks = stacked(cells).select(numbers=LIKE_A_NUMBER, dates=LIKE_A_DATE, times=LIKE_A_TIME)
        for column, look in zip(samples, unstacked(looks, cells), strict=True):
            for holds, fits in look.items():
                if fits.any() and (column.few or 4 * fits.sum() >= fits.count()):
                    likely[holds].append(column)
    return likely


def merged(readings: Sequence[pl.Series]) -> pl.Series:
    """Return for each row the first value that any of the readings has."""
    fullest = min(readings, key=pl.Series.null_count)
    return pl.select(pl.coalesce(readings)).to_series() if fullest.has_nulls() and len(readings) > 1 else fullest


def ascend(choices: pl.Series) -> bool:
    """Tell whether cells such as 1,2 all start with their lowest number, as lists of ticked boxes do."""
    return all(int(numbers[0]) < int(numbers[1]) for numbers in choices.drop_nulls().str.split(",") if len(numbers) > 1)
