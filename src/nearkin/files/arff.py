"""Read Weka's ARFF files, whose attributes declare their types."""

import re

import polars as pl
from sklearn.externals import _arff as liac_arff

from nearkin.files.content import Content, all_of
from nearkin.files.encoding import as_utf8
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)[ \t]*(.*?)[ \t]*\r?$""")
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
_JAVA |= {".SSS": "%.f", "Z": "%z", "'Z'": "Z", "'": ""}


def read_arff(name: str, content: Content, settings: Settings) -> Grid:
    """Return the table in an ARFF file."""
    kinds: list[str] = []

    def simplified(attribute: re.Match[str]) -> str:  # liac-arff knows no dates, and cuts the decimals off integers
        kinds.append(kind := attribute[2])
        return f"@attribute {attribute[1]} {re.sub('(?i)^date.*', 'string', re.sub('(?i)^integer.*', 'real', kind))}"

    text = all_of(as_utf8(name, content, settings.encoding)).decode("utf-8-sig")
    try:
        found = liac_arff.loads(_ATTRIBUTE.sub(simplified, text))
    except (liac_arff.ArffException, ValueError) as error:
        raise NearkinError(f"{name} can't be read as ARFF: {error}") from None
    check_width(name, len(kinds))
    schema = {column: pl.Float64 if kind in ("NUMERIC", "REAL") else pl.String for column, kind in found["attributes"]}
    cells = pl.DataFrame(found["data"], schema, orient="row")
    return Grid.with_types(name, pl.DataFrame([_declared(name, *pair) for pair in zip(cells, kinds, strict=True)]))


def _declared(name: str, cells: pl.Series, kind: str) -> pl.Series:
    if kind.startswith("{"):
        return cells.cast(pl.Categorical)
    if cells.dtype.is_float() and ((cells % 1 == 0) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if not kind.lower().startswith("date"):
        return cells
    form = re.sub(r"""^(["'])(.*)\1$""", r"\2", kind[4:].strip()) or "yyyy-MM-dd'T'HH:mm:ss"
    form = re.sub("|".join(map(re.escape, _JAVA)), lambda field: _JAVA[field[0]], form)
    day = "" if "%d" in form else "01 "
    dates = (day + cells).str.to_datetime("%d " * bool(day) + form, strict=False).alias(cells.name)
    if dates.null_count() > cells.null_count():
        stray = cells.filter(dates.is_null()).drop_nulls()[0]
        raise NearkinError(f"Column {cells.name!r} of {name} is declared as {kind}, but {stray!r} can't be read so.")
    return dates if "%H" in form else dates.dt.date()
