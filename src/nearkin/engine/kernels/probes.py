"""Kernels that show what each lower bound lets through, for the tests. Only the "checked" form has them.

Those of the search take a packet of sixteen queries, whose k-th distance is the request's radius.
"""

from nearkin.arrays import Floats1D, Ints1D, Ints2D
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.matching.scan import unpruned_tiles
from nearkin.engine.kernels.power import power_lower_bound
from nearkin.engine.kernels.search.prefilter32.bounds import (
    box_bounds32,
    load_queries32,
    row_sums32,
    threshold_of_bounds,
)
from nearkin.engine.kernels.search.scan.driver import test_blocks
from nearkin.engine.kernels.search.traverse import start_packet, unpruned_lanes
from nearkin.engine.kernels.simd.f32 import load_row32
from nearkin.engine.kernels.simd.f64 import load_run, movemask, store_run
from nearkin.engine.kernels.simd.scalar import lowest_bit, popcount
from nearkin.engine.matching.scan import Cases, PoolTiles
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.state import SearchState

_ALL = (1 << WIDTH) - 1


@kernel
def probe_boxes(state: SearchState, nodes: Ints1D) -> None:
    """Write the lanes that enter each node."""
    start_packet(state, WIDTH, False, state.request.radius)
    for at in range(len(nodes)):
        nodes[at] = unpruned_lanes(state, at, _ALL)


@kernel
def probe_float32(state: SearchState, nodes: Ints1D, rows: Ints1D, by_lane: bool) -> None:
    """Write the lanes that the prefilter lets into each node, and to each row in the tree's order."""
    plan, tree, tree32, packet, candidates = state.plan, state.tree, state.tree32, state.packet, state.candidates
    start_packet(state, WIDTH, False, state.request.radius)
    queries32, needed = candidates.queries32, load_run(packet.min_shared_weight, 0)
    left_out = load_queries32(plan, tree32, queries32, packet.features, needed)
    threshold = threshold_of_bounds(plan, queries32, load_run(packet.sum_bound, 0) - left_out)
    for at in range(len(nodes)):
        node = tree.nodes[at]
        nodes[at] = movemask(box_bounds32(state, at, at)[0] <= threshold)
        for lane in range(0 if node.left else WIDTH):
            visit = at, (1 << (node.stop - node.start)) - 1, 1 << lane if by_lane else _ALL, threshold
            kept = row_sums32(state, visit)
            for slot in range(popcount(kept)):
                rows[node.start + lowest_bit(kept)] |= (
                    movemask(load_row32(candidates.sums, slot) <= threshold) & 1 << lane
                )
                kept &= kept - 1


@kernel
def probe_scan(state: SearchState, blocks: int) -> None:
    """Leave the rows that pass the fast scan, or the int16 bound, in `packet.passed`."""
    start_packet(state, WIDTH, False, state.request.radius)
    test_blocks(state, _ALL, 0, blocks)


@kernel
def probe_power(values: Floats1D, p: float) -> None:
    """Replace whole vectors of values by the lower bounds of their powers."""
    for start in range(0, len(values), WIDTH):
        store_run(values, start, power_lower_bound(load_run(values, start), p))


@kernel
def probe_pool_tiles(plan: Plan, pool_tiles: PoolTiles, cases: Cases, most: float, tiles: Ints2D) -> None:
    """Write, for each case and each vector of tiles, those that may hold a row that costs up to `most`."""
    for case in range(len(tiles)):
        for vector in range(tiles.shape[1]):
            tiles[case, vector] = unpruned_tiles(plan, pool_tiles, cases, case, vector * WIDTH, most)
