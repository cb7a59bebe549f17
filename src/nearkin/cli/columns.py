"""What the options say about columns: their kinds and their weights."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from nearkin.cli.options import Shared
from nearkin.cli.parsing import is_number, split
from nearkin.messages import NearkinError, suggestion
from nearkin.table.kinds import Cyclic, Interval, Location, Pair


def check_column(option: str, name: str, names: Collection[str]) -> str:
    """Return a name, if it is that of a column."""
    if name not in names:
        raise NearkinError(f"{option} names the unknown column {name!r}. {suggestion(name, names)}")
    return name


def listed_columns(option: str, texts: Iterable[str], names: Collection[str]) -> list[str]:
    """Read an option that lists columns."""
    lists = ([text] if text in names else split(text) for text in texts)
    return [check_column(option, name, names) for listed in lists for name in listed]


def numbers_by_column(option: str, texts: Iterable[str], names: Collection[str]) -> dict[str, float]:
    """Read settings such as `age=2,income=0.5`."""
    numbers = {}
    for text in texts:
        for item in [text] if text.rpartition("=")[0] in names else split(text):
            name, _, number = item.rpartition("=")
            if not name or not is_number(number):
                raise NearkinError(f"{option} takes a column and a number, as in age=2, not {item!r}.")
            numbers[check_column(option, name.strip(), names)] = float(number)
    return numbers


def declared_levels(options: Shared) -> dict[str, list[str]]:
    """Return the levels of each column that `--ordinal` lists them for."""
    pairs = (text.partition("=") for text in options.ordinal)
    return {name.strip(): split(levels) for name, given, levels in pairs if given}


def declared_kinds(options: Shared, names: Collection[str]) -> dict[str, Any]:
    """Return the kinds that the options give. Identifier, target and group stay out of the distance."""
    lists = {
        "nominal": options.nominal,
        "quantitative": options.quantitative,
        "asymmetric": options.asymmetric,
        "ordinal": [text for text in options.ordinal if "=" not in text],
        "cyclic": [text for text in options.cyclic if "=" not in text],
        "set": options.set,
        "text": options.text,
    }
    pairs: list[tuple[str, Any]] = [
        (name, kind) for kind, texts in lists.items() for name in listed_columns(f"--{kind}", texts, names)
    ]
    pairs += [(check_column("--ordinal", name, names), order) for name, order in declared_levels(options).items()]
    periods = numbers_by_column("--cyclic", [text for text in options.cyclic if "=" in text], names)
    pairs += [(name, Cyclic(period)) for name, period in periods.items()]
    pairs += [_pair(Location, text, names) for text in options.location]
    pairs += [_pair(Interval, text, names) for text in options.interval]
    kinds: dict[str, Any] = {}
    for name, kind in pairs:
        if kinds.setdefault(name, kind) != kind:
            raise NearkinError(f"Column {name!r} is given two kinds. Name it in one option.")
    roles = {"--id": options.id, "--target": options.target, "--group": options.group}
    left_out = [check_column(option, name, names) for option, name in roles.items() if name is not None]
    return kinds | dict.fromkeys(left_out + listed_columns("--ignore", options.ignore, names), "ignore")


def _pair(kind: type[Pair], text: str, names: Collection[str]) -> tuple[str, Pair]:
    """Read the two columns of a location or an interval, which is named after them unless a name comes first."""
    name, _, listed = text.rpartition("=")
    if len(columns := listed_columns(f"--{kind.word}", [listed], names)) != 2:
        raise NearkinError(f"--{kind.word} takes two columns with a comma between them, not {listed!r}.")
    return name.strip() or "/".join(columns), kind(columns[0], columns[1])


def declared_weights(options: Shared, names: Collection[str]) -> dict[str, float] | Literal["balanced"] | None:
    """Return the `weights` of a distance."""
    if options.weight == ("balanced",):
        return "balanced"
    return numbers_by_column("--weight", options.weight, names) or None


def calipers(texts: Iterable[str], names: Collection[str]) -> list[Any]:
    """Return the `caliper` of a search or a match."""
    numbers = [float(text) for text in texts if is_number(text)]
    return [*numbers, numbers_by_column("--caliper", [text for text in texts if not is_number(text)], names)]
