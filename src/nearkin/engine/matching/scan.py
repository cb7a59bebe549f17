"""Find each case's cheapest rows in its own window of the pool, with the calipers and duals that `Index` lacks."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints, Ints1D
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH, by_column
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices
from nearkin.engine.topk import capacity

_TERMS_PER_BLOCK = 1 << 24


class PoolTiles(NamedTuple):
    """Pool rows in some order, by column, and a box around each *tile* of a vector's width of them."""

    positions: Ints1D
    features: Floats2D
    caliper_values: Floats2D  # the values of the columns that have a caliper
    pool_duals: Floats2D  # one line: what is added to each row's distance, or NaN to leave the row out
    lows: Floats2D  # (feature, tile)
    highs: Floats2D
    has_missing: Floats2D
    least_duals: Floats2D  # one line: no dual in the tile is lower

    @classmethod
    def of(cls, rows: Floats, caliper_values: Floats, positions: Ints) -> Self:
        """Lay out some of the rows, with duals of 0."""
        features, starts = by_column(rows, positions), np.arange(0, len(positions) + 1, WIDTH)
        filled = features[:, : len(positions) + 1]
        lows, highs, strict = (
            by_column(f.reduceat(filled, starts, axis=1).T.copy()) for f in (np.fmin, np.fmax, np.minimum)
        )
        pool_duals, least_duals = np.zeros((1, features.shape[1])), np.zeros((1, lows.shape[1]))
        return cls(
            positions,
            features,
            by_column(caliper_values, positions),
            pool_duals,
            lows,
            highs,
            1.0 * np.isnan(strict),
            least_duals,
        )

    def update_least_duals(self) -> None:
        """Bring the tiles' least duals up to date."""
        tiles = len(self.positions) // WIDTH
        self.least_duals[0, :tiles] = self.pool_duals[0, : tiles * WIDTH].reshape(tiles, WIDTH).min(axis=1)


class Cases(NamedTuple):
    """Cases, and which of the `PoolTiles` rows they may have."""

    features: Floats2D
    caliper_values: Floats2D
    starts: Ints1D
    stops: Ints1D
    overlaps: Floats1D  # the weight that a row must share with each
    widths: Floats1D  # of the calipers
    radius: float


class ScanScratch(NamedTuple):
    """The working memory of one thread."""

    costs: Floats1D
    positions: Floats1D
    lanes: Floats2D

    @classmethod
    def empty(cls, count: int) -> Self:
        """Allocate the memory for lists of up to `count` rows."""
        slots = capacity(count)
        return cls(np.empty(slots), np.empty(slots), np.empty((1, WIDTH)))


def scan_pool(plan: Plan, pool_tiles: PoolTiles, queries: Cases, count: int) -> tuple[Floats, Ints]:
    """Return the costs and positions of each query's cheapest rows, ordered by both, and padded with NaN and -1."""
    total = len(queries.features)
    costs, positions = np.full((total, count), math.nan), np.full((total, count), -1)
    order = np.argsort(queries.starts, kind="stable")

    def work(block: slice) -> None:
        kernels.scan_pool_block(plan, pool_tiles, queries, ScanScratch.empty(count), order[block], costs, positions)

    terms = int((queries.stops - queries.starts).sum()) * len(plan.terms)
    run_blocks(work, slices(total, total * _TERMS_PER_BLOCK // max(1, terms)))
    return costs, positions
