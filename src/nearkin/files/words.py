"""The spellings of a gap, of true and of false."""

import polars as pl

from nearkin.files.settings import Settings
from nearkin.spellings import FEW_NUMBERS

GAP_WORDS = frozenset({"NA", "N/A", "NaN", "NULL"})

GAPS = (
    *GAP_WORDS,
    *("", "n/a", "N/a", "n.a.", "nan", "NAN", "NaT", "<NA>", "null", "Null", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# These can be categories, but not quantities. Their letter case doesn't matter.
QUANTITY_GAPS = "na", "n/a", "nan", "null", "none", "missing", "-", "--", "---", "–", "—", ".", "..", "..."

TRUE, FALSE = ("true", "yes", "wahr", "vrai", "t", "y", "1"), ("false", "no", "falsch", "faux", "f", "n", "0")

_INVISIBLE = {"\xa0": " ", "\u200b": "", "\ufeff": "", "\0": ""}


def tidy(cells: pl.Series, settings: Settings) -> tuple[pl.Series, pl.Series]:
    """Give one spelling to cells that look the same, and null to gaps. Return them as labels and as quantities."""
    text, gaps = pl.first(), [word for word in GAPS if word not in settings.keep] + list(settings.missing)
    is_quantity = ~text.str.to_lowercase().is_in(QUANTITY_GAPS) | text.is_in(list(settings.keep))
    both = (
        cells.to_frame()
        .lazy()
        .select(text.str.replace_many(_INVISIBLE).str.normalize("NFC").str.strip_chars())
        .select(label=pl.when(~text.is_in(gaps)).then(text))
        .with_columns(quantity=pl.when(is_quantity).then(text))
        .collect()
    )
    return both["label"], both["quantity"]


def says_none(labels: pl.Series) -> pl.Series:
    """Find the word that is a gap among measurements, but may be zero among counts."""
    return (labels.str.to_lowercase() == "none").fill_null(False)


def may_be_counts(values: pl.Series) -> bool:
    """Tell whether values are a few whole numbers."""
    distinct = values.drop_nulls().unique()
    return values.dtype.is_numeric() and len(distinct) <= FEW_NUMBERS and bool((distinct % 1 == 0).all())


def read_truths(labels: pl.Series) -> pl.Series | None:
    """Return distinct labels as truth values, if that is what they all are."""
    if len(labels) > 100:
        return None
    lowered = [label and label.lower() for label in labels]
    words = set(filter(None, lowered))
    # Single letters are often other codes: F beside N, or a column of sexes in which all are F.
    spelled = any(len(word) > 1 for word in words) or words in ({"t", "f"}, {"y", "n"})
    return pl.Series([word and word in TRUE for word in lowered]) if spelled and words <= {*TRUE, *FALSE} else None
