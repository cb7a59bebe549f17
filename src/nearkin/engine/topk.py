"""The sizes and markers of top-k lists, which `kernels/topk.py` keeps."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats1D, Ints1D
from nearkin.engine.runtime.layout import WIDTH

IN_REGISTERS = WIDTH
RADIX = 1 << 11  # at most
NO_ROW = 2**62  # the position in a slot that is still empty


def capacity(k: int) -> int:
    """Return the number of slots that a list of the k best needs."""
    return max(IN_REGISTERS, 2 * k)


class Sorter(NamedTuple):
    """The working memory of a radix sort."""

    distances: Floats1D
    positions: Ints1D
    words: Ints1D
    spare: Ints1D
    starts: Ints1D  # of the words with each digit

    @classmethod
    def empty(cls, k: int) -> Self:
        """Allocate the memory for a list of the k best."""
        room = np.empty((5, capacity(k) + 3), np.int64)
        return cls(room[0].view(np.float64), *room[1:])
