"""The wording that errors and warnings share."""

import difflib
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType

_LISTED = 12


class NearkinWarning(UserWarning):
    """Something about the data that the user should know, such as a column that was left out."""


def listing(items: Iterable[object], spell: Callable[[object], str] = repr) -> str:
    """List the first few items, by default in quotes."""
    spelled = [spell(item) for item in items]
    more = f" and {len(spelled) - _LISTED:,} more" if len(spelled) > _LISTED else ""
    return ", ".join(spelled[:_LISTED]) + more


def suggestion(given: object, choices: Iterable[object]) -> str:
    """Return a sentence with the choice that was probably meant, or else with all of them."""
    by_text = {str(choice).lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(given).lower(), by_text, n=1)
    return f"Did you mean {by_text[close[0]]!r}?" if close else f"Choose from {listing(by_text.values())}."


def check_choice(what: str, given: object, choices: Iterable[object]) -> None:
    """Raise a ValueError that suggests the near miss, unless the value is one of the choices."""
    choices = list(choices)
    if isinstance(given, str) and given in choices:  # as for each column of a table, so this must be quick
        return
    if not any(isinstance(given, str) == isinstance(choice, str) and given == choice for choice in choices):
        raise ValueError(f"Unknown {what} {given!r}. {suggestion(given, choices)}")


def warn(message: str) -> None:
    """Warn at the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, NearkinWarning, stacklevel=level)
