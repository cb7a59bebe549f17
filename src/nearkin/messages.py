"""Errors and warnings, and the wording that they share.

A message is made of parts: plain text, and options that remedy the problem. The library spells an option as a keyword,
and the command line as it is typed in a shell. Text is never rewritten, so it may quote the user's data.
"""

import difflib
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

_LISTED = 12


@dataclass(frozen=True)
class Option:
    """A parameter of the library, with the value that a message suggests. Without one, it stands for its name."""

    name: str
    value: Any = ...
    file: int = 0  # which of a command's files it is meant for

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


Part: TypeAlias = str | Option


class Message(Exception):
    """What is told to the user. Its `args` are its parts."""

    def spelled(self, spell: Callable[[Option], str] = str) -> str:
        """Join the parts."""
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.spelled()


class NearkinError(Message, ValueError):
    """A mistake in the data or the options, as opposed to one in a program.

    Examples:
        >>> try:
        ...     nk.Gower(weights={"height": 2}).fit({"age": [20, 30]})
        ... except nk.NearkinError as error:
        ...     print(error)
        weights has the unknown column 'height'. Choose from 'age'.
    """


class NearkinTypeError(NearkinError, TypeError):
    """An argument or a column of a type that can't be used."""


class NearkinWarning(Message, UserWarning):
    """Something about the data that the user should know, such as a column that was left out.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
        ...     distance = nk.Gower().fit({"id": [1, 2, 3], "age": [20, 30, 60]})
    """


def listing(items: Iterable[object], spell: Callable[[object], str] = repr) -> str:
    """List the first few items, by default in quotes."""
    spelled = [spell(item) for item in items]
    more = f" and {len(spelled) - _LISTED:,} more" if len(spelled) > _LISTED else ""
    return ", ".join(spelled[:_LISTED]) + more


def plural(noun: str, count: int) -> str:
    """Return a noun in the form that suits a count."""
    return noun + "s" * (count != 1)


def counted(count: int, noun: str) -> str:
    """Return the likes of "1 row" and "2,000 rows"."""
    return f"{count:,} {plural(noun, count)}"


def suggestion(given: object, choices: Iterable[object]) -> str:
    """Return a sentence with the choice that was probably meant, or else with all of them."""
    by_text = {str(choice).lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(given).lower(), by_text, n=1)
    return f"Did you mean {by_text[close[0]]!r}?" if close else f"Choose from {listing(by_text.values())}."


def check_choice(what: str, given: object, choices: Iterable[object]) -> None:
    """Raise an error that suggests the near miss, unless the value is one of the choices."""
    choices = list(choices)
    if isinstance(given, str) and given in choices:  # as for each column of a table, so this must be quick
        return
    if not any(isinstance(given, str) == isinstance(choice, str) and given == choice for choice in choices):
        raise NearkinError(f"Unknown {what} {given!r}. {suggestion(given, choices)}")


def warn(*parts: Part) -> None:
    """Warn at the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(NearkinWarning(*parts), stacklevel=level)
