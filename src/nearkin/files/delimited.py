"""Read the cells of a CSV, TSV or space-separated file."""

import io
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from typing import TypeAlias

import polars as pl

from nearkin.files.content import Content
from nearkin.files.encoding import as_utf8, not_text
from nearkin.files.formulas import unguarded
from nearkin.files.grid import Grid, check_width
from nearkin.files.header import HEAD_ROWS, find_header, rows_of
from nearkin.files.layout import lay_out, too_wide
from nearkin.files.plain import are_decimals
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError

_SEPARATORS = "\t;,|"  # in order of preference: commas are the likeliest to stand inside cells
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;]*(?=[\r\n])', re.IGNORECASE)
_QUOTED = r'"(?<!\w")[^"]*+"(?:"[^"]*+")*+'  # after a letter or a digit, the mark stands for inches
_HEAD_CELLS, _HEAD_CHARACTERS, _SAMPLED_ROWS = 2000, 1 << 16, 9
_LONG = 1 << 18  # bytes

Parsed: TypeAlias = tuple[pl.DataFrame, pl.DataFrame]  # the first row, and the others


def read_delimited(name: str, content: Content, settings: Settings) -> Grid:
    """Return the table in a text file."""
    data, above = as_utf8(name, content, settings.encoding), settings.header or 0
    with io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="") as file:
        start = "".join([*islice(file, above + 3), *file.readlines(_HEAD_CHARACTERS)[:HEAD_ROWS]])
    if start.count("\0") > len(start) // 20 + 5:
        raise not_text(name)
    if declared := _SEPARATOR_LINE.match(start):  # the line stays, empty, so rows keep their numbers
        settings = replace(settings, encoding=None, separator=settings.separator or declared[1])
        return read_delimited(name, _text(data)[declared.end() :].encode(), settings)
    separator = settings.separator or _usual_separator(_rows(start)[:20])
    if _is_padded(start, separator):
        data, start = _unpadded(_text(data), separator).encode(), _unpadded(start, separator)
    widths = [row.count(separator) + 1 for row in _rows(start)]
    check_width(name, max(widths))
    parsed = _with_decimals(data, start, separator, widths, settings)
    first, body = parsed or _parse(name, data, separator, widths, settings)
    if b"'" in data:
        first, body = (pl.DataFrame(list(map(unguarded, part))) for part in (first, body))
    head = rows_of(first) + rows_of(body.head(min(len(widths) - 1, above + 2 + _HEAD_CELLS // body.width)))
    header = find_header(name, head, settings)
    names = head[header - 1][: widths[header - 1]] if header else ()
    one_more = header and set(widths[header:]) - {1} == {len(names) + 1} and len(names) > 1
    if one_more and any(row[len(names)] for row in head[header:]):
        names = "", *names  # R leaves the row names out of the header

    def empty_lines() -> list[int]:
        return [number for number, row in enumerate(_rows(_text(data)), 1) if not row.strip(" ")]

    grid = lay_out(name, names, body[header - 1 :] if header else first.vstack(body), header, settings, empty_lines)
    return replace(grid, decimal="." if separator == "," else None, separator=separator, parsed=_mark(start, separator))


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig")


def _rows(text: str, quoted: str = _QUOTED) -> list[str]:
    """Cut text into rows in which a quoted cell is a mere 0, so that their separators can be counted."""
    return re.sub(quoted, "0", text).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _usual_separator(rows: list[str]) -> str:
    """Return the separator that cuts the most rows into one number of cells. Spaces only count between values."""
    shapes = Counter((mark, row.count(mark) + 1) for mark in _SEPARATORS for row in rows if mark in row)
    separator, width = max(shapes, key=shapes.__getitem__, default=(",", 1))
    first, *others = [words for row in rows if (words := row.split())] or [[]]
    if len(sizes := set(map(len, others))) != 1 or (size := sizes.pop()) < 2 * width or size - len(first) not in (0, 1):
        return separator
    values = min(sum(bool(re.fullmatch(r"[-+]?[\d.,]+|\?|NA", word)) for word in words) for words in others)
    return " " if values >= (1 if size == len(first) > 2 else size // 2 + 1) else separator


def _is_padded(start: str, separator: str) -> bool:
    """Tell whether spaces align the cells or stand before their quotes, or a carriage return alone ends a row."""
    if separator == " " and ("\t" in start or len({row.count(" ") for row in _rows(start) if row}) > 1):
        return True
    return f'{separator} "' in start or "\r" in re.sub(_QUOTED, "", start).replace("\r\n", "")


def _unpadded(text: str, separator: str) -> str:
    between = r"[ \t]+" if separator == " " else f" *{re.escape(separator)} *"
    parts = re.compile(rf"({_QUOTED})|( *(?:\r*\n|\r) *)|{between}")
    return parts.sub(lambda found: found[1] or ("\n" if found[2] else separator), text.strip(" "))


def _mark(start: str, separator: str) -> str:
    """Return the only decimal mark that numbers may be parsed with at once."""
    return "," if separator != "," and "." not in start else "."


def _with_decimals(data: bytes, start: str, separator: str, widths: list[int], settings: Settings) -> Parsed | None:
    """Parse the columns that start with decimals as such, which halves the time. Return None if any cell is no decimal.

    Whole numbers stay text, which shows a leading zero, and so does the first column, which may have notes and totals.
    """
    if not settings.values_only or settings.header == 0 or len(data) < _LONG or widths[0] < max(2, *widths):
        return None
    if (first_line := start.partition("\n")[0]).count('"') % 2:  # a name goes on in the next line
        return None
    mark, rows = _mark(start, separator), [row.split(separator) for row in _rows(start)[:_SAMPLED_ROWS]]
    decimals = [at and are_decimals(cells[1:], mark) for at, cells in enumerate(zip_longest(*rows))]
    if not any(decimals) or (mark == "," and b"." in data):  # Polars would take 1.234 for a decimal too
        return None
    read = partial(pl.read_csv, has_header=False, separator=separator, glob=False)
    schema = {str(at): pl.Float64 if fits else pl.String for at, fits in enumerate(decimals)}
    try:
        first = read(first_line.encode(), infer_schema=False)
        return first, read(data, skip_rows=1, schema=schema, decimal_comma=mark == ",")
    except pl.exceptions.PolarsError:
        return None


def _parse(name: str, data: bytes, separator: str, widths: list[int], settings: Settings) -> Parsed:
    """Return all rows as text. Polars takes their width from the first, so a short one gets a full one above it."""
    added, width = int(widths[0] < max(2, *widths)), max(widths)
    source = f"0{separator * (width - 1)}\n{_text(data)}".encode() if added else data
    read = partial(pl.read_csv, source, has_header=False, separator=separator, infer_schema=False, glob=False)
    try:
        return (cells := read())[added : added + 1], cells[added + 1 :]
    except pl.exceptions.PolarsError:  # which names no row, and also comes for what is harmless
        text, inside = _text(data), f"[^{re.escape(separator)}\r\n]"
    has_quoted_cells = re.search(f'"(?<!{inside}")', text)
    for number, row in enumerate(_rows(text, f"(?<!{inside}){_QUOTED}(?!{inside})"), 1):
        if has_quoted_cells and '"' in row:
            raise NearkinError(
                f"Row {number} of {name} has a quotation mark that doesn't enclose a whole cell. "
                "Close the quote, or put the cell in quotes and double the marks inside it."
            )
        if "".join(row.split(separator)[width:]).strip() and number not in settings.skip_rows:
            raise too_wide(name, number, width, settings)
    cells = read(quote_char='"' if has_quoted_cells else None, truncate_ragged_lines=True)
    return cells[added : added + 1], cells[added + 1 :]
