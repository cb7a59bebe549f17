"""Sum each row's distances by cluster, for silhouettes (Rousseeuw, 1987)."""

from nearkin.arrays import Floats, Floats2D, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.clustering.points import cluster_distance
from nearkin.engine.kernels.simd.f64 import load, reduce_add, splat, where
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH

_TILE = 32 * WIDTH  # rows that stay in the cache while a block of others is compared with them


@kernel
def fill_mean_distances(
    plan: Plan, rows: Floats2D, first: int, columns: Floats2D, starts: Ints1D, lanes: Floats2D, out: Floats2D
) -> None:
    """Write the rows' mean distances to their own cluster and to the nearest other. Clusters are runs of columns."""
    own, other, sums = out[0], out[1], out[2]
    for cluster in range(len(starts) - 1):
        begin, end = starts[cluster], starts[cluster + 1]
        for at in range(len(rows)):
            sums[at] = 0.0
        for tile in range(begin, end, _TILE):
            for at in range(len(rows)):
                sums[at] += _sum_to_others(plan, rows[at], first + at, columns, tile, min(tile + _TILE, end), lanes)
        for at in range(len(rows)):
            if begin <= first + at < end:
                own[at] = sums[at] / (end - begin - 1)
            else:
                other[at] = min(other[at], sums[at] / (end - begin))


@inlined
def _sum_to_others(plan: Plan, row: Floats, own: int, columns: Floats, first: int, stop: int, lanes: Floats) -> float:
    """Add up a row's distances to a run of rows, but not to itself: with missing values, that need not be 0."""
    total = splat(0.0)
    for start in range(first, stop, WIDTH):
        found = cluster_distance(plan, row, columns, start, 0.0)
        if start + WIDTH > stop or start <= own < start + WIDTH:
            positions = load(lanes, 0, 0) + start
            found = where(positions < stop, where(positions == own, 0.0, found), 0.0)
        total += found
    return reduce_add(total)
