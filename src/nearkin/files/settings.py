"""The options that settle how a file is read."""

from collections.abc import Collection
from dataclasses import dataclass

from nearkin.messages import NearkinError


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
    missing: Collection[str] = ()
    keep: Collection[str] = ()
    text: Collection[str] = ()
    unused: Collection[str] = ()  # columns that are left as text, without a word, if they are ambiguous
    file: int = 0  # the position among a command's files, by which a message tells them apart

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise NearkinError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise NearkinError(f"The order of dates is 'dmy' or 'mdy', not {self.dates!r}.")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise NearkinError(f"The separator must be one plain character, such as ';', not {self.separator!r}.")
        if (self.header or 0) < 0:
            raise NearkinError(f"The header is a row number from 1, or 0 if there is none, not {self.header}.")
