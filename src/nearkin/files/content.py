"""Get at the bytes of a file, a pipe or a packed file, within the limit on size."""

import gzip
import io
import os
import re
import sys
import zlib
from pathlib import Path
from typing import IO, Any, TypeAlias

from nearkin.messages import NearkinError

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]
Content: TypeAlias = bytes | Path  # a file stays a path, so that Parquet can be read in parts

MOST_BYTES = 16 * 10**9

PARQUET_ENDINGS = ".parquet", ".parq", ".pq"

_GZIP, _HIGHEST_COMPRESSION = b"\x1f\x8b", 1032
_SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arff": rb"(?i)(\xef\xbb\xbf)?(\s|%.*+)*+@relation\s",
    "sav": rb"\$FL[23]@",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_START, _BLOCK = 1 << 16, 1 << 20


def find_content(source: Source) -> tuple[str, Content]:
    """Return what messages call a source, and its unpacked content. A folder is returned as it is."""
    content: Content
    if not isinstance(source, str | os.PathLike):
        content = _read_stream(name := str(getattr(source, "name", "the file")), source)
    elif source == "":  # which would be read as the current folder
        raise NearkinError("The name of the file is empty.")
    elif str(source) == "-":
        content = _read_stream(name := "standard input", sys.stdin.buffer)
    else:
        name, content = str(source), Path(source).expanduser()
        if content.is_dir():
            check_size(name, sum(file.stat().st_size for file in parquet_files(content)))
            return name, content
        check_size(name, size := content.stat().st_size)
        if not (size and content.is_file()):
            with content.open("rb") as pipe:
                content = _read_stream(name, pipe)
    if start_of(content).startswith(_GZIP):
        try:
            with opened(content) as packed, gzip.open(packed) as file:
                if size_of(content) * _HIGHEST_COMPRESSION > MOST_BYTES:
                    while file.read(_BLOCK):  # measure it before any of it is kept
                        check_size(name, file.tell())
                    file.rewind()
                content = file.read()
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise NearkinError(f"{name} is a damaged gzip file: {error}.") from None
    return name, content


def format_of(content: Content) -> str:
    """Tell the format from the first bytes. A folder stands for Parquet files."""
    if isinstance(content, Path) and content.is_dir():
        return "parquet"
    start = start_of(content)
    return next((form for form, signature in _SIGNATURES.items() if re.match(signature, start)), "text")


def parquet_files(folder: Path) -> list[Path]:
    """Return a folder's files as Dask reads them: part.2 before part.10, and without hidden or unfinished ones."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET_ENDINGS and file.is_file()
        if not any(part.startswith((".", "_")) and "=" not in part for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise NearkinError(f"{folder} is a folder with no Parquet files. Name a file in it.")
    return sorted(sorted(files), key=lambda file: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(file)))


def check_size(name: str, size: int) -> None:
    """Refuse a file that is larger than the stated limit."""
    if size > MOST_BYTES:
        raise NearkinError(f"{name} is larger than the limit of {MOST_BYTES / 1e9:g} GB. Split it, or take a sample.")


def _read_stream(name: str, stream: Any) -> bytes:
    data = io.BytesIO()
    while block := stream.read(_BLOCK):
        data.write(block.encode() if isinstance(block, str) else block)
        check_size(name, data.tell())
    return data.getvalue()


def opened(content: Content) -> IO[bytes]:
    """Return the content as an open file."""
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def start_of(content: Content) -> bytes:
    """Return enough of the first bytes to tell what the rest is like."""
    with opened(content) as file:
        return file.read(_START)


def size_of(content: Content) -> int:
    """Return the number of bytes."""
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def all_of(content: Content) -> bytes:
    """Return all bytes."""
    return content if isinstance(content, bytes) else content.read_bytes()
