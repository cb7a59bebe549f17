"""The search kernel: gather queries into packets of sixteen, search for each packet, and write the answers."""

import math

from nearkin.arrays import Floats, Floats2D, Ints, Ints1D, Ints2D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels import topk
from nearkin.engine.kernels.search.filters import have_equal_conditions
from nearkin.engine.kernels.search.traverse import search_packet
from nearkin.engine.kernels.simd.scalar import nonneg, prefetch
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.radius import FlatLists
from nearkin.engine.search.state import SearchState
from nearkin.engine.topk import IN_REGISTERS, NO_ROW

_GUESS_FACTOR, _GUESS_DEVIATIONS = 1.08, 2.0  # from experiments
_BACKOFF = 7  # packets that skip the prefilter after one that had too many ties for it


@kernel
def search_block(
    state: SearchState, members: Ints1D, homes: Ints1D, found: Floats2D, positions: Ints2D, lists: FlatLists
) -> int:
    """Write the neighbours of the queries `members`, which are sorted by their `homes`, to their rows of the results.

    Where a query has too few, the rest are NaN and -1. Equal queries that follow each other share a lane.
    If there are `lists`, all rows within the radius go there instead. Return for how many queries they had room.
    """
    packet, stop, backoff, used, guess = state.packet, 0, 0, 0, math.inf
    while stop < len(members) and not state.request.abandoned[0]:
        start, size = stop, 0
        while stop < len(members):
            member, home = members[nonneg(stop)], nonneg(homes[nonneg(stop)])
            if not (size and _are_equal(state, member, packet.members[nonneg(size - 1)])):
                if size == WIDTH:
                    break
                packet.members[size], packet.home[size] = member, state.tree.nodes[home].start
                size = nonneg(size + 1)
            prefetch(state.request.queries, members[nonneg(min(stop + WIDTH, len(members) - 1))])
            prefetch(state.request.own, member)
            prefetch(found, member)
            prefetch(positions, member)
            stop += 1
        prefilter_failed = search_packet(state, size, state.request.prefiltered and not backoff, guess)
        backoff = _BACKOFF if prefilter_failed else max(backoff - 1, 0)

        lane = -1
        for at in range(start, stop):
            member = nonneg(members[at])
            if lane + 1 < size and member == packet.members[lane + 1]:
                lane += 1
                if state.request.k > IN_REGISTERS:
                    best, listed, count = packet.best[lane], packet.best_positions[lane], packet.best_count[lane]
                    topk.radix_sort(best, listed, count, state.request.k, packet.sorter)
            if not len(lists.counts):
                _write(state, nonneg(lane), member, found[member], positions[member])
            elif used + packet.best_count[lane] > len(lists.distances):
                return at
            else:
                lists.starts[at], used = used, _append(state, nonneg(lane), member, lists, used)
                lists.counts[at] = used - lists.starts[at]
        if state.request.k > IN_REGISTERS and not state.request.prefiltered:
            guess = _next_guess(state, size)
    return stop


@step
def _next_guess(state: SearchState, size: int) -> float:
    """Return a k-th distance that most of the next packet's queries are within, as they lie beside this one's."""
    mean = square = 0.0
    for lane in range(size):
        if state.packet.best_count[lane] < state.request.k:
            return math.inf
        kth = state.packet.best[lane, state.request.k - 1]
        mean, square = mean + kth / size, square + kth * kth / size
    guess = _GUESS_FACTOR * mean + _GUESS_DEVIATIONS * math.sqrt(max(square - mean * mean, 0.0))
    return guess if guess < math.inf else math.inf


@inlined
def _are_equal(state: SearchState, a: int, b: int) -> bool:
    queries, a, b = state.request.queries, nonneg(a), nonneg(b)
    same = not state.filter.active or have_equal_conditions(state, a, b)
    for feature in range(queries.shape[1]):
        x, y = queries[a, feature], queries[b, feature]
        same &= (x == y) | (math.isnan(x) & math.isnan(y))
    return same


@inlined
def _write(state: SearchState, lane: int, member: int, found: Floats, positions: Ints) -> None:
    k, best, listed = state.request.k, state.packet.best[lane], state.packet.best_positions[lane]
    own = state.request.own[member] if len(state.request.own) else -1
    count, skipped = state.packet.best_count[lane] if k > IN_REGISTERS else k, 0
    for rank in range(len(found)):
        skipped |= listed[topk.slot_of(rank, k)] == own
        slot = topk.slot_of(rank + skipped, k)
        is_row = rank + skipped < count and listed[slot] < NO_ROW
        found[rank], positions[rank] = (best[slot], listed[slot]) if is_row else (math.nan, -1)


@step
def _append(state: SearchState, lane: int, member: int, lists: FlatLists, used: int) -> int:
    best, listed = state.packet.best[lane], state.packet.best_positions[lane]
    own = state.request.own[member] if len(state.request.own) else -1
    for rank in range(state.packet.best_count[lane]):
        lists.distances[nonneg(used)], lists.positions[nonneg(used)] = best[rank], listed[rank]
        used += listed[rank] != own
    return used
