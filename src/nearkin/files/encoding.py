"""Turn a text file into UTF-8, which is all that Polars reads."""

import math
from typing import Any

from charset_normalizer import from_bytes

from nearkin.files.content import Content, all_of
from nearkin.messages import NearkinError, Option, warn

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

# Cells have too little prose to tell the legacy encodings apart, so the text itself is not judged.
_FIRST_THAT_FITS: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": math.inf, "preemptive_behaviour": False}


def as_utf8(name: str, content: Content, encoding: str | None) -> bytes:
    """Return the content in UTF-8."""
    data = all_of(content)
    if encoding:
        try:
            return data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise NearkinError(f"{name} can't be read as {encoding!r}: {error}.") from None
    text = from_bytes(data, cp_isolation=_ENCODINGS, **_FIRST_THAT_FITS).best()
    if text is None or text.encoding == "cp1252":
        _check_stray_bytes(name, data)
    if text is None:
        raise not_text(name)
    if text.encoding == "cp1252":
        other = Option("encoding", "cp1251")
        warn(f"{name} is not UTF-8, and is read as Western European. For another script, use the likes of ", other, ".")
    return data if text.encoding == "utf_8" else str(text).encode()


def not_text(name: str) -> NearkinError:
    """Return the error for bytes that make no sense as text."""
    advice = f"{name} is in no format that can be read, or its encoding has to be named, as in "
    return NearkinError(advice, Option("encoding", "utf-16-le"), ".")


def _check_stray_bytes(name: str, data: bytes) -> None:
    """Refuse UTF-8 with a few bad bytes, since any other encoding would garble all its accents."""
    text = data.decode(errors="replace")
    if len(data) - len(text) >= text.count("\ufffd"):
        row = text.count("\n", 0, text.index("\ufffd")) + 1
        advice = f"{name} is UTF-8, but row {row} has a byte that isn't. Correct it, or name the encoding, as in "
        raise NearkinError(advice, Option("encoding", "cp1252"), ".")
