"""Keep each query's least float32 sums by a sorting network, and re-rank their rows exactly.

Each step serves all sixteen queries at once.
"""

import math

import numpy as np

from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.search.filters import penalty_of
from nearkin.engine.kernels.search.leaf import no_rows, update_sum_bounds
from nearkin.engine.kernels.simd.f32 import (
    Lanes32,
    load_row32,
    min_max,
    store_row32,
    tag_of,
    tagged,
    to_float32,
    to_float64,
)
from nearkin.engine.kernels.simd.f64 import load, load_run, movemask, store, store_run, transpose, vabs, vmin, where
from nearkin.engine.kernels.simd.scalar import lowest_bit, nonneg, popcount, prefetch
from nearkin.engine.kernels.simd.sorted import lex_greater
from nearkin.engine.kernels.terms import add_terms, exact_distances
from nearkin.engine.kernels.topk import slot_of
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.candidates import RING, Candidates
from nearkin.engine.search.state import SearchState
from nearkin.engine.topk import IN_REGISTERS, NO_ROW

_LARGEST = float(np.finfo(np.float32).max)


@inlined
def reset_candidates(state: SearchState) -> None:
    """Forget the last packet's candidates."""
    for rank in range(len(state.candidates.least)):
        store_row32(state.candidates.least, rank, math.inf)


@inlined
def keep_candidates(state: SearchState, at: int, rows: int, kept: int, threshold: Lanes32, active: int) -> int:
    """Add a leaf's rows that are within any query's threshold to the `kept` candidates. Return their new number."""
    candidates, positions = state.candidates, state.tree.positions[nonneg(state.tree.nodes[at].start) :]
    threshold = vmin(threshold, _LARGEST)
    for slot in range(popcount(rows)):
        row, rows = lowest_bit(rows), rows & (rows - 1)
        found, kept = load_row32(candidates.sums, slot), nonneg(kept)
        if state.filter.active:
            found += to_float32(penalty_of(state, positions[row]))
        store_row32(candidates.recent, kept % RING, tagged(found, kept))
        candidates.rows[kept] = positions[row]
        kept += movemask(found <= threshold) & active != 0
    return kept


@step
def merge_candidates(state: SearchState, first: int, stop: int) -> None:
    """Merge candidates, four at a time, into each query's sorted list of the least sums."""
    recent, least = state.candidates.recent, state.candidates.least
    for at in range(4 * nonneg(first), 4 * stop, 4):
        for offset in range(4):
            prefetch(state.tree.rows, state.candidates.rows[nonneg(at + offset)])
        slot = nonneg(at) % RING
        a, b, c, d = (
            load_row32(recent, slot),
            load_row32(recent, slot + 1),
            load_row32(recent, slot + 2),
            load_row32(recent, slot + 3),
        )
        for rank in range(min(at + 4, len(least))):
            held, a = min_max(load_row32(least, rank), a)
            held, b = min_max(held, b)
            held, c = min_max(held, c)
            held, d = min_max(held, d)
            store_row32(least, rank, held)


@inlined
def candidate_sum(state: SearchState, rank: int) -> Lanes32:
    """Return each query's float32 sum of some rank, without its tag."""
    return tagged(load_row32(state.candidates.least, rank), 0)


@step
def rerank(state: SearchState, kept: int, threshold: Lanes32, active: int) -> None:
    """Measure the candidates with the least sums exactly, and fill the top-k lists from them."""
    candidates = state.candidates
    for spare in range(3):
        store_row32(candidates.recent, nonneg(kept + spare) % RING, math.inf)
    merge_candidates(state, kept // 4, (kept + 3) // 4)

    count, threshold = 0, vmin(threshold, _LARGEST)
    while count < len(candidates.least) and movemask(candidate_sum(state, count) <= threshold) & active:
        for lane in range(WIDTH):
            candidates.chosen[count, lane] = candidates.rows[tag_of(candidates.least, count, lane)]
        count = nonneg(count + 1)
    for rank in range(count):
        _measure_rank(state, rank, active)
    for rank in range(count, max(state.request.k, WIDTH)):
        store(candidates.distances, rank, 0, state.request.radius)
        store(candidates.positions, rank, 0, no_rows())
    for rank in range(1, count):
        _insert(candidates, rank)
    _copy_to_topk(state)


@inlined
def _copy_to_topk(state: SearchState) -> None:
    """Transpose the pairs, which are by (rank, lane), into each query's top-k list."""
    packet, candidates, k = state.packet, state.candidates, nonneg(state.request.k)
    ranks = candidates.ranks
    for start in range(0, k, WIDTH):
        for rank in range(start, start + WIDTH):
            ranks[slot_of(rank, k) % WIDTH] = rank
        transpose(candidates.distances, ranks, packet.best, start)
        transpose(candidates.positions, ranks, packet.best_positions, start)
    for lane in range(WIDTH):
        count = k
        while k > IN_REGISTERS and count and candidates.positions[nonneg(count - 1), lane] == NO_ROW:
            count -= 1
        packet.best_count[lane], packet.kth_position[lane] = count, candidates.positions[nonneg(k - 1), lane]
    store_run(packet.kth_distance, 0, load(candidates.distances, k - 1, 0))
    update_sum_bounds(state)


@inlined
def _measure_rank(state: SearchState, rank: int, active: int) -> None:
    plan, packet, candidates, radius = state.plan, state.packet, state.candidates, state.request.radius
    transpose(state.tree.rows, candidates.chosen[rank], packet.picked, 0)
    total, compared = add_terms(plan, packet.features, packet.picked, 0)
    found = vabs(exact_distances(plan, packet.features, packet.picked, 0, total, compared, active))
    counts = (to_float64(load_row32(candidates.least, rank)) < math.inf) & (found <= radius)
    if plan.averaged and plan.has_missing:
        counts = counts & (compared >= load_run(packet.min_shared_weight, 0))
    store(candidates.distances, rank, 0, where(counts, found, radius))
    store(candidates.positions, rank, 0, where(counts, load(candidates.chosen, rank, 0), no_rows()))


@inlined
def _insert(candidates: Candidates, rank: int) -> None:
    """Do one step of an insertion sort. The float32 sums are in order, so a pair seldom moves far."""
    found, position = load(candidates.distances, rank, 0), load(candidates.positions, rank, 0)
    while rank:
        before, its_position = load(candidates.distances, rank - 1, 0), load(candidates.positions, rank - 1, 0)
        later = lex_greater(before, its_position, found, position)
        if not movemask(later):
            break
        store(candidates.distances, rank, 0, where(later, before, found))
        store(candidates.positions, rank, 0, where(later, its_position, position))
        found, position, rank = where(later, found, before), where(later, position, its_position), rank - 1
    store(candidates.distances, rank, 0, found)
    store(candidates.positions, rank, 0, position)
