"""Read the cells of a CSV or TSV file, as text."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl
from charset_normalizer import from_bytes

from nearkin.files.content import Content, all_of, is_ascii, opened, start_of
from nearkin.files.layout import HEAD_ROWS, Grid, check_width, find_header, lay_out
from nearkin.files.settings import Settings
from nearkin.messages import warn

# A table has too little prose to tell the legacy encodings apart, so the others have to be named.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;,|"  # in order of preference: commas are the likeliest to stand inside cells
_SEPARATOR_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=(.)"?[,;]*\r?\n', re.IGNORECASE)
_NOT_SEPARATORS = re.compile(rf'"[^"]*"|[^"\n{_SEPARATORS}]+')
_SNIFFED_LINES = 20
_WIDE = 1000  # columns, which take a while to look through
_LONGEST_CELL = 1 << 26


def read_delimited(name: str, content: Content, settings: Settings) -> Grid:
    """Return the table in a text file."""
    data = _as_utf8(name, content, settings)
    if declared := _SEPARATOR_LINE.match(start_of(data)):
        data = all_of(data)[declared.end(1) :].lstrip(b'",;')  # the line stays, empty, so rows keep their numbers
    separator = settings.separator or (declared[1].decode() if declared else _sniff(name, data))
    rows = _rows(name, data, separator)
    head = list(islice(rows, _SNIFFED_LINES + (settings.header or 0)))
    if max(map(len, head), default=0) < _WIDE:
        head += islice(rows, HEAD_ROWS - _SNIFFED_LINES)
    check_width(name, max(map(len, head), default=0))
    header = find_header(name, head, settings)
    names = head[header - 1] if header else [""] * max(map(len, head))
    if len(names) > 1 and all(len(row) == len(names) + 1 and row[-1] for row in head[header:] or [[]]):
        names = ["", *names]  # R leaves the row names out of the header
    body = _read_strictly(data, separator, head[:header], len(names)) if header else None
    if body is None:
        body = _read_leniently(name, islice(_rows(name, data, separator), header, None), header, len(names), separator)
    return replace(lay_out(name, names, body, header, settings), decimal="." if separator == "," else None)


def _as_utf8(name: str, content: Content, settings: Settings) -> Content:
    if settings.encoding:
        try:
            return all_of(content).decode(settings.encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{name} can't be read as {settings.encoding!r}: {error}.") from None
    data, encoding = content, "utf_8"
    if not is_ascii(content):
        matches = from_bytes(all_of(content), cp_isolation=_ENCODINGS, threshold=math.inf)
        match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        encoding = "" if match is None else match.encoding
        data = content if encoding == "utf_8" else str(match).encode()
    if not encoding or 20 * start_of(data).count(0) > len(start_of(data)) + 100:
        raise ValueError(
            f"{name} is no CSV, TSV, Parquet or Excel file, or its encoding has to be named, "
            f"as in {settings.spell('encoding', 'utf-16-le')}."
        )
    if encoding == "cp1252":
        warn(
            f"{name} is not UTF-8, and is read as Western European. "
            f"For another script, name the encoding, as in {settings.spell('encoding', 'cp1251')}."
        )
    return data


def _lines(data: Content, newline: str | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(opened(data), "utf-8-sig", newline=newline)


def _sniff(name: str, data: Content) -> str:
    with _lines(data, None) as text:
        lines = _NOT_SEPARATORS.sub("", "".join(islice(text, _SNIFFED_LINES))).replace('"', "").split("\n")
    lines = [line for line in lines if line] or [","]
    check_width(name, max(map(len, lines)) // 2)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The sniffer needs nine lines in ten to agree, so a typical line is repeated to outweigh any title.
    typical = lines[len(lines) // 2]
    lines += [typical] * 20 * (len(lines) - lines.count(typical))
    try:
        return sniffer.sniff("\n".join(lines), _SEPARATORS).delimiter
    except csv.Error:  # the rows are too uneven to agree
        return typical[0]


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
        raise ValueError(
            f"Line {start} of {name} has a quotation mark that doesn't enclose a whole cell ({error}). "
            "Close the quote, or double the marks inside it."
        ) from None


def _read_strictly(data: Content, separator: str, above: list[list[str]], width: int) -> pl.DataFrame | None:
    """Read a regular file with Polars. Return None for one with loose quotes, old line ends or uneven rows."""
    if _has_spaced_quotes(data, separator) or re.search(rb"\r[^\n]", start_of(data)) or len(above[-1]) != width:
        return None
    titles = sum(1 + sum(cell.count("\n") for cell in row) for row in above[:-1])
    with suppress(pl.exceptions.PolarsError):
        body = pl.read_csv(data, separator=separator, skip_lines=titles, infer_schema=False, glob=False)
        return body if body.width == width else None
    return None


def _read_leniently(name: str, rows: Iterator[list[str]], header: int, width: int, separator: str) -> pl.DataFrame:
    """Write the rows again as a regular file, and read that."""
    regular = io.StringIO()
    writer = csv.writer(regular)
    writer.writerow(range(width))
    for number, row in enumerate(rows, header + 1):
        if len(row) > width and "".join(row[width:]).strip():
            raise ValueError(
                f"Row {number} of {name} has {len(row)} cells, but the header has {width}. "
                f"Put quotes around a cell that has {separator!r} in it, name all columns, or choose another header."
            )
        writer.writerow(row[:width] + [""] * (width - len(row)))
    return pl.read_csv(regular.getvalue().encode(), infer_schema=False)
