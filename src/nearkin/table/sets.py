"""Cells that are sets, or text that stands for the set of its trigrams. The engine takes a set as words of bits."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.table.columns import Members, simplified

WORD_BITS = 52  # as in `engine/plan.py`
TEXT_WORDS = 10  # for every 32 characters
_CHARACTERS, _LONGEST = 32, 8
_SEPARATORS = ";|,"
_SAMPLE, _MOST_INFERRED = 1000, 500  # distinct cells, and their labels
_RECURRING, _MOVING = 1.5, 1 / 3


def separator_of(cells: Sequence[Any]) -> str:
    """Return the first of the usual separators that any text has."""
    text = "".join(cell for cell in cells if isinstance(cell, str))
    return next((separator for separator in _SEPARATORS if separator in text), _SEPARATORS[0])


def members_of(cell: Any, separator: str) -> Sequence[Any]:
    """Return the labels in a list or a text. Any other value is a set of one."""
    if isinstance(cell, str):
        return list(filter(None, map(str.strip, cell.split(separator))))
    return list(cell) if isinstance(cell, tuple) else [cell]


def are_sets(cells: Sequence[Any]) -> bool:
    """Tell whether distinct cells are lists, or texts that join a few recurring labels.

    In "Paris, France" or "Yes, often" labels recur too, but each keeps its place.
    """
    cells = cells[:: len(cells) // _SAMPLE + 1]
    if any(isinstance(cell, Members) for cell in cells):
        return True
    separator = separator_of(cells)
    if sum(separator in cell for cell in cells if isinstance(cell, str)) < 1 + len(cells) // 5:
        return False
    lists = [members_of(str(cell), separator) for cell in cells]
    counts, first = Counter(chain(*lists)), {own[0] for own in lists if own}
    moving = first.intersection(chain(*(own[1:] for own in lists)))
    if separator == "," and all(label.lstrip("-").isdecimal() for label in counts):  # perhaps decimals or thousands
        rising = all(list(map(int, own)) == sorted(set(map(int, own))) for own in lists)
        if not (rising or any(len(own) > 2 for own in lists)) or max(map(len, counts)) > 2:
            return False
    recur = len(counts) <= min(_MOST_INFERRED, counts.total() / _RECURRING)
    return recur and sum(counts[label] for label in moving) >= _MOVING * counts.total()


def vocabulary_of(cells: Sequence[Any], separator: str) -> tuple[Any, ...]:
    """Return one spelling of each label, with those first that most of the distinct cells have."""
    counts = Counter(chain.from_iterable(members_of(cell, separator) for cell in cells))
    spellings: dict[str, Any] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], str(label))):
        spellings.setdefault(simplified(label), label)
    return tuple(spellings.values())


def set_words(labels: int) -> int:
    """Return the number of words for so many labels, with at least half a word to spare for unseen ones."""
    return -(-(labels + WORD_BITS // 2) // WORD_BITS)


def encode_sets(cells: Sequence[Any], separator: str, bits: Mapping[str, int], unseen: list[Any]) -> Floats:
    """Return each cell's size and words, given the bits of the known labels. Others are hashed to the spare bits."""
    lists, words = [members_of(cell, separator) for cell in cells], set_words(len(bits))
    own = dict.fromkeys(chain.from_iterable(lists), 0)
    for label in own:
        if (bit := bits.get(spelling := simplified(label))) is None:
            unseen.append(label)
            bit = len(bits) + zlib.crc32(spelling.encode(errors="replace")) % (words * WORD_BITS - len(bits))
        own[label] = bit
    members = np.fromiter(map(own.__getitem__, chain.from_iterable(lists)), np.int64)
    return _as_words(np.repeat(np.arange(len(lists)), list(map(len, lists))), members, len(lists), words)


def text_words(cells: Sequence[Any]) -> int:
    """Return the number of words for some texts: enough that unrelated ones have few bits in common."""
    length = np.quantile([len(str(cell)) for cell in cells] or [0], 0.9)
    return TEXT_WORDS * int(np.clip(np.ceil(length / _CHARACTERS), 1, _LONGEST))


def encode_texts(cells: Sequence[Any], words: int) -> Floats:
    """Return the size and the words of each text's set of hashed trigrams."""
    texts = [" ".join(str(cell).casefold().split()) for cell in cells]
    padded = "  ".join(["", *texts, ""]).encode("utf-32-le", "surrogatepass")  # two spaces stand between any two
    letters = np.frombuffer(padded, "<u4").astype(np.uint64)
    hashes = (letters[:-2] << 42 | letters[1:-1] << 21 | letters[2:]) * np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ hashes >> 32) * np.uint64(0xBF58476D1CE4E5B9)
    members = ((hashes >> 32) * np.uint64(words * WORD_BITS) >> 32).astype(np.int64)
    return _as_words(np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts]), members, len(texts), words)


def _as_words(owners: Ints, members: Ints, count: int, words: int) -> Floats:
    """Return a line for each of `count` sets, and a last one of NaN for a missing set."""
    bits = np.zeros((count + 1, 1 + words), np.int64)
    np.bitwise_or.at(bits.reshape(-1), owners * (1 + words) + 1 + members // WORD_BITS, 1 << members % WORD_BITS)
    lines: Floats = np.add(bits, 2.0**WORD_BITS, dtype=np.float64)
    lines[:, 0], lines[-1] = np.bitwise_count(bits).sum(axis=1), np.nan
    return lines
