"""Tell identifiers from measurements, by a column's values and by its name.

A *key* names each row. A *group* names the patient or customer that several rows belong to. Neither says anything
about how alike two rows are.
"""

import math
import re
from functools import cached_property

import numpy as np

from nearkin.arrays import Ints
from nearkin.table.columns import Column, Labels, Numbers
from nearkin.table.frames import Name

_ENOUGH_ROWS = 20  # for distinct values to be more than chance
_NEARLY_ALL = 0.9
_EXPECTED_REPEATS = 10  # a measurement that should have this many has none once in 20,000 times
_YEARS = 1600, 2200
_HEAD = 64  # rows, in which most columns of whole numbers already repeat

# Names are matched as lower-case words with single spaces between them.
_PERSON = (
    "(patient|subject|participant|respondent|customer|client|person|individual|user|member|employee|student|household)"
)
_NUMBER = "(no|nr|num|number|key|code)"
_NAMES_A_PERSON = re.compile(
    rf"(.* )?{_PERSON} ?(id|{_NUMBER})|(u?subj|pt|pat|cust|resp|emp|hh|[eprsu]) ?id|id|seqn|mrn|ssn"
)
_IS_A_PERSON = re.compile(f"{_PERSON}|subj")
_SAYS_ID = re.compile(r"(.* )?(id|uid|uuid|guid)( .*)?|(record|case|row|order|account|visit|study|sample)id")
_MAY_NUMBER_ROWS = re.compile(rf"(.* )?{_NUMBER}|(row|case) ?(names?|{_NUMBER})|index( level \d+)?|unnamed \d+|")
_MEASURES = re.compile(r"(.* )?(age|year|yr|month|week|day|date|hour|minute|second|time|timestamp|dose)s?( .*)?")


class Census:
    """The counts that tell a key from a measurement. Each is worked out when it is first needed."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.rows = len(column.values if isinstance(column, Numbers) else column.codes)

    @cached_property
    def filled(self) -> int:
        """The number of rows that have a value."""
        column = self.column
        return int(np.count_nonzero(~np.isnan(column.values) if isinstance(column, Numbers) else column.codes >= 0))

    @property
    def counts(self) -> Ints:
        """The number of rows with each label, in a column of labels."""
        column = self.column.as_labels()
        return np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]

    @cached_property
    def distinct(self) -> int:
        """The number of different values."""
        if isinstance(self.column, Labels):
            return len(self.column.used())
        return int(np.count_nonzero(np.diff(np.sort(self.column.values)[: self.filled], prepend=-math.inf)))

    @cached_property
    def may_be_distinct(self) -> bool:
        """False if a quick look shows that values repeat."""
        if isinstance(self.column, Labels):
            return len(self.column.labels) >= self.filled
        return len(set(head := self.column.values[:_HEAD].tolist())) == len(head)

    @cached_property
    def span(self) -> tuple[float, float] | None:
        """The least and the greatest value, if all are whole numbers."""
        if isinstance(column := self.column, Labels):
            return (min(column.labels), max(column.labels)) if set(map(type, column.labels)) == {int} else None
        if column.unit != "number" or not len(column.values) or float(column.values[0]) % 1 > 0:
            return None
        present = column.values[~np.isnan(column.values)]
        return (present.min(), present.max()) if len(present) and (present == np.floor(present)).all() else None

    @property
    def is_text(self) -> bool:
        """Whether any value is text."""
        return isinstance(self.column, Labels) and any(isinstance(label, str) for label in self.column.labels)


def words_of(name: Name) -> str:
    """Spell `PatientID`, `patient_id` and `Patient Id` alike. A column that has only a position gets no words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) if isinstance(name, str) else "-"
    return spaced if spaced == "-" else " ".join(re.findall(r"[^\W_]+", spaced.lower()))


class Clues:
    """What a column's name says about it."""

    def __init__(self, name: Name) -> None:
        words = words_of(name)
        self.names_a_person = bool(_NAMES_A_PERSON.fullmatch(words))  # patient_id, customer_no, MRN
        self.says_id = self.names_a_person or bool(_SAYS_ID.fullmatch(words))  # site_id too
        self.is_a_person = bool(_IS_A_PERSON.fullmatch(words))  # patient, but "subject" may be a school's
        self.may_be_a_key = self.says_id or self.is_a_person or bool(_MAY_NUMBER_ROWS.fullmatch(words))
        self.measures = bool(_MEASURES.fullmatch(words))


def is_key(clues: Clues, census: Census) -> bool:
    """Tell whether a column names the rows: text that hardly repeats, or distinct numbers under a key's name."""
    if census.is_text or (clues.says_id and census.span):
        if clues.says_id:
            return census.filled > 1 and census.distinct == census.filled
        filled = census.filled
        return filled >= max(_ENOUGH_ROWS, census.rows / 2) and census.distinct >= _NEARLY_ALL * filled
    return clues.may_be_a_key and _has_distinct_numbers(census)


def counts_the_rows(clues: Clues, census: Census) -> bool:
    """Tell whether whole numbers never repeat, although they lie so close that measurements would.

    That also finds a counter after the rows have been shuffled, filtered or split. A counter skips no row.
    """
    if not _has_distinct_numbers(census, dense=True) or census.filled < census.rows:
        return False
    low, high = census.span or (0, 0)
    if low in (0, 1) and high - low + 1 == census.rows:
        return True
    return not (clues.measures or _YEARS[0] <= low <= high <= _YEARS[1])


def _has_distinct_numbers(census: Census, dense: bool = False) -> bool:
    if census.rows < _ENOUGH_ROWS or not census.may_be_distinct or not census.span:
        return False
    (low, high), filled = census.span, census.filled
    if filled < max(_ENOUGH_ROWS, census.rows / 2) or (dense and filled**2 < 2 * _EXPECTED_REPEATS * (high - low + 1)):
        return False
    return census.distinct == filled


def is_group(clues: Clues, census: Census) -> bool:
    """Tell whether a repeated identifier stands for many subjects, rather than for a few sites or arms."""
    if not (clues.says_id or clues.is_a_person) or not (census.span or census.is_text):
        return False
    if 2 * census.filled < census.rows:
        return False
    many_small_groups = census.distinct**2 >= census.filled
    if clues.names_a_person or (clues.is_a_person and many_small_groups):
        return census.distinct >= _ENOUGH_ROWS // 2
    return clues.says_id and many_small_groups and census.distinct > _ENOUGH_ROWS
