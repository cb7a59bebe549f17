"""Speak to the user on standard error, in the terms of the command line."""

import re
import shlex
import sys
from typing import Any

ROWS_ON_SCREEN = 50

_OPTIONS = {"skip_rows": "skip-row", "text": "nominal"}

# The library's messages name the way out as it is written in Python.
_REWORDINGS = {
    r"the column with kinds=\{.*\}": "the column with --nominal",
    r"as in kinds=\{.*\}": "as in --ordinal size=S,M,L",
    r"the levels in `kinds`": "the levels in --ordinal",
    r"To use such a column, or to silence this, give its kind": "Name one with --id, or use it with --nominal",
    r"pass such a column as `id` or give its kind": "name such a column with --id, or use it with --nominal",
    r"another kind( in `kinds`)?": "another kind with --nominal, --ordinal or --quantitative",
    r"Use HEOM\(p=([^)]*)\)": r"Use --metric heom --p \1",
    r"Use Gower or HEOM": "Use --metric gower or heom",
    r"(use|with) (the learned distance|LearnedDistance) or Gower": r"\1 --metric learned or gower",
    r"with KNNImputer": "with `nearkin impute`",
    r"use KNeighborsClassifier": "use --task classification",
    r"use KNeighborsRegressor, with the learned distance or one that needs no classes": "use --metric learned or gower",
    r"set the task to (\w+)": r"use --task \1",
    r"(^|: )(?:Unknown label type: )?y (has|must)": r"\1The target \2",
    r"Put it in `exact`": "Use --exact for it",
    r"Leave the column out, or give it the kind 'ignore'": "Leave the column out with --ignore",
    r"`weights`": "--weight",
    r"`(exact|caliper)`": r"--\1",
    r"\bn_(neighbors|clusters)(=| = )": "-k ",
    r"\bn_neighbors\b": "-k",
    r"\bn_samples=": "",
}


def printable(text: str) -> str:
    """Escape what a terminal would act on rather than show."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(message: str) -> None:
    """Write one line to standard error."""
    for python, shell in _REWORDINGS.items():
        message = re.sub(python, shell, message)
    print(printable(" ".join(message.splitlines())), file=sys.stderr, flush=True)


def as_option(file: int, name: str, value: Any) -> str:
    """Spell an option of `read_table` as it is typed in a shell, for a command's file by its position."""
    values = value if isinstance(value, list) else [value]
    if file and name == "skip_rows":
        values = [f"{file + 1}:{row}" for row in values]
    return " ".join(f"--{_OPTIONS.get(name, name)} {shlex.quote(str(each))}" for each in values)


def counted(count: int, noun: str) -> str:
    """Return the likes of "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
