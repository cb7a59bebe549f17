"""Read the cells of a CSV or TSV file, as text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl
from charset_normalizer import from_bytes

from nearkin.files.layout import HEAD_ROWS, Grid, check_width, find_header, lay_out
from nearkin.files.settings import Settings
from nearkin.messages import warn

# A table has too little prose to tell the legacy encodings apart, so the others have to be named.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;,|"  # in order of preference: commas are the likeliest to stand inside cells
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;]*\r?\n', re.IGNORECASE)
_NOT_SEPARATORS = re.compile(rf'"[^"]*"|[^"\n{_SEPARATORS}]+')
_SNIFFED_LINES = 20
_LONGEST_CELL = 1 << 26


def read_delimited(name: str, data: bytes, settings: Settings) -> Grid:
    """Return the table in the bytes of a text file."""
    data = _as_utf8(name, data, settings)
    if declared := _SEPARATOR_LINE.match(data):
        data = data[declared.end(1) :].lstrip(b'",;')  # the line stays, empty, so that rows keep their numbers
    separator = settings.separator or (declared[1].decode() if declared else _sniff(name, data))
    rows = _rows(name, data, separator)
    head = list(islice(rows, HEAD_ROWS + (settings.header or 0)))
    check_width(name, max(map(len, head), default=0))
    header = find_header(name, head, settings)
    names = head[header - 1] if header else [""] * max(map(len, head))
    if len(names) > 1 and all(len(row) == len(names) + 1 and row[-1] for row in head[header:] or [[]]):
        names = ["", *names]  # R leaves the row names out of the header
    body = _read_strictly(data, separator, head[:header], len(names)) if header else None
    if body is None:
        body = _read_leniently(name, islice(_rows(name, data, separator), header, None), header, len(names), separator)
    return replace(lay_out(name, names, body, header, settings), decimal="." if separator == "," else None)


def _as_utf8(name: str, data: bytes, settings: Settings) -> bytes:
    if settings.encoding:
        try:
            return data.decode(settings.encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{name} can't be read as {settings.encoding!r}: {error}.") from None
    if not data.isascii():
        matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"))
        match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        if match is not None and match.encoding == "cp1252" and b"\0" not in data:
            warn(
                f"{name} is not UTF-8, and is read as Western European. "
                f"For another script, name the encoding, as in {settings.spell('encoding', 'cp1251')}."
            )
        data = b"\0" if match is None else str(match).removeprefix("\ufeff").encode()
    if 5 * data.count(0, 0, 1000) > min(len(data), 1000):
        raise ValueError(
            f"{name} is no CSV, TSV, Parquet or Excel file, or its encoding has to be named, "
            f"as in {settings.spell('encoding', 'utf-16-le')}."
        )
    return data


def _lines(data: bytes, newline: str | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=newline)


def _sniff(name: str, data: bytes) -> str:
    lines = _NOT_SEPARATORS.sub("", "".join(islice(_lines(data, None), _SNIFFED_LINES))).replace('"', "").split("\n")
    lines = [line for line in lines if line] or [","]
    check_width(name, max(map(len, lines)) // 2)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The sniffer needs nine lines in ten to agree, so a typical line is repeated to outweigh any title.
    return sniffer.sniff("\n".join(lines + [lines[len(lines) // 2]] * 20 * len(lines)), _SEPARATORS).delimiter


def _rows(name: str, data: bytes, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    spaced = f'{separator} "'.encode() in data[: 1 << 16]
    reader = csv.reader(_lines(data, ""), delimiter=separator, skipinitialspace=spaced, strict=True)
    start = 1
    try:
        for row in reader:
            yield row
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"Line {start} of {name} has a quotation mark that doesn't enclose a whole cell ({error}). "
            "Close the quote, or double the marks inside it."
        ) from None


def _read_strictly(data: bytes, separator: str, above: list[list[str]], width: int) -> pl.DataFrame | None:
    """Read a regular file with Polars. Return None for one with loose quotes, old line ends or uneven rows."""
    start = data[: 1 << 16]
    if f'{separator} "'.encode() in start or start.count(b"\r") != start.count(b"\r\n") or len(above[-1]) != width:
        return None
    titles = sum(1 + sum(cell.count("\n") for cell in row) for row in above[:-1])
    with suppress(pl.exceptions.PolarsError):
        body = pl.read_csv(data, separator=separator, skip_lines=titles, infer_schema=False)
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
