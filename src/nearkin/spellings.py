"""Which texts stand for a gap. Tables and files share this, and reading a file loads nothing else for it."""

import re
from collections.abc import Iterable
from typing import Any

GAP_WORDS = frozenset({"NA", "N/A", "NaN", "NULL"})  # gaps even among categories
# What pandas' reader takes for a gap and Polars' leaves as text. "None" is not here, as it may be a count.
READER_GAPS = GAP_WORDS | {"n/a", "nan", "-nan", "-NaN", "null", "<NA>", "#NA", "#N/A", "#N/A N/A"}
CODE = "[A-Z]{2}"  # among these, NA is Namibia or North America
FEW_NUMBERS = 10  # distinct whole ones, which beside a word such as "none" or "5+" are likely to be categories


def gaps_among(labels: Iterable[Any]) -> frozenset[str]:
    """Return the words that are gaps in a column of plain text with these labels."""
    codes = (isinstance(label, str) and re.fullmatch(CODE, label) for label in labels if label not in GAP_WORDS)
    return GAP_WORDS - {"NA"} if next(codes, False) and all(codes) else GAP_WORDS
