"""The options that settle how a file is read."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeAlias

from nearkin.messages import NearkinError

Code: TypeAlias = str | tuple[str, str]  # for a missing value: in any column, or after the name of one


@dataclass(frozen=True)
class Settings:
    """The options of `read_table`."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    skip_rows: Collection[int] = ()
    decimal: str | None = None
    dates: str | None = None
    missing: Collection[Code] = ()
    keep: Collection[str] = ()
    text: Collection[str] = ()
    latest_year: int | None = None
    unused: Collection[str] = ()  # columns that are left as text, without a word, if they are ambiguous
    codes: Collection[str] = ()  # columns of text in which 1.0 is the code 1
    file: int = 0  # the position among a command's files, by which a message tells them apart

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise NearkinError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise NearkinError(f"The order of dates is 'dmy', 'mdy' or 'ymd', not {self.dates!r}.")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise NearkinError(f"The separator must be one plain character, such as ';', not {self.separator!r}.")
        if (self.header or 0) < 0:
            raise NearkinError(f"The header is a row number from 1, or 0 if there is none, not {self.header}.")
        if self.latest_year is not None and not 1000 <= self.latest_year <= 9999:
            raise NearkinError(f"The latest year has four digits, unlike {self.latest_year}.")
