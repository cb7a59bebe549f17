"""Neural Gas: each row pulls at every prototype, by a factor that decays with the prototype's rank in distance."""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats2D, Ints, Ints2D
from nearkin.engine.clustering.centres import Centring
from nearkin.engine.clustering.points import TERMS_PER_BLOCK, Points
from nearkin.engine.runtime.layout import by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import run_blocks, slices

NEGLIGIBLE = 40.0  # the rank over the neighbourhood range λ, beyond which a pull is dropped: 1 + exp(-40) == 1


class Prototypes(NamedTuple):
    """The state of online Neural Gas. For a category, a prototype holds a share of each label and shows the largest.

    Rather than shrink all other shares when one grows, each pull counts for more than the one before.
    """

    columns: Floats2D  # features by prototypes
    shares: Floats2D  # (prototype, bin), in units of the totals
    totals: Floats2D  # (prototype, counted feature)
    leaders: Ints2D  # (prototype, counted feature): the bin of the largest share
    found: Floats2D  # room for the distances to one row
    order: Ints2D  # room to sort them


def decay(ends: tuple[float, float], steps: int, part: slice = slice(None)) -> Floats:
    """Return a parameter's values over some of the steps, as it falls geometrically from one end to the other."""
    return ends[0] * (ends[1] / ends[0]) ** (np.arange(*part.indices(steps)) / steps)


class OnlineGas:
    """The prototypes of Martinetz, Berkovich and Schulten (1993), which move after each row."""

    def __init__(self, centring: Centring, centres: Floats) -> None:
        self._centring, bins, count = centring, centring.bins, len(centres)
        leaders = np.empty((count, len(bins.features)), np.int64)
        for at, feature in enumerate(bins.features):
            values = bins.values[bins.starts[at] : bins.starts[at + 1]]
            leaders[:, at] = bins.starts[at] + np.searchsorted(values, centres[:, feature])
        shares = np.zeros((count, len(bins.values)))
        np.put_along_axis(shares, leaders, 1.0, axis=1)
        columns = by_column(centres)
        room = np.empty((1, columns.shape[1])), np.zeros((2, count), np.int64)
        self._state = Prototypes(columns, shares, np.ones(leaders.shape), leaders, *room)

    @property
    def centres(self) -> Floats:
        """The prototypes as rows of features."""
        return self._state.columns[:, : len(self._state.shares)].T.copy()

    def blocks(self, steps: int) -> list[slice]:
        """Cut the steps into runs that are short enough for Ctrl-C."""
        count = len(self._state.shares)
        return slices(steps, TERMS_PER_BLOCK // count // (count.bit_length() + len(self._state.columns)))

    def update(self, ids: Ints, rates: Floats, neighborhoods: Floats) -> None:
        """Let the rows pull in turn, each with its learning rate and its neighbourhood range λ."""
        centring = self._centring
        kernels.pull_online(
            centring.plan, centring.rows, centring.rules, centring.bins, self._state, ids, rates, neighborhoods
        )


def batch_epoch(points: Points, centring: Centring, centres: Floats, neighborhood: float) -> Floats:
    """Return the prototypes after one epoch of Cottrell et al. (2006): the means and modes of all rows, by rank."""
    count = len(centres)
    require_memory(12 * count * len(points), f"Ranking {count:,} prototypes", "Use algorithm='online'.")
    found, ranks = points.from_centres(centres), np.empty((count, len(points)), np.int32)

    def rank(block: slice) -> None:
        kernels.fill_ranks(found, block.start, block.stop, ranks, np.empty(count), np.zeros((2, count), np.int64))

    run_blocks(rank, slices(len(points), TERMS_PER_BLOCK // count // count.bit_length()))
    scaled_rank = np.arange(count) / neighborhood
    pulls, tally = np.exp(-scaled_rank) * (scaled_rank <= NEGLIGIBLE), centring.empty_tally(count)

    def work(block: slice) -> None:
        own = centring.empty_tally(block.stop - block.start)  # a shared tally would cause false sharing
        kernels.pull_batch(points.rows, centring.masses, centring.bins, own, ranks[block], pulls)
        for whole, part in zip(tally, own, strict=True):
            whole[block] = part

    run_blocks(work, slices(count, TERMS_PER_BLOCK // 8 // points.rows.size))
    return points.filled(centring.centres(tally, np.empty(0, np.int64), centres))
