"""Top-k selection from a stream of (distance, position) pairs. No two are equal, as positions differ.

A short list is kept sorted in SIMD registers. A long one is a buffer that quickselect (Hoare, 1961) cuts back to its
best k whenever it has doubled. Either way, the last of the k slots holds a pair that any newcomer must beat.
"""

from typing import TypeAlias

from nearkin.arrays import Floats, Ints
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.f64 import Lanes, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.kernels.simd.sorted import interleaved_lane, lex_greater, shift_in
from nearkin.engine.topk import IN_REGISTERS, NO_ROW

Positions: TypeAlias = Ints | Floats
_FEW = 8


@inlined
def insert_sorted(distances: Lanes, positions: Lanes, distance: Lanes, position: Lanes) -> tuple[Lanes, Lanes]:
    """Put a pair, of which each lane has a copy, in its place in a short list."""
    behind = lex_greater(distances, positions, distance, position)
    moved = shift_in(where(behind, positions, position), position)
    return vmin(distances, vmax(shift_in(distances, distance), distance)), where(behind, moved, positions)


@inlined
def slot_of(rank: int, k: int) -> int:
    """Return where a sorted list of k has the pair of some rank."""
    return nonneg(rank if k > IN_REGISTERS else interleaved_lane(rank))


@inlined
def precedes(distance: float, position: float, other_distance: float, other_position: float) -> bool:
    """Tell whether one pair comes before another."""
    return (distance < other_distance) | ((distance == other_distance) & (position < other_position))


@inlined
def push_buffered(distances: Floats, positions: Positions, count: int, k: int, distance: float, position: float) -> int:
    """Add a pair to a long list of `count`, and return the new count."""
    if not precedes(distance, position, distances[k - 1], positions[k - 1]):
        return count
    distances[count], positions[count] = distance, position
    if count + 1 == k or count + 1 == 2 * k:
        _select(distances, positions, count + 1, k - 1)
        return k
    return count + 1


@step
def finalize(distances: Floats, positions: Positions, count: int, k: int) -> None:
    """Sort the best k of a long list."""
    if count > k:
        _select(distances, positions, count, k - 1)
    in_order = True
    for at in range(min(count, k) - 1):
        in_order &= precedes(distances[at], positions[at], distances[at + 1], positions[at + 1])
    if not in_order:
        _sort(distances, positions, min(count, k))
    for at in range(count, k):
        positions[at] = NO_ROW


@step
def _partition(distances: Floats, positions: Positions, start: int, stop: int) -> int:
    """Move one pair to its sorted place, with the better ones before it, and return that place."""
    quarter = (stop - start) // 4
    a, b, c = start + quarter, start + 2 * quarter, stop - 1 - quarter
    ab = precedes(distances[a], positions[a], distances[b], positions[b])
    bc = precedes(distances[b], positions[b], distances[c], positions[c])
    ac = precedes(distances[a], positions[a], distances[c], positions[c])
    middle = b if ab == bc else c if ab == ac else a
    pivot, pivot_position = distances[middle], positions[middle]
    distances[middle], positions[middle] = distances[stop - 1], positions[stop - 1]
    low = start
    for at in range(start, stop - 1):  # swapping every time is quicker than an unpredictable branch
        i, low = nonneg(at), nonneg(low)
        distance, position = distances[i], positions[i]
        distances[i], positions[i] = distances[low], positions[low]
        distances[low], positions[low] = distance, position
        low += precedes(distance, position, pivot, pivot_position)
    distances[stop - 1], positions[stop - 1] = distances[low], positions[low]
    distances[low], positions[low] = pivot, pivot_position
    return low


@step
def _select(distances: Floats, positions: Positions, count: int, place: int) -> None:
    start, stop = 0, count
    while stop - start > 1:
        found = _partition(distances, positions, start, stop)
        start = found + 1 if found <= place else start
        stop = found if found >= place else stop


@step
def _sort(distances: Floats, positions: Positions, count: int) -> None:
    """Quicksort without a stack: a pivot's position is made negative until the pairs before it are sorted."""
    start, stop = 0, count
    while start < count:
        while stop - start > _FEW:
            stop = _partition(distances, positions, start, stop)
            positions[stop] = -1 - positions[stop]
        for at in range(start + 1, stop):
            distance, position, hole = distances[at], positions[at], nonneg(at)
            while hole > start and precedes(distance, position, distances[hole - 1], positions[hole - 1]):
                distances[hole], positions[hole] = distances[hole - 1], positions[hole - 1]
                hole -= 1
            distances[hole], positions[hole] = distance, position
        if stop < count:
            positions[stop] = -1 - positions[stop]
        start = stop = stop + 1
        while stop < count and positions[stop] >= 0:
            stop += 1
