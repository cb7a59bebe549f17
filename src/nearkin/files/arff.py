"""Read Weka's ARFF files, whose attributes declare their types."""

import re
from itertools import islice, takewhile, zip_longest

import polars as pl

from nearkin.files.content import Content
from nearkin.files.encoding import as_utf8
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError

_VALUE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}]+""")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_VALUE.pattern})\s*(\{{.*\}}|(?:numeric|real|integer|string|date)\b.*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
_JAVA |= {".SSS": "%.f", "Z": "%z", "'Z'": "Z", "'": ""}


def read_arff(name: str, content: Content, settings: Settings) -> Grid:
    """Return the table in an ARFF file."""
    text = as_utf8(name, content, settings.encoding).decode("utf-8-sig")
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "%")
    kinds: dict[str, str] = {}
    for number, line in takewhile(lambda each: each[1].lower() != "@data", islice(lines, 1, None)):
        if not (attribute := _ATTRIBUTE.fullmatch(line)) or _unquoted(attribute[1]) in kinds:
            raise NearkinError(f"{name} can't be read as ARFF: line {number} is no new attribute of a known type.")
        kinds[_unquoted(attribute[1])] = attribute[2]
    check_width(name, len(kinds))
    zeros = [_VALUE.findall(kind + " ?")[0] if kind.startswith("{") else "0" for kind in kinds.values()]
    rows = [_row(name, number, line, zeros) for number, line in lines]
    cells = pl.DataFrame(rows, dict.fromkeys(kinds, pl.String), orient="row")
    return Grid.with_types(name, pl.DataFrame([_declared(name, column, kinds[column.name]) for column in cells]))


def _unquoted(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])


def _row(name: str, number: int, line: str, zeros: list[str]) -> list[str | None]:
    """Read a line of values, or a sparse one such as {0 5, 3 red}, whose other values are the zeros."""
    values = _VALUE.findall(line)
    if line.startswith("{"):
        given = dict(zip_longest(values[::2], values[1::2], fillvalue="?"))
        values = [*(given.pop(str(at), zero) for at, zero in enumerate(zeros)), *given]
    if len(values) != len(zeros):
        raise NearkinError(f"{name} can't be read as ARFF: line {number} has {len(values)} values, not {len(zeros)}.")
    return [None if value == "?" else _unquoted(value) for value in values]


def _declared(name: str, cells: pl.Series, kind: str) -> pl.Series:
    if kind.lower().startswith("string"):
        return cells
    if kind.startswith("{"):
        levels = pl.Enum(sorted(set(map(_unquoted, _VALUE.findall(kind)))))
        values = cells.cast(levels, strict=False).cast(pl.String).cast(pl.Categorical)
    elif kind.lower().startswith("date"):
        values = _dates(cells, kind)
    else:
        values = cells.cast(pl.Float64, strict=False)
        values = values.cast(pl.Int64) if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values
    if len(strays := cells.filter(values.is_null()).drop_nulls()):
        raise NearkinError(
            f"Column {cells.name!r} of {name} is declared as {kind}, but {strays[0]!r} can't be read so."
        )
    return values


def _dates(cells: pl.Series, kind: str) -> pl.Series:
    form = re.sub(r"""^(["'])(.*)\1$""", r"\2", kind[4:].strip()) or "yyyy-MM-dd'T'HH:mm:ss"
    form = re.sub("|".join(map(re.escape, _JAVA)), lambda field: _JAVA[field[0]], form)
    day = "" if "%d" in form else "01 "
    dates = (day + cells).str.to_datetime("%d " * bool(day) + form, strict=False).alias(cells.name)
    return dates if "%H" in form else dates.dt.date()
