"""The working memory of a scout."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.engine.emit import WIDTH
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.rough import Probes
from nearkin.engine.singles import TAG_BITS
from nearkin.engine.sketch import Rough
from nearkin.engine.tree import TILE

MOST_SCOUTED = 500  # neighbours. Sorting a find into the least takes a step for each
RING = 2 * TILE


class Notes(NamedTuple):
    """What a scout keeps, by lane."""

    probes: Probes
    groups: Floats  # of the queries, if rows have any; as floats, for lanes to compare
    bounds: Rough  # of the nodes on the stack
    sums: Rough  # of the rows of one tile
    finds: Rough  # a `RING` of the latest sums that were in reach, each tagged with its number
    rows: Ints  # by that number
    least: Rough  # the least finds, in order
    chosen: Ints  # their rows' positions
    distances: Floats  # of those rows, in order
    positions: Ints  # in that order

    @classmethod
    def empty(cls, width: int, most_stacked: int, k: int) -> Self:
        """Allocate the memory."""
        ranks = k + 6 + k // 4  # some more than k, for rows that are as near as the last
        bounds, sums, finds, least = (aligned((n, WIDTH), np.float32) for n in (most_stacked, TILE, RING, ranks))
        (chosen, positions), distances = aligned((2, ranks + WIDTH, WIDTH), np.int64), aligned((ranks + WIDTH, WIDTH))
        rows = np.zeros(1 << TAG_BITS, np.int64)
        return cls(Probes.empty(width), np.zeros(WIDTH), bounds, sums, finds, rows, least, chosen, distances, positions)


NO_NOTES = Notes.empty(0, 0, 0)  # for a search without a scout
