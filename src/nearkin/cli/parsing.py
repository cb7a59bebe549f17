"""Read the lists and numbers in an option's text."""

import csv
import re
from collections.abc import Iterable

from nearkin.messages import NearkinError


def split(*texts: str) -> list[str]:
    """Read lists that have commas or line ends between their items, and quotes around an item that has one."""
    lines = csv.reader("\n".join(texts).splitlines(keepends=True), skipinitialspace=True)
    return [item.strip() for line in lines for item in line if item.strip()]


def mentioned(texts: Iterable[str]) -> list[str]:
    """Return each text that may turn out to be a column's name, before the names are known."""
    return [name for text in texts for name in (text, *split(text))]


def rows_by_file(texts: Iterable[str], files: int) -> list[list[int]]:
    """Read `--skip-row`: 7 is a row of the first file, and 2:7 one of the second."""
    rows: list[list[int]] = [[] for _ in range(files)]
    for text in split(*texts):
        found = re.fullmatch(r"(?:([1-9][0-9]*):)?([0-9]+)", text)
        if not found or int(found[1] or 1) > files:
            raise NearkinError(f"--skip-row takes a row, or 2:ROW if the command reads a second file, not {text!r}.")
        rows[int(found[1] or 1) - 1].append(int(found[2]))
    return rows


def is_number(text: str) -> bool:
    """Tell whether an option's text is a number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def whole_numbers(option: str, text: str) -> list[int]:
    """Read one positive number, or a list of them that may have ranges, such as `2-5,8`."""
    numbers: set[int] = set()
    for item in split(text) or [text]:
        found = re.fullmatch(r"([1-9][0-9]{0,5})(?:(?:-|\.\.|:)([1-9][0-9]{0,2}))?", item)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise NearkinError(
                f"{option} takes a whole number from 1, a list such as 3,5 or a range such as 2-8, not {text!r}."
            )
        numbers.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(numbers)
