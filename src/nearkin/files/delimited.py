"""Read the cells of a CSV or TSV file, as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl

from nearkin.files.content import Content, all_of, opened, start_of
from nearkin.files.encoding import as_utf8
from nearkin.files.formulas import unguarded
from nearkin.files.grid import Grid, check_width
from nearkin.files.header import HEAD_ROWS, find_header
from nearkin.files.layout import lay_out
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError

_SEPARATORS = "\t;,|"  # in order of preference: commas are the likeliest to stand inside cells
_SEPARATOR_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=(.)"?[,;]*\r?\n', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_FIRST_LINES = 20
_WIDE = 1000  # columns, which take a while to look through
_LONGEST_CELL = 1 << 26


def read_delimited(name: str, content: Content, settings: Settings) -> Grid:
    """Return the table in a text file."""
    data = as_utf8(name, content, settings)
    if declared := _SEPARATOR_LINE.match(start_of(data)):
        data = all_of(data)[declared.end(1) :].lstrip(b'",;')  # the line stays, empty, so rows keep their numbers
    separator = settings.separator or (declared[1].decode() if declared else _usual_separator(data))
    head = _head(name, _rows(name, data, separator), settings.header or 0)
    header = find_header(name, head, settings)
    names = head[header - 1] if header else [""] * max(map(len, head))
    if len(names) > 1 and all(len(row) == len(names) + 1 and row[-1] for row in head[header:] or [[]]):
        names = ["", *names]  # R leaves the row names out of the header
    body = _read_strictly(data, separator, head[:header], len(names)) if header else None
    if body is None:
        rows = enumerate(_rows(name, data, separator), 1)
        below = ((number, [] if number in settings.skip_rows else row) for number, row in rows if number > header)
        body = _read_leniently(name, below, len(names), separator)
    names, body = unguarded(pl.Series(names, dtype=pl.String)).to_list(), pl.DataFrame(list(map(unguarded, body)))
    return replace(lay_out(name, names, body, header, settings), decimal="." if separator == "," else None)


def _lines(data: Content, newline: str | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(opened(data), "utf-8-sig", newline=newline)


def _usual_separator(data: Content) -> str:
    """Return the separator that cuts the most lines into one number of cells."""
    with _lines(data, None) as text:
        lines = _QUOTED.sub("", "".join(islice(text, _FIRST_LINES))).split("\n")
    shapes = Counter((mark, line.count(mark)) for mark in _SEPARATORS for line in lines if mark in line)
    separator, _ = max(shapes, key=shapes.__getitem__, default=(",", 0))
    return separator


def _has_spaced_quotes(data: Content, separator: str) -> bool:
    return f'{separator} "'.encode() in start_of(data)


def _rows(name: str, data: Content, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    spaced, start = _has_spaced_quotes(data, separator), 1
    try:
        with _lines(data, "") as text:
            reader = csv.reader(text, delimiter=separator, skipinitialspace=spaced, strict=True)
            for row in reader:
                yield row
                start = reader.line_num + 1
    except csv.Error as error:
        raise NearkinError(
            f"Line {start} of {name} has a quotation mark that doesn't enclose a whole cell ({error}). "
            "Close the quote, or double the marks inside it."
        ) from None


def _head(name: str, rows: Iterator[list[str]], header: int) -> list[list[str]]:
    """Return the rows in which to look for the header, or to find the one that is named."""
    head = []
    for row in islice(rows, header + HEAD_ROWS):
        check_width(name, len(row))
        head.append(row)
        if len(row) >= _WIDE and len(head) >= header + _FIRST_LINES:
            break
    return head


def _read_strictly(data: Content, separator: str, above: list[list[str]], width: int) -> pl.DataFrame | None:
    """Read a regular file with Polars. Return None for one with loose quotes, old line ends or uneven rows."""
    if _has_spaced_quotes(data, separator) or re.search(rb"\r[^\n]", start_of(data)) or len(above[-1]) != width:
        return None
    titles = sum(1 + sum(cell.count("\n") for cell in row) for row in above[:-1])
    with suppress(pl.exceptions.PolarsError):
        body = pl.read_csv(data, separator=separator, skip_lines=titles, infer_schema=False, glob=False)
        return body if body.width == width else None
    return None


def _read_leniently(name: str, rows: Iterator[tuple[int, list[str]]], width: int, separator: str) -> pl.DataFrame:
    """Write the numbered rows again as a regular file, and read that."""
    regular = io.StringIO()
    writer = csv.writer(regular)
    writer.writerow(range(width))
    for number, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise NearkinError(
                f"Row {number} of {name} has {len(row)} cells, but the header has {width}. "
                f"Put quotes around a cell that has {separator!r} in it, name all columns, or choose another header."
            )
        writer.writerow(row[:width] + [""] * (width - len(row)))
    return pl.read_csv(regular.getvalue().encode(), infer_schema=False)
