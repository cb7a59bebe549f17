"""What the options say about columns: their kinds and their weights."""

import csv
import re
from collections.abc import Collection, Iterable
from typing import Any

from nearkin.cli.options import Shared, Texts
from nearkin.messages import suggestion


def split(text: str) -> list[str]:
    """Read a list that has commas between its items, and quotes around an item that has one."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True)) if item.strip()]


def mentioned(*options: Texts) -> list[str]:
    """Return each text that may turn out to be a column's name, before the names are known."""
    return [name for texts in options for text in texts or () for name in (text, *split(text))]


def check_column(option: str, name: str, names: Collection[str]) -> str:
    """Return a name, if it is that of a column."""
    if name not in names:
        raise ValueError(f"{option} names the unknown column {name!r}. {suggestion(name, names)}")
    return name


def listed_columns(option: str, texts: Texts, names: Collection[str]) -> list[str]:
    """Read an option that lists columns."""
    lists = ([text] if text in names else split(text) for text in texts or ())
    return [check_column(option, name, names) for listed in lists for name in listed]


def numbers_by_column(option: str, texts: Iterable[str], names: Collection[str]) -> dict[str, float]:
    """Read settings such as `age=2,income=0.5`."""
    numbers = {}
    for text in texts:
        for item in [text] if text.rpartition("=")[0] in names else split(text):
            name, _, number = item.rpartition("=")
            if not name or not is_number(number):
                raise ValueError(f"{option} takes a column and a number, as in age=2, not {item!r}.")
            numbers[check_column(option, name.strip(), names)] = float(number)
    return numbers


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
            raise ValueError(
                f"{option} takes a whole number from 1, a list such as 3,5 or a range such as 2-8, not {text!r}."
            )
        numbers.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(numbers)


def with_levels(options: Shared) -> dict[str, list[str]]:
    """Return the levels of each column that `--ordinal` lists them for."""
    pairs = (text.partition("=") for text in options.ordinal or ())
    return {name.strip(): split(levels) for name, given, levels in pairs if given}


def declared_kinds(options: Shared, names: Collection[str]) -> dict[str, Any]:
    """Return the kinds that the options give. Identifier, target and group stay out of the distance."""
    lists = {
        "nominal": options.nominal,
        "quantitative": options.quantitative,
        "asymmetric": options.asymmetric,
        "ordinal": [text for text in options.ordinal or () if "=" not in text],
    }
    pairs: list[tuple[str, Any]] = [
        (name, kind) for kind, texts in lists.items() for name in listed_columns(f"--{kind}", texts, names)
    ]
    pairs += [(check_column("--ordinal", name, names), levels) for name, levels in with_levels(options).items()]
    kinds: dict[str, Any] = {}
    for name, kind in pairs:
        if kinds.setdefault(name, kind) != kind:
            raise ValueError(f"Column {name!r} is given two kinds. Name it in one option.")
    roles = {"--id": options.id, "--target": options.target, "--group": options.group}
    left_out = [check_column(option, name, names) for option, name in roles.items() if name is not None]
    return kinds | dict.fromkeys(left_out + listed_columns("--ignore", options.ignore, names), "ignore")


def declared_weights(options: Shared, names: Collection[str]) -> dict[str, float] | str | None:
    """Return the `weights` of a distance."""
    return (
        "balanced"
        if options.weight == ["balanced"]
        else numbers_by_column("--weight", options.weight or (), names) or None
    )
