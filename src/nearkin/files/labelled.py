"""Read the files of SPSS, Stata and SAS, whose value labels, missing codes and levels of measurement become types."""

import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.files.content import Content, all_of
from nearkin.files.grid import Grid, check_width
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, warn

_PROGRAMS = {"sav": "an SPSS", "dta": "a Stata", "sas7bdat": "a SAS", "xport": "a SAS transport"}
_MOST_BARE_CODES = 24  # from which SPSS itself takes numbers for a scale, so "nominal" is a setting left unchanged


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
    labels = {column: sets.get(label_set, {}) for column, label_set in notes.variable_to_label.items()}
    labels |= notes.variable_value_labels
    columns = (
        _declared(
            codes,
            labels.get(codes.name, {}),
            notes.missing_ranges.get(codes.name, []),
            notes.variable_measure.get(codes.name),
        )
        for codes in table
    )
    return Grid.with_types(name, pl.DataFrame(list(columns)))


def _catalog(content: Content) -> Path | None:
    """Find the file in which SAS keeps the labels."""
    beside = (
        [content.with_suffix(".sas7bcat"), content.with_name("formats.sas7bcat")] if isinstance(content, Path) else []
    )
    return next(filter(Path.is_file, beside), None)


def _declared(
    codes: pl.Series, labels: dict[Any, str], missing: list[dict[str, Any]], measure: str | None
) -> pl.Series:
    """Return a column as ordered levels, as categories, or as the values that it stores."""
    is_text = codes.dtype == pl.String
    if not (is_text or codes.dtype.is_numeric()):
        return codes
    for ends in [*missing, *[{"lo": "", "hi": ""}] * is_text]:
        codes = codes.set(codes.is_between(pl.lit(ends["lo"]), pl.lit(ends["hi"])).fill_null(False), None)
        labels = {code: label for code, label in labels.items() if not ends["lo"] <= code <= ends["hi"]}
    if codes.dtype.is_float() and ((codes % 1 == 0) & (codes.abs() < 2**63)).all():
        codes = codes.cast(pl.Int64)
    if not is_text:  # without the labels of Stata's .a to .z, which are missing
        labels = {code if code % 1 else int(code): labels[code] for code in labels if not isinstance(code, str)}
    used = set(codes.drop_nulls().unique())
    if used and used <= labels.keys():
        return _labelled(codes, labels, ordered=measure in ("ordinal", "scale"))
    if (
        measure in ("nominal", "ordinal")
        and len(used - labels.keys()) <= _MOST_BARE_CODES
        and (labels or codes.dtype.is_integer())
    ):
        return _labelled(codes, {code: str(code) for code in used} | labels, ordered=measure == "ordinal")
    if not is_text and (
        far := [code for code in sorted(used & labels.keys()) if _is_apart(code, used - labels.keys())]
    ):
        warn(
            f"Column {codes.name!r} is read as numbers, although {far[0]} is labelled {labels[far[0]]!r}. "
            "If that is no value, use ",
            Option("missing", {codes.name: far}),
            ".",
        )
    return codes


def _is_apart(code: float, others: set[float]) -> bool:
    """Tell whether a labelled code is of the likes of -9 and 99, and not the end of a scale."""
    return code < 0 <= min(others) or (code > max(others) + 1 and bool(re.fullmatch(r"9+\d?|77+|88+", str(code))))


def _labelled(codes: pl.Series, labels: dict[Any, str], ordered: bool) -> pl.Series:
    """Give codes their labels, and tell apart those that share one."""
    counts = Counter(labels.values())
    names = {code: f"{label} ({code})" if counts[label] > 1 else label for code, label in sorted(labels.items())}
    used = codes.drop_nulls().unique()
    texts = codes.replace_strict(used, [names[code] for code in used], return_dtype=pl.String)
    return texts.cast(pl.Enum(list(names.values())) if ordered else pl.Categorical)
