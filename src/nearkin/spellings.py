"""What text means: which words are missing values or truth values, and when a column of text holds quantities.

Files and frames parse their cells in their own ways, and both decide by what is here.
"""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Set
from typing import Any, Literal, NamedTuple

# Missing values in any column, in just these letter cases.
MISSING = frozenset(
    {"", "?", "\\N", "NA", "<NA>", "#NA", "N/A", "N/a", "n/a", "n.a.", "NaT", "NULL", "Null", "null"}
    | {"NaN", "NAN", "nan", "-NaN", "-nan"}
    | {"#N/A", "#N/A N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"}
)
# Missing values among numbers and dates, in any letter case. Elsewhere, those that aren't in MISSING are labels.
MISSING_QUANTITIES = frozenset(
    {*map(str.lower, MISSING), "none", "missing", "-", "--", "---", "–", "—", ".", "..", "..."}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"}  # SAS's and Stata's .a to .z
)

# In any letter case.
TRUE = "true", "yes", "wahr", "vrai", "present", "checked", "t", "y", "1"
FALSE = "false", "no", "falsch", "faux", "absent", "unchecked", "f", "n", "0"

# Dates and times, in upper case.
TIME = r"(?P<hour>[0-9]{1,6}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[AP]M)?"
MONTHS = (
    "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
    "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
)  # fmt: skip
# Each shape of a day, with the format of its words and numbers. Points only stand between a day and then its month.
DAY_FORMS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": "%Y %m %d",
    r"\d\d?\. ?\d\d?\. ?\d{4}": "%d %m %Y",
    r"\d\d\.\d\d\.\d\d": "%d %m %y",
    r"\d\d?\W*[A-Z]{3,}\W*\d{4}": "%d %B %Y",
    r"\d\d?\W*[A-Z]{3,}\W*\d\d": "%d %B %y",
    r"[A-Z]{3,}\W+\d\d?\W+\d{4}": "%B %d %Y",
    r"[A-Z]{3,}\W+\d{4}": "%B %Y",
    r"(19|20)\d\d[-/]\d\d": "%Y %m",
}
_LONG, _SHORT = r"\d\d?[-/]\d\d?[-/]\d{4}", r"\d\d?[-/]\d\d?[-/]\d\d"
DAY_ORDERS = {
    "dmy": {_LONG: "%d %m %Y", _SHORT: "%d %m %y"},
    "mdy": {_LONG: "%m %d %Y", _SHORT: "%m %d %y"},
    "ymd": {r"\d\d[-/]\d\d[-/]\d\d": "%y %m %d"},
}
PLANNED_YEARS = 20  # a two-digit year up to so far ahead may be a deadline, not a date in the last century

_CODE = re.compile("[A-Z]{2}")  # among these, NA is Namibia or North America
PADDED = "0[0-9]+"  # digits that would lose their zeros as a number
FEW_NUMBERS = 10  # up to this many whole numbers, beside a word such as "none" or "5+", are likely categories

_OPEN_ENDED = re.compile(r"(?i)\s*([<>≤≥]=? ?\d+|\d+ ?(\+|or (more|less|fewer)))\s*")
_MISSING_AMONG_CODES = MISSING - {"NA"}
_TRUTHS = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)


def missing_among(labels: Iterable[Any]) -> frozenset[str]:
    """Return the words that are missing values in a column of text with these labels.

    Where that spares NA, it is missing all the same if another column of the table uses it so.
    """
    verdict = MISSING
    for label in labels:
        if label not in MISSING:
            if not (isinstance(label, str) and _CODE.fullmatch(label)):
                return MISSING
            verdict = _MISSING_AMONG_CODES
    return verdict


def truth_of(label: Any) -> bool | None:
    """Return the truth value that a label spells, if it spells one."""
    return _TRUTHS.get(str(label).strip().lower())


def are_truths(words: Set[str]) -> bool:
    """Tell whether a column's distinct labels, in lower case, are truth values."""
    # Single letters are often other codes: F beside N, or a column of sexes in which all are F.
    spelled = any(len(word) > 1 for word in words) or words in ({"t", "f"}, {"y", "n"})
    return spelled and words <= _TRUTHS.keys()


def in_hours(duration: dt.timedelta) -> str:
    """Write a duration as a spreadsheet shows it, such as 30:00:00."""
    hours, rest = divmod(abs(duration), dt.timedelta(hours=1))
    return f"{'-' * (duration.days < 0)}{hours:02}{str(rest)[1:]}"


class Tally(NamedTuple):
    """How many cells of a column spell quantities (numbers, dates or times), and how many are words.

    Missing values are neither.
    """

    quantities: int
    distinct_quantities: int
    words: int = 0
    distinct_words: Collection[str] = ()
    whole: bool = False  # all the quantities are whole numbers
    says_none: bool = False  # some cell says "none", which is missing among measurements, but may be a count of 0

    @property
    def verdict(self) -> Literal["quantities", "slips", "doubtful", "categories"]:
        """What the column holds.

        "slips" are quantities with a few stray words, which are an error. "doubtful" are categories, most of which
        look like quantities: ticket numbers, or counts that end with "5+".
        """
        if not self.quantities or (
            self.quantities <= self.words and self.distinct_quantities <= 2 * len(self.distinct_words)
        ):
            return "categories"
        may_be_counts = self.whole and self.distinct_quantities <= FEW_NUMBERS
        if not self.words:
            return "doubtful" if may_be_counts and self.says_none else "quantities"
        if may_be_counts and all(map(_OPEN_ENDED.fullmatch, self.distinct_words)):
            return "doubtful"
        is_an_answer = (
            self.distinct_quantities <= 2 * FEW_NUMBERS and self.quantities / 10 + 1 < self.words < 10 * self.quantities
        )
        if may_be_counts or is_an_answer:  # such as "some" among years of experience
            return "doubtful" if self.words > max(1, self.quantities // 50) else "slips"
        return "doubtful" if len(self.distinct_words) > max(3, self.distinct_quantities // 4) else "slips"
