"""Speak to the user on standard error, in the terms of the command line."""

import re
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from nearkin.messages import Message, Option

ROWS_ON_SCREEN = 50

# The library's names, where the command line has another than the same with dashes.
_NAMES = {
    "groups": "--group",
    "kinds": "--nominal, --ordinal or --quantitative",
    "n_clusters": "-k",
    "n_neighbors": "-k",
    "n_samples": "",
    "random_state": "--seed",
    "skip_rows": "--skip-row",
    "text": "--nominal",
    "weights": "--weight",
    "KNNImputer": "`nearkin impute`",
    "KNeighborsClassifier": "--task classification",
    "KNeighborsRegressor": "--task regression",
}


def printable(text: str) -> str:
    """Escape what a terminal would act on rather than show."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr, flush=True)


def spelled(message: object) -> str:
    """Return the text of an error or a warning, with its options as they are typed in a shell."""
    return message.spelled(_as_typed) if isinstance(message, Message) else str(message)


def _as_typed(option: Option) -> str:
    name = _NAMES.get(option.name, "--" + option.name.replace("_", "-"))
    if option.value is ... or option.value is True:
        return name
    if option.name == "kinds":
        pairs = [_kind_option(column, kind) for column, kind in option.value.items()]
    elif option.name == "skip_rows" and option.file:
        pairs = [(name, f"{option.file + 1}:{row}") for row in option.value]
    elif isinstance(option.value, Mapping):
        pairs = [(name, f"{column}={each}") for column, value in option.value.items() for each in _listed(value)]
    else:
        pairs = [(name, each) for each in _listed(option.value)]
    return " ".join(f"{name} {shlex.quote(str(value))}" for name, value in pairs).strip()


def _kind_option(column: str, kind: Any) -> tuple[str, str]:
    if word := getattr(kind, "word", None):
        return f"--{word}", f"{column}={kind.period if word == 'cyclic' else ','.join(map(str, kind.columns))}"
    return (f"--{kind}", column) if isinstance(kind, str) else ("--ordinal", f"{column}={','.join(map(str, kind))}")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
