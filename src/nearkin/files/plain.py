"""Read columns as programs write them, at little more than the cost of a cast.

A sample suggests each column's form. Columns of one form are then joined end to end and read together, so that a wide
table takes as few calls as a tall one. What doesn't fit its form is left to `read_column`, whose result is the same.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.files.columns import Reading, possible_quantities
from nearkin.files.settings import Settings
from nearkin.files.words import FALSE, GAPS, TRUE, may_be_counts, says_none, tidy

_SAMPLE = 100  # cells of each column
_BATCH = 100_000  # cells

_TRUTHS = {case(word): word in TRUE for word in TRUE + FALSE for case in (str.lower, str.upper, str.title)}
_TRUTH = f"(?i)^({'|'.join(TRUE + FALSE)})$"
_UNTIDY = r"^ | $|[^ -~]"
_CELL = pl.first()


class Form(NamedTuple):
    """A way to write a column."""

    holds: str
    convention: str
    every: str  # what each cell of the sample looks like
    some: str  # what at least one looks like
    read: pl.Expr  # null for a cell that doesn't fit


def _decimals(mark: str, read: pl.Expr) -> Form:
    """Numbers in which the mark can't stand between thousands."""
    clear = rf"[{mark}](\d\d?|\d{{4,}})$|(^-?0|\d{{4}})[{mark}]|e"
    return Form("numbers", mark, rf"^-?\d+([{mark}]\d+)?(e[-+]?\d+)?$", clear, read.cast(float, strict=False))


def _moments(between: str, end: str) -> Form:
    read = _CELL.str.to_datetime(f"%Y-%m-%d{between}%H:%M:%S%.f{end}", time_unit="us", strict=False)
    return Form("dates", "", rf"^\d{{4}}-\d\d-\d\d{between}[\d:.]{{8,}}{end}$", "", _with_century(read))


def _with_century(dates: pl.Expr) -> pl.Expr:
    return pl.when(_CELL.str.slice(4, 1) == "-").then(dates)


_WHOLE = pl.when(~_CELL.str.starts_with("0") | (_CELL.str.len_bytes() == 1)).then(_CELL.cast(int, strict=False))
_FORMS = [
    Form("numbers", "", r"^-?\d+$", "", _WHOLE),
    _decimals(".", _CELL),
    _decimals(",", pl.when(~_CELL.str.contains(".", literal=True)).then(_CELL.str.replace(",", ".", literal=True))),
    Form("dates", "", r"^\d{4}-\d\d-\d\d$", "", _with_century(_CELL.str.to_date("%Y-%m-%d", strict=False))),
    *(_moments(between, end) for between in " T" for end in ("", "Z")),
    Form("truth values", "", _TRUTH, "..", _CELL.replace_strict(_TRUTHS, default=None)),
]
_WORDS = Form("text", "", "", "", _CELL)


def plain_readers(columns: Sequence[pl.Series], settings: Settings) -> Iterator[Callable[[], dict[str, Reading]]]:
    """Yield functions, which may run at once, that each read some of the columns. All columns have one length."""
    if not columns or not (rows := len(columns[0])):
        return
    size = max(1, _BATCH // rows)
    declared = [column for column in columns if column.name in settings.text]
    others = [column for column in columns if column.name not in settings.text]
    for form, fitting in [(_WORDS, declared), *(_suggest_forms(others, settings) if others else ())]:
        for start in range(0, len(fitting), size):
            yield partial(_read_batch, form, fitting[start : start + size], settings)


def _suggest_forms(columns: Sequence[pl.Series], settings: Settings) -> Iterator[tuple[Form, list[pl.Series]]]:
    """Yield each form with the columns whose samples fit it, and no earlier one."""
    rows, most = len(columns[0]), min(_SAMPLE, max(10, _BATCH // len(columns)))
    sample = pl.DataFrame(columns)[np.arange(0, rows, math.ceil(rows / most))]
    _, texts = tidy(pl.concat(sample, rechunk=True), settings)
    left = np.arange(len(columns))  # the columns without a form so far, whose samples make up `texts`

    def by_column(matches: pl.Series, gaps: bool) -> NDArray[np.bool_]:
        return matches.fill_null(gaps).to_numpy().reshape(len(left), sample.height)

    for form in _FORMS:
        fits = by_column(texts.str.contains(form.every), gaps=True).all(axis=1)
        if fits.any():
            fits &= by_column(texts.str.contains(form.some), gaps=False).any(axis=1)
            yield form, [columns[at] for at in left[fits]]
            texts, left = texts.filter(np.repeat(~fits, sample.height)), left[~fits]
    quantities = texts.is_in(possible_quantities(texts.unique(), settings).implode())
    truths = by_column(texts.str.contains(_TRUTH), gaps=True).all(axis=1)
    yield _WORDS, [columns[at] for at in left[~by_column(quantities, gaps=False).any(axis=1) & ~truths]]


def _read_batch(form: Form, columns: Sequence[pl.Series], settings: Settings) -> dict[str, Reading]:
    texts, rows = pl.concat(columns, rechunk=len(columns) > 1), len(columns[0])
    fit = np.ones(len(columns), bool)
    if form is _WORDS:
        repeats = texts.head(_SAMPLE).n_unique() < 0.9 * _SAMPLE
        cells = texts.unique() if repeats else texts
        values = _tidy_words(texts, cells, settings)
        if columns[0].name not in settings.text:  # a batch has only such columns, or none
            fit[_columns_with(possible_quantities(cells, settings), texts, rows)] = False
    else:
        read = pl.when(~_CELL.is_in(list(settings.missing))).then(form.read) if settings.missing else form.read
        values = texts.to_frame().select(read).to_series()
        if values.dtype.is_float() and values.is_nan().any():
            values = values.fill_nan(None)
        if values.null_count() > texts.null_count():
            others = texts.filter(values.is_null()).unique()
            labels, quantities = tidy(others, settings)
            misfits = others.filter((labels if form.holds == "truth values" else quantities).is_not_null())
            fit[_columns_with(misfits, texts, rows)] = False
            for at in _columns_with(others.filter(says_none(labels)), texts, rows):
                fit[at] &= not may_be_counts(values.slice(at * rows, rows))
    return {
        columns[at].name: Reading(form.holds, {form.convention: values.slice(at * rows, rows)})
        for at in np.flatnonzero(fit).tolist()
    }


def _columns_with(cells: pl.Series, texts: pl.Series, rows: int) -> list[int]:
    """Return which of the columns, joined end to end, have any of some cells."""
    return (texts.is_in(cells.implode()).arg_true() // rows).unique().to_list() if len(cells) else []


def _tidy_words(texts: pl.Series, cells: pl.Series, settings: Settings) -> pl.Series:
    """Tidy some texts, each of which is among the cells."""
    suspect = _CELL.str.contains(_UNTIDY) | _CELL.is_in([*GAPS, *settings.missing])
    untidy = cells.to_frame().filter(suspect).to_series().unique()
    return texts.replace(untidy, tidy(untidy, settings)[0]) if len(untidy) else texts
