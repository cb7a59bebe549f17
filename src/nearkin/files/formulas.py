"""Keep a spreadsheet from running the text in a CSV file as a formula, by a leading apostrophe.

Text that already has apostrophes before a formula gets one more, so that taking one off always restores it.
"""

import polars as pl

from nearkin.messages import warn

_FORMULA = r"^'*\s*[-+=@\uff0d\uff0b\uff1d\uff20]"  # East Asian versions also take the full-width signs
_NUMBER = r"[-+]\s?\p{Sc}?\s?[.,]?\d[\d.,:'\s]*(e[-+]?\d+)?\s?[%°\p{Sc}\pL]{0,3}|[-+]inf(inity)?"
_PHONE = r"\+[\d\s()./-]+((x|ext\.?) ?\d+)?"
_HARMLESS = rf"(?i)^'*\s*({_NUMBER}|{_PHONE}|[-+/]+)\s*$"


def guarded(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and column name that a spreadsheet would run, and tell the user."""
    names = pl.Series(table.columns, dtype=pl.String)
    texts = [names, *(cells.cast(pl.String) for cells in table if cells.dtype in (pl.String, pl.Categorical, pl.Enum))]
    if not any(_is_formula(cells).any() for cells in texts):
        return table
    warn("Text that a spreadsheet would run as a formula is written after an apostrophe. nearkin reads it without.")
    names, *columns = (("'" + cells).zip_with(_is_formula(cells), cells).alias(cells.name) for cells in texts)
    return table.with_columns(columns).rename(dict(zip(table.columns, names, strict=True)))


def unguarded(cells: pl.Series) -> pl.Series:
    """Take off the apostrophes that `guarded` has put before some texts."""
    if cells.dtype != pl.String or not cells.str.starts_with("'").any():
        return cells
    return cells.str.strip_prefix("'").zip_with(_is_formula(cells), cells)


def _is_formula(cells: pl.Series) -> pl.Series:
    suspects = cells.str.contains(_FORMULA)
    return suspects & ~cells.str.contains(_HARMLESS) if suspects.any() else suspects
