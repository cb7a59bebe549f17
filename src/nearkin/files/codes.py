"""Apply the option `missing`: further codes for a missing value, in all columns or in one."""

from collections.abc import Collection

import polars as pl

from nearkin.files.settings import Code
from nearkin.messages import check_choice, listing, warn


class MissingCodes:
    """The codes of a table with some columns. As text, `glucose=0` is a code of one column, if it has that name."""

    def __init__(self, codes: Collection[Code], columns: Collection[str]) -> None:
        self._codes: dict[str | None, list[str]] = {}
        for code in codes:
            column, text = code if isinstance(code, tuple) else _split(code, columns)
            if column is not None:
                check_choice("column", column, columns)
            self._codes.setdefault(column, []).append(text)
        self._unmatched = dict.fromkeys((column, text) for column, texts in self._codes.items() for text in texts)

    def removed_from(self, cells: pl.Series, stored: pl.Series | None = None) -> pl.Series:
        """Return a column without its codes, which may be `stored` behind labels. -999 also finds -999.0."""
        if not self._codes or cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            return cells
        for column in (None, cells.name):
            for text in self._codes.get(column, ()):
                found = _matches(cells, text.strip())
                found = found if stored is None else found | _matches(stored, text.strip()).fill_null(False)
                if found.any():
                    cells, gone = pl.select(pl.when(~found).then(cells)).to_series(), cells.filter(found)
                    if isinstance(cells.dtype, pl.Enum):  # or the level would still count in distances
                        levels = [level for level in cells.dtype.categories if level != gone[0]]
                        cells = cells.cast(pl.String).cast(pl.Enum(levels))
                    self._unmatched.pop((column, text), None)
        return cells

    def tell_unmatched(self) -> None:
        """Warn of the codes that no cell has had."""
        if codes := [text if column is None else f"{column}={text}" for column, text in self._unmatched]:
            warn(f"No cell has the missing code {listing(codes)}.")


def _split(code: str, columns: Collection[str]) -> tuple[str | None, str]:
    splits = ((code[:at], code[at + 1 :]) for at, character in enumerate(code) if character == "=")
    return next((split for split in splits if split[0] in columns), (None, code))


def _matches(cells: pl.Series, code: str) -> pl.Series:
    if cells.dtype.is_numeric():
        dtype = cells.dtype if cells.dtype.is_float() or code.lstrip("-").isdigit() else pl.Float64
        return cells.cast(dtype) == pl.Series([code]).cast(dtype, strict=False)
    texts = cells.cast(pl.String).str.strip_chars()
    if cells.dtype == pl.Datetime:
        return texts.str.replace(r"( 00:00:00)?\.0+$", "") == code.removesuffix(" 00:00:00")
    return texts == (code.lower() if cells.dtype == pl.Boolean else code)
