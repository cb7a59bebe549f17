"""Keep the least of a scout's rough sums, and turn them into shortlists. Each step serves all queries at once."""

import math

import numpy as np

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, step
from nearkin.engine.lanes import (
    bits,
    count_bits,
    follows,
    lesser,
    load,
    load_run,
    lowest_bit,
    magnitude,
    natural,
    prefetch,
    store,
    transpose,
    where,
)
from nearkin.engine.notes import RING, Notes
from nearkin.engine.packet import NEEDED, WORST, WORST_POSITION, Walk, mark_limits, nobody
from nearkin.engine.shortlist import NOBODY, SHORT, slot_of
from nearkin.engine.singles import Singles, in_order, line, narrowed, set_line, tag_of, tagged, widened
from nearkin.engine.terms import add_terms, distances

_LARGEST = float(np.finfo(np.float32).max)


@inlined
def start_notes(walk: Walk) -> None:
    """Forget the last packet's finds."""
    for rank in range(len(walk.notes.least)):
        set_line(walk.notes.least, rank, math.inf)
    for lane in range(WIDTH if len(walk.request.row_groups) else 0):
        walk.notes.groups[lane] = walk.request.query_groups[walk.packet.members[lane]]


@inlined
def keep_in_reach(walk: Walk, at: int, rows: int, kept: int, reach: Singles, everyone: int) -> int:
    """Add those of a tile's sums that are in reach of any query to the `kept` finds, and return their new number."""
    notes, positions = walk.notes, walk.tree.positions[natural(walk.tree.nodes[at].start) :]
    groups = walk.request.row_groups
    for slot in range(count_bits(rows)):
        row, rows = lowest_bit(rows), rows & (rows - 1)
        found, kept = line(notes.sums, slot), natural(kept)
        if len(groups):
            found += narrowed(where(load_run(notes.groups, 0) == groups[positions[row]], math.inf, 0.0))
        set_line(notes.finds, kept % RING, tagged(found, kept))
        notes.rows[kept] = positions[row]
        kept += bits(found <= reach) & everyone != 0
    return kept


@step
def sort_in(walk: Walk, first: int, stop: int) -> None:
    """Sort some fours of finds into each query's least."""
    finds, least = walk.notes.finds, walk.notes.least
    for at in range(4 * natural(first), 4 * stop, 4):
        for find in range(4):
            prefetch(walk.tree.rows, walk.notes.rows[natural(at + find)])
        slot = natural(at) % RING
        a, b, c, d = line(finds, slot), line(finds, slot + 1), line(finds, slot + 2), line(finds, slot + 3)
        for rank in range(min(at + 4, len(least))):
            held, a = in_order(line(least, rank), a)
            held, b = in_order(held, b)
            held, c = in_order(held, c)
            held, d = in_order(held, d)
            set_line(least, rank, held)


@inlined
def least_find(walk: Walk, rank: int) -> Singles:
    """Return each query's rough sum of some rank, without its tag."""
    return tagged(line(walk.notes.least, rank), 0)


@step
def measure_least(walk: Walk, kept: int, reach: Singles, everyone: int) -> None:
    """Fill the shortlists from the rows of the least finds."""
    notes = walk.notes
    for spare in range(3):
        set_line(notes.finds, natural(kept + spare) % RING, math.inf)
    sort_in(walk, kept // 4, (kept + 3) // 4)

    count, reach = 0, lesser(reach, _LARGEST)
    while count < len(notes.least) and bits(least_find(walk, count) <= reach) & everyone:
        for lane in range(WIDTH):
            notes.chosen[count, lane] = notes.rows[tag_of(notes.least, count, lane)]
        count = natural(count + 1)
    for rank in range(count):
        _measure_rank(walk, rank, everyone)
    for rank in range(count, max(walk.request.k, WIDTH)):
        store(notes.distances, rank, 0, walk.request.radius)
        store(notes.positions, rank, 0, nobody())
    for rank in range(1, count):
        _move_up(notes, rank)
    _hand_over(walk)


@inlined
def _hand_over(walk: Walk) -> None:
    """Turn the pairs by rank into each query's shortlist."""
    packet, notes, k = walk.packet, walk.notes, natural(walk.request.k)
    ranks = notes.chosen[0]  # which is free again
    for start in range(0, k, WIDTH):
        for rank in range(start, start + WIDTH):
            ranks[slot_of(rank, k) % WIDTH] = rank
        transpose(notes.distances, ranks, packet.best, start)
        transpose(notes.positions, ranks, packet.best_positions, start)
    for lane in range(WIDTH):
        count = k
        while k > SHORT and count and notes.positions[natural(count - 1), lane] == NOBODY:
            count -= 1
        packet.best_count[lane], packet.marks[WORST_POSITION, lane] = count, notes.positions[natural(k - 1), lane]
    store(packet.marks, WORST, 0, load(notes.distances, k - 1, 0))
    mark_limits(walk)


@inlined
def _measure_rank(walk: Walk, rank: int, everyone: int) -> None:
    plan, packet, notes, radius = walk.plan, walk.packet, walk.notes, walk.request.radius
    transpose(walk.tree.rows, notes.chosen[rank], packet.picked, 0)
    total, compared = add_terms(plan, packet.cells, packet.picked, 0)
    found = magnitude(distances(plan, packet.cells, packet.picked, 0, total, compared, everyone))
    counts = (widened(line(notes.least, rank)) < math.inf) & (found <= radius)
    if plan.averaged and plan.gappy:
        counts = counts & (compared >= load(packet.marks, NEEDED, 0))
    store(notes.distances, rank, 0, where(counts, found, radius))
    store(notes.positions, rank, 0, where(counts, load(notes.chosen, rank, 0), nobody()))


@inlined
def _move_up(notes: Notes, rank: int) -> None:
    """Put a pair in its place among those before it. As rough sums are in order, it seldom has far to go."""
    found, position = load(notes.distances, rank, 0), load(notes.positions, rank, 0)
    while rank:
        before, its_position = load(notes.distances, rank - 1, 0), load(notes.positions, rank - 1, 0)
        later = follows(before, its_position, found, position)
        if not bits(later):
            break
        store(notes.distances, rank, 0, where(later, before, found))
        store(notes.positions, rank, 0, where(later, its_position, position))
        found, position, rank = where(later, found, before), where(later, position, its_position), rank - 1
    store(notes.distances, rank, 0, found)
    store(notes.positions, rank, 0, position)
