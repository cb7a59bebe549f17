"""The search kernel: take queries through the walk sixteen at a time, and write their answers."""

import math

from nearkin.engine import shortlist
from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import natural, prefetch
from nearkin.engine.packet import HOME, Walk
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.shortlist import NOBODY
from nearkin.engine.walk import search_packet

_REST = 7  # packets that go without the scout after one whose ties were too many for it


@kernel
def search_block(walk: Walk, members: Ints, homes: Ints, found: Floats, positions: Ints) -> None:
    """Write the neighbours of the queries `members`, which are sorted by their `homes`, to their rows of the results.

    Where a query has too few, the rest are NaN and -1. Equal queries that follow each other share a lane.
    """
    _search_block(walk, members, homes, found, positions)  # a kernel would copy the whole walk for each step it calls


@step
def _search_block(walk: Walk, members: Ints, homes: Ints, found: Floats, positions: Ints) -> None:
    packet, stop, rest = walk.packet, 0, 0
    while stop < len(members) and not walk.request.abandoned[0]:
        start, size = stop, 0
        while stop < len(members):
            member, home = members[natural(stop)], natural(homes[natural(stop)])
            if not (size and _are_twins(walk, member, packet.members[natural(size - 1)])):
                if size == WIDTH:
                    break
                packet.members[size], packet.marks[HOME, size] = member, walk.tree.nodes[home].start
                size = natural(size + 1)
            prefetch(walk.request.queries, members[natural(min(stop + WIDTH, len(members) - 1))])
            prefetch(walk.request.query_groups, member)
            prefetch(found, member)
            prefetch(positions, member)
            stop += 1
        in_vain = search_packet(walk, size, walk.request.scouted and not rest)
        rest = _REST if in_vain else max(rest - 1, 0)

        lane = -1
        for member in members[start:stop]:
            if lane + 1 < size and member == packet.members[lane + 1]:
                lane += 1
                if walk.request.k > shortlist.SHORT:
                    count = packet.best_count[lane]
                    shortlist.settle(packet.best[lane], packet.best_positions[lane], count, walk.request.k)
            _write(walk, natural(lane), natural(member), found[natural(member)], positions[natural(member)])


@inlined
def _are_twins(walk: Walk, a: int, b: int) -> bool:
    queries, a, b = walk.request.queries, natural(a), natural(b)
    same = not len(walk.request.row_groups)
    for cell in range(queries.shape[1]):
        x, y = queries[a, cell], queries[b, cell]
        same &= (x == y) | (math.isnan(x) & math.isnan(y))
    return same


@inlined
def _write(walk: Walk, lane: int, member: int, found: Floats, positions: Ints) -> None:
    k, best, listed = walk.request.k, walk.packet.best[lane], walk.packet.best_positions[lane]
    has_spare = k > len(found)
    own = walk.request.query_groups[member] if has_spare else -1
    skipped = 0
    for rank in range(len(found)):
        skipped |= listed[shortlist.slot_of(rank, k)] == own
        slot = shortlist.slot_of(rank + skipped, k)
        found[rank], positions[rank] = (best[slot], listed[slot]) if listed[slot] < NOBODY else (math.nan, -1)
