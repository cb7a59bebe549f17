"""Turn a text file into UTF-8, which is all that Polars reads."""

import math
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from nearkin.files.content import Content, all_of, start_of
from nearkin.files.settings import Settings
from nearkin.messages import NearkinError, Option, warn

# Cells have too little prose to tell the legacy encodings apart, so the text itself is not judged.
_FIRST_THAT_FITS: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "utf_32", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "preemptive_behaviour": False,
}


def as_utf8(name: str, content: Content, settings: Settings) -> Content:
    """Return the content in UTF-8. A file that already is stays on its disk."""
    if settings.encoding:
        try:
            return all_of(content).decode(settings.encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise NearkinError(f"{name} can't be read as {settings.encoding!r}: {error}.") from None
    data, encoding = _decoded(content)
    if not encoding or start_of(data).count(0) > len(start_of(data)) // 20 + 5:  # more than a few stray zero bytes
        raise NearkinError(
            f"{name} is no CSV, TSV, Parquet or Excel file, or its encoding has to be named, as in ",
            Option("encoding", "utf-16-le"),
            ".",
        )
    if encoding == "cp1252":
        warn(
            f"{name} is not UTF-8, and is read as Western European. For another script, name the encoding, as in ",
            Option("encoding", "cp1251"),
            ".",
        )
    return data


def _decoded(content: Content) -> tuple[Content, str | None]:
    if content.isascii() if isinstance(content, bytes) else np.memmap(content, mode="r").max() < 128:
        return content, "ascii"  # without a copy of a large file
    text = from_bytes(all_of(content), **_FIRST_THAT_FITS).best()
    if text is None:
        return content, None
    return content if text.encoding == "utf_8" else str(text).encode(), text.encoding
