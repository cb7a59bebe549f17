"""Read numbers as people write them."""

from collections.abc import Iterator, Sequence

import polars as pl

from nearkin.files.stacks import OWNER, stacked, unstacked

_SYMBOL = r"[A-Z]{0,2}\p{Sc}"
_PARTS = (
    rf"^(?<sign>[-+(]?) ?(?<before>{_SYMBOL})? ?(?<inner>[-(]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?<exponent>[eE][-+]?[0-9]+)?"
    rf"(?<after> ?(?:%|{_SYMBOL}|°[CF]?)| \pL[\pL/0-9]{{0,7}})?(?<close>[-)]?)$"
)
_INFINITE = r"(?i)^[-+]?inf(inity)?$"
_PLAIN = pl.first().str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])

LIKE_A_NUMBER = _PLAIN.str.contains(_PARTS)  # in some column, whatever its decimal mark and unit


def read_numbers(columns: Sequence[pl.Series]) -> Iterator[dict[str, pl.Series]]:
    """Yield each column's numbers under each decimal mark, with null where a text is none.

    A currency or a unit is dropped if the column has only one. Only a currency may be absent from some cells.
    """
    parts = stacked(columns).lazy().select(_PLAIN.str.extract_groups(_PARTS).struct.unnest(), OWNER, "text")
    parts = parts.fill_null("")
    signs, units = pl.concat_str("sign", "inner", "close"), pl.col("before") + pl.col("after").str.strip_chars()
    found, unit = signs.is_in(["", "+", "-", "()"]) & (pl.col("digits") != ""), pl.col("unit")
    parts = parts.with_columns(
        unit=pl.when(found).then(units), minus=pl.when(signs.is_in(["-", "()"])).then(pl.lit("-")).otherwise(pl.lit(""))
    )
    usual, money = (
        some.mode().min().over(OWNER) for some in (unit.drop_nulls(), unit.filter(unit.str.contains(r"\p{Sc}")))
    )
    bare_or_money = (usual == "") | usual.eq_missing(money)
    parts = parts.with_columns(fits=(unit == usual) | (bare_or_money & ((unit == "") | unit.eq_missing(money))))
    spelled = parts.select(_spelled(".", ","), _spelled(",", "."))
    casts = spelled.select(pl.all().cast(float, strict=False), pl.all().cast(int, strict=False).name.prefix("whole"))
    for read in unstacked(casts.collect(), columns):
        yield {mark: min(read[f"whole{mark}"], read[mark], key=pl.Series.null_count) for mark in ".,"}


def _spelled(decimal: str, thousands: str) -> pl.Expr:
    """Spell the parts of a number as a program would, if they make one with these marks."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the second is India's
    fits = pl.col("fits") & pl.col("digits").str.contains(rf"^(?:\d*|{grouped})(?:[{decimal}]\d*)?$")
    digits = pl.col("digits").str.replace_many([thousands, "'", " ", decimal], ["", "", "", "."])
    infinite = pl.when(pl.col("text").str.contains(_INFINITE)).then("text")
    return infinite.when(fits).then(pl.concat_str("minus", digits, "exponent")).alias(decimal)
