"""Read numbers as people write them."""

import polars as pl

_SYMBOL = r"[A-Z]{0,2}\p{Sc}"
_PARTS = (
    rf"^(?<sign>[-+(]?) ?(?<before>{_SYMBOL})? ?(?<inner>[-(]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?<exponent>[eE][-+]?[0-9]+)?"
    rf"(?<after> ?(?:%|{_SYMBOL}|°[CF]?)| \pL[\pL/0-9]{{0,7}})?(?<close>[-)]?)$"
)


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the second is India's
    return rf"^(?:\d*|{grouped})(?:[{decimal}]\d*)?$"


def _plain(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])


def look_like_numbers(texts: pl.Series) -> pl.Series:
    """Find the texts that could be numbers in some column, whatever its decimal mark and unit."""
    return _plain(texts).str.contains(_PARTS)


def read_numbers(texts: pl.Series) -> dict[str, pl.Series]:
    """Return the numbers under each decimal mark, with null where a text is none.

    A currency or a unit is dropped if the column has only one. Only a currency may be absent from some cells.
    """
    parts = _plain(texts).str.extract_groups(_PARTS).struct.unnest().fill_null("")
    signs = parts["sign"] + parts["inner"] + parts["close"]
    units = parts["before"] + parts["after"].str.strip_chars()
    found = signs.is_in(["", "+", "-", "()"]) & (parts["digits"] != "")
    usual = units.filter(found).mode().min() or ""
    currencies = units.filter(found & units.str.contains(r"\p{Sc}")).mode().min()
    bare_or_money = usual in ("", currencies)
    found &= units.is_in(["", currencies or ""] if bare_or_money else [usual])
    minus = signs.replace_strict({"-": "-", "()": "-"}, default="")
    readings = {}
    for decimal, thousands in (".,", ",."):
        digits = parts["digits"].str.replace_many([thousands, "'", " ", decimal], ["", "", "", "."])
        fits = found & parts["digits"].str.contains(_pattern(decimal, thousands))
        spelled = (minus + digits + parts["exponent"]).set(~fits, None)
        whole = spelled.cast(pl.Int64, strict=False)
        readings[decimal] = whole if whole.null_count() == spelled.null_count() else spelled.cast(float, strict=False)
    return readings
