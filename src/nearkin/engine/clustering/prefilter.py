"""A float32 prefilter for the nearest centre under a Euclidean plan.

Dot products in float32 bound every distance at a tenth of its cost. A row whose nearest centre is beyond doubt by those
bounds takes its label from them. The few others are left to the exact arithmetic, so no label depends on the filter.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Float32s2D, Float32s3D, Floats, Floats1D, Floats2D, Ints
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.threads import run_blocks, slices

GROUP = 4  # centres whose products are summed together, to hide the latency of the multiply-adds
_LARGEST, SMALLEST = 1e30, 1e-30  # squared lengths at which float32 neither overflows nor underflows
_MOST_FEATURES = 4096  # beyond which the bounds are too loose to help


class Float32Filter(NamedTuple):
    """The rows as points, scaled so that the plan is the unweighted Euclidean distance, and moved near the origin."""

    origin: Floats1D
    factors: Floats1D
    tiles: Float32s3D  # (tile, feature, lane)
    lengths: Floats2D  # (tile, lane): the squared length of each point

    def encode_centres(self, centres: Floats) -> Float32s2D | None:
        """Return a row for each centre: -2 times its features, then its squared length. None if float32 overflows."""
        with np.errstate(over="ignore"):
            points = (centres - self.origin) * self.factors
            lengths = (points**2).sum(axis=1)
        if not lengths.max() < _LARGEST:
            return None
        padded = np.zeros((math.ceil(len(points) / GROUP) * GROUP, points.shape[1] + 1), np.float32)
        padded[:, -1] = math.inf
        padded[: len(points)] = np.column_stack([-2 * points, lengths])
        return padded

    def decide(
        self, centres32: Float32s2D, rows: slice, labels: Ints, expiries: Floats, drifts: Floats, due: Ints
    ) -> int:
        """Renew the expired labels of rows that start on a tile. List those in doubt as `due`, and return how many."""
        tiles, room = slice(rows.start // WIDTH, None), np.empty((3, WIDTH))
        return kernels.assign_float32(
            self.tiles[tiles], self.lengths[tiles], centres32, labels, expiries, drifts, due, room
        )


def build_prefilter(plan: Plan, rows: Floats) -> Float32Filter | None:
    """Return the prefilter of some rows, or None unless the plan is Euclidean and they have no missing values."""
    if not plan.is_euclidean or len(plan.terms) > _MOST_FEATURES:
        return None
    tiles = math.ceil(len(rows) / WIDTH)
    prefilter = Float32Filter(
        np.median(rows[:: len(rows) // 64 + 1], axis=0),
        plan.terms["scale"] * np.sqrt(plan.terms["weight"]),
        np.zeros((tiles, len(plan.terms), WIDTH), np.float32),
        np.zeros((tiles, WIDTH)),
    )
    blocks = slices(len(rows), WIDTH * max(1, (1 << 17) // len(plan.terms)))
    run_blocks(lambda block: kernels.fill_float32_tiles(rows, block.start, block.stop, prefilter), blocks)
    return prefilter if prefilter.lengths.max() < _LARGEST else None
