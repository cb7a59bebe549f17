"""Read the cells of a CSV, TSV or space-separated file."""

import io
import re
from codecs import BOM_UTF8
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice

import polars as pl

from nearkin.files.content import Content
from nearkin.files.encoding import as_utf8, not_text
from nearkin.files.formulas import unguarded
from nearkin.files.grid import Grid, check_width
from nearkin.files.header import HEAD_ROWS, find_header
from nearkin.files.layout import lay_out, too_wide
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError

_SEPARATORS = "\t;,|"  # in order of preference: commas are the likeliest to stand inside cells
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;]*(?=[\r\n])', re.IGNORECASE)
_QUOTED = r'"(?<!\w")[^"]*+"(?:"[^"]*+")*+'  # after a letter or a digit, the mark stands for inches
_HEAD_CELLS, _HEAD_CHARACTERS = 2000, 1 << 16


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
    cells = _parse(name, data, separator, widths, settings)
    cells = pl.DataFrame(list(map(unguarded, cells))) if b"'" in data else cells
    head = cells.head(min(len(widths), above + 3 + _HEAD_CELLS // cells.width)).rows()
    header = find_header(name, head, settings)
    names = head[header - 1][: widths[header - 1]] if header else ()
    one_more = header and set(widths[header:]) - {1} == {len(names) + 1} and len(names) > 1
    if one_more and any(row[len(names)] for row in head[header:]):
        names = "", *names  # R leaves the row names out of the header

    def empty_lines() -> list[int]:
        return [number for number, row in enumerate(_rows(_text(data)), 1) if not row.strip(" ")]

    grid = lay_out(name, names, cells[header:], header, settings, empty_lines)
    return replace(grid, decimal="." if separator == "," else None, separator=separator)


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


def _parse(name: str, data: bytes, separator: str, widths: list[int], settings: Settings) -> pl.DataFrame:
    """Return all rows as text. Polars takes their width from the first, so a short one gets a full one above it."""
    added, width = int(widths[0] < max(2, *widths)), max(widths)
    source = f"0{separator * (width - 1)}\n{_text(data)}".encode() if added else data
    inside = f"[^{re.escape(separator)}\r\n]"
    quote = '"' if b'"' in data and re.search(f'"(?<!{inside}")'.encode(), data.removeprefix(BOM_UTF8)) else None
    read = partial(pl.read_csv, source, has_header=False, separator=separator, quote_char=quote, infer_schema=False)
    try:
        return read()[added:]
    except pl.exceptions.PolarsError:  # which names no row
        rows = _rows(_text(data), f"(?<!{inside}){_QUOTED}(?!{inside})")
    for number, row in enumerate(rows, 1):
        if quote and quote in row:
            raise NearkinError(
                f"Row {number} of {name} has a quotation mark that doesn't enclose a whole cell. "
                "Close the quote, or put the cell in quotes and double the marks inside it."
            )
        if "".join(row.split(separator)[width:]).strip() and number not in settings.skip_rows:
            raise too_wide(name, number, width, settings)
    return read(truncate_ragged_lines=True)[added:]  # the surplus cells are empty, as Excel leaves them in some rows
