"""Find what columns of text hold: truth values, numbers, dates or times, or else categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from nearkin.files.dates import LIKE_A_DATE, LIKE_A_TIME, read_dates, read_times
from nearkin.files.numbers import LIKE_A_NUMBER, read_numbers
from nearkin.files.settings import Settings
from nearkin.files.stacks import stacked, unstacked
from nearkin.spellings import FEW_NUMBERS, MISSING, MISSING_QUANTITIES, PADDED, Tally, are_truths, truth_of

CHOICES = r"^[1-9]\d?(,[1-9]\d?)*$"  # the numbers of ticked boxes

_SAMPLE = 500  # cells
_KINDS = {
    "numbers": (LIKE_A_NUMBER, read_numbers),
    "dates": (LIKE_A_DATE, read_dates),
    "times": (LIKE_A_TIME, read_times),
}
_INVISIBLE = str.maketrans({"\xa0": " ", "\u200b": "", "\ufeff": "", "\0": ""})
_UNTIDY = r"^\s|\s$|[\xa0\u200b\ufeff\x00\p{M}\u1100-\u11ff\u2126-\u212b]"
_MISSING = "|".join(map(pl.escape_regex, sorted(MISSING_QUANTITIES)))
_CASE_MATTERS = re.compile(r"(?i)((\w)\2)+|(?=\w*\d)\w{6,}")  # genotypes such as Aa, and keys


@dataclass(frozen=True)
class Reading:
    """A column's values. Where these depend on a convention, such as the decimal mark, there are some for each."""

    holds: str
    values: dict[str, pl.Series]
    strays: list[str] = field(default_factory=list)  # cells that are no such values, in order of appearance
    doubtful: bool = False  # the strays are many enough for the column to be categories, as which it is read
    folded: dict[str, str] = field(default_factory=dict)  # labels, and their commoner spelling in other letter case


def tidy(cell: str) -> str:
    """Give one spelling to cells that look the same."""
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()


class Column:
    """A column of text. Where its cells repeat, each distinct one is read once."""

    def __init__(self, texts: pl.Series, keep: Collection[str]) -> None:
        sample = texts.gather_every(len(texts) // _SAMPLE) if len(texts) > _SAMPLE else None
        self.repeats = sample is not None and sample.n_unique() < 0.99 * len(sample)
        self.texts, self.keep = texts, keep
        self.cells = self.labels = self.quantities = texts.unique(maintain_order=True) if self.repeats else texts
        self.says_none: list[str] = []
        suspects = self.cells.str.contains(f"{_UNTIDY}|(?i)^({_MISSING})$")
        if suspects.any():
            at = suspects.arg_true()
            words = [tidy(cell) for cell in self.cells.filter(suspects)]
            labels = [None if word in MISSING and word not in keep else word for word in words]
            quantities = [None if word.lower() in MISSING_QUANTITIES and word not in keep else word for word in words]
            self.labels, self.quantities = (
                self.cells.clone().scatter(at, pl.Series(new, dtype=pl.String)) for new in (labels, quantities)
            )
            self.says_none = list(
                dict.fromkeys(self.cells[row] for row, word in zip(at, words, strict=True) if word.lower() == "none")
            )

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
        labels, name = self.labels, self.texts.name
        if name in settings.unused or (not self.repeats and len(labels) > _SAMPLE):
            return Reading("text", {"": self.spread(labels)})
        words = labels.unique().to_list()
        lowered = {word.lower() for word in words if word is not None}
        if name not in settings.text and are_truths(lowered):
            return Reading("truth values", {"": self.spread(pl.Series([word and truth_of(word) for word in labels]))})
        folded, usual = {}, dict[str, str]()
        if len(lowered) < len(words) - labels.has_nulls():
            counts = self.spread(labels).alias("label").drop_nulls().value_counts()
            for word in counts.sort(["count", "label"], descending=[True, False])["label"]:
                if (
                    word not in self.keep
                    and not _CASE_MATTERS.fullmatch(word)
                    and usual.setdefault(word.lower(), word) != word
                ):
                    folded[word] = usual[word.lower()]
        return Reading("text", {"": self.spread(labels.replace(folded) if folded else labels)}, folded=folded)

    def as_quantities(self, holds: str, readings: dict[str, pl.Series]) -> Reading | None:
        """Judge the cells' values of one kind. Return None unless the column is meant to be of that kind."""
        values = merged(list(readings.values()))
        if values.count() == self.quantities.count() and not self.says_none:
            return Reading(holds, {convention: self.spread(each) for convention, each in readings.items()})
        strays = self.texts.filter(self.spread(values.is_null() & self.quantities.is_not_null()))
        distinct = values.drop_nulls().unique()
        whole = values.dtype.is_numeric() and bool((distinct % 1 == 0).all())
        verdict = Tally(
            self.spread(values).count(), len(distinct), len(strays), strays.n_unique(), whole, bool(self.says_none)
        ).verdict
        if verdict == "quantities":
            return Reading(holds, {convention: self.spread(each) for convention, each in readings.items()})
        words = strays.unique(maintain_order=True).to_list() or self.says_none
        return (
            None
            if verdict == "categories"
            else Reading(holds, {"": self.spread(self.labels)}, words, verdict == "doubtful")
        )

    def has_codes(self) -> bool:
        """Tell whether digits are no numbers: they have leading zeros or too many places, or are grades or lists."""
        texts = self.quantities
        if not texts.str.contains(rf"^({PADDED}|\d{{19,}}|\d\d?-|\d\d?(,\d\d?){{2,}})$").any():
            return False
        if texts.str.contains(r"^(\d|1[0-5])([.,]5)?[-+]?$").all() or texts.str.contains(CHOICES).all():
            return True
        if texts.str.contains(r"^-?[0-9]+[.,][0-9]+$").any():
            return False
        if not (padded := texts.str.contains(f"^{PADDED}$")).any():
            return bool(texts.str.contains(r"^[0-9]{19,}$").any())
        # A rare 05 among 7 and 34 is a way to type 5.
        lengths = texts.str.len_chars()
        uneven = (lengths < lengths.filter(padded).min()).any()
        return not (uneven and self.spread(padded).sum() <= len(self.texts) // 50 and texts.n_unique() > FEW_NUMBERS)


def read_columns(texts: Sequence[pl.Series], settings: Settings) -> dict[str, Reading]:
    """Read some columns, whatever they hold."""
    columns, readings = [Column(each, settings.keep) for each in texts], dict[str, Reading]()
    open_ = [
        column
        for column in columns
        if column.texts.name not in settings.text and column.quantities.str.contains(r"\d").any()
    ]
    samples = [column.quantities.drop_nulls().gather_every(len(column.cells) // _SAMPLE + 1) for column in open_]
    looks = (
        list(unstacked(stacked(samples).select(**{kind: like for kind, (like, _) in _KINDS.items()}), samples))
        if samples
        else []
    )
    for holds, (_, read) in _KINDS.items():
        likely = [
            column
            for column, like in zip(open_, looks, strict=True)
            if column.texts.name not in readings
            and 4 * like[holds].sum() >= max(1, len(like[holds]) * (len(column.cells) > _SAMPLE))
            if not column.has_codes()
        ]
        for column, values in zip(
            likely, read([column.quantities for column in likely]) if likely else (), strict=True
        ):
            if reading := column.as_quantities(holds, values):
                readings[column.texts.name] = reading
    return {column.texts.name: readings.get(column.texts.name) or column.as_labels(settings) for column in columns}


def merged(readings: Sequence[pl.Series]) -> pl.Series:
    """Return for each row the first value that any of the readings has."""
    fullest = min(readings, key=pl.Series.null_count)
    return pl.select(pl.coalesce(readings)).to_series() if fullest.has_nulls() and len(readings) > 1 else fullest


def ascend(choices: pl.Series) -> bool:
    """Tell whether cells such as 1,2 all start with their lowest number, as lists of ticked boxes do."""
    return all(int(numbers[0]) < int(numbers[1]) for numbers in choices.drop_nulls().str.split(",") if len(numbers) > 1)
