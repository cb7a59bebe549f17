"""Read the files of SPSS, Stata and SAS, whose value labels, missing codes and levels of measurement become types."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from nearkin.files.codes import MissingCodes
from nearkin.files.content import Content, all_of
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, listing, warn

Labels: TypeAlias = dict[Any, str]

_PROGRAMS = {"sav": "an SPSS", "dta": "a Stata", "sas7bdat": "a SAS", "xport": "a SAS transport"}
_MOST_BARE_CODES = 24  # with more unlabelled values, "nominal" is taken for an unchanged default


def read_labelled(name: str, content: Content, form: str, settings: Settings) -> Grid:
    """Return the table in a file of one of pyreadstat's formats."""
    try:
        import pyreadstat
    except ImportError:
        raise NearkinError(
            f"{name} is {_PROGRAMS[form]} file, which needs the extra 'stats': pip install 'nearkin[stats]'"
        ) from None
    options: dict[str, Any] = {"output_format": "polars", "encoding": settings.encoding}
    options |= {"user_missing": True} if form == "sav" else {}  # or their labels would count as levels
    catalog = _catalog(content) if form == "sas7bdat" else None
    try:
        table, notes = getattr(pyreadstat, f"read_{form}")(io.BytesIO(all_of(content)), **options)
        sets = pyreadstat.read_sas7bcat(catalog, settings.encoding, "dict")[1].value_labels if catalog else {}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        advice = [" If its text is in another encoding, name that, as in ", Option("encoding", "cp1252"), "."]
        of_text = isinstance(error, UnicodeError) or "encoding" in str(error)
        raise NearkinError(f"{name} can't be read as {_PROGRAMS[form]} file: {error}.", *advice * of_text) from None
    check_width(name, table.width)
    columns, stored, doubts = [], {}, []
    given = MissingCodes(settings.missing, table.columns)
    for codes in table:
        labels = notes.variable_value_labels.get(codes.name) or sets.get(notes.variable_to_label.get(codes.name), {})
        codes, labels = _without_missing(codes, labels, notes.missing_ranges.get(codes.name, []))
        columns.append(_declared(codes, labels, notes.variable_measure.get(codes.name)))
        if labels:
            stored[codes.name] = codes
        if labels and columns[-1].dtype.is_numeric():
            doubts += [(codes.name, code, labels[code]) for code in _far_codes(given.removed_from(codes), labels)]
    if doubts:
        found = listing([f"{code} ({label!r}) in {column!r}" for column, code, label in doubts], str)
        remedy = Option("missing", {doubts[0][0]: [doubts[0][1]]})
        warn(
            f"Some labelled codes are read as numbers: {found}. If they are missing values, say so, as in ", remedy, "."
        )
    return replace(Grid.with_types(name, pl.DataFrame(columns)), stored=stored)


def _catalog(content: Content) -> Path | None:
    """Find the file in which SAS keeps the labels."""
    if not isinstance(content, Path):
        return None
    return next(filter(Path.is_file, [content.with_suffix(".sas7bcat"), content.with_name("formats.sas7bcat")]), None)


def _without_missing(codes: pl.Series, labels: Labels, ranges: list[dict[str, Any]]) -> tuple[pl.Series, Labels]:
    """Remove the declared missing codes and their labels. Whole numbers, stored as floats, become integers."""
    if codes.dtype == pl.String:
        ranges = [*ranges, {"lo": "", "hi": ""}]
    elif codes.dtype.is_numeric():  # Stata's .a to .z are missing already, but their labels are left
        labels = {code if code % 1 else int(code): labels[code] for code in labels if not isinstance(code, str)}
    else:
        return codes, {}
    for ends in ranges:
        codes = codes.set(codes.is_between(pl.lit(ends["lo"]), pl.lit(ends["hi"])).fill_null(False), None)
        labels = {code: label for code, label in labels.items() if not ends["lo"] <= code <= ends["hi"]}
    is_whole = codes.dtype.is_float() and ((codes % 1 == 0) & (codes.abs() < 2**63)).all()
    return codes.cast(pl.Int64) if is_whole else codes, labels


def _declared(codes: pl.Series, labels: Labels, measure: str | None) -> pl.Series:
    """Return a column as ordered levels, as categories, or as the values that it stores."""
    if not (labels or (codes.dtype.is_integer() and measure in ("nominal", "ordinal"))):
        return codes
    bare = set(codes.drop_nulls().unique()) - labels.keys()
    if len(bare) > (_MOST_BARE_CODES if measure in ("nominal", "ordinal") else 0):
        return codes
    return _labelled(codes, {code: str(code) for code in bare} | labels, ordered=measure in ("ordinal", "scale"))


def _far_codes(numbers: pl.Series, labels: Labels) -> list[float]:
    """Return the labelled numbers that are of the likes of -9 and 99, and not the ends of a scale."""
    used = set(numbers.drop_nulls().unique())
    low, high = min(used - labels.keys(), default=-1), max(used - labels.keys(), default=0)
    return [
        code
        for code in sorted(used & labels.keys())
        if code < 0 <= low or (code > high + 1 and re.fullmatch(r"9+\d?|77+|88+", str(code)))
    ]


def _labelled(codes: pl.Series, labels: Labels, ordered: bool) -> pl.Series:
    """Give codes their labels, and tell apart those that share one."""
    counts = Counter(labels.values())
    names = {code: f"{label} ({code})" if counts[label] > 1 else label for code, label in sorted(labels.items())}
    used = codes.drop_nulls().unique()
    texts = codes.replace_strict(used, [names[code] for code in used], return_dtype=pl.String)
    return texts.cast(pl.Enum(list(names.values())) if ordered else pl.Categorical)
