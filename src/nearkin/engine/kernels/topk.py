"""Top-k selection from a stream of (distance, position) pairs. No two are equal, as positions differ.

A short list is kept sorted in SIMD registers. A long one is a buffer that quickselect (Hoare, 1961) cuts back to its
best k whenever it has doubled. Either way, the last of the k slots holds a pair that any newcomer must beat.
"""

import math
from typing import TypeAlias

from nearkin.arrays import Floats, Ints
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.f64 import Lanes, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.kernels.simd.sorted import interleaved_lane, lex_greater, shift_in
from nearkin.engine.topk import IN_REGISTERS, Sorter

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
    if count + 1 == k:
        _move_worst_last(distances, positions, k)
    elif count + 1 == 2 * k:
        _select(distances, positions, 2 * k, k - 1)
        return k
    return count + 1


@step
def _move_worst_last(distances: Floats, positions: Positions, count: int) -> None:
    worst, distance, position = 0, distances[0], positions[0]
    for at in range(1, count):
        if distances[at] >= distance and precedes(distance, position, distances[at], positions[at]):
            worst, distance, position = at, distances[at], positions[at]
    distances[worst], positions[worst] = distances[count - 1], positions[count - 1]
    distances[count - 1], positions[count - 1] = distance, position


@step
def finalize(distances: Floats, positions: Positions, count: int, k: int) -> None:
    """Sort the best k of a long list."""
    if count > k:
        _select(distances, positions, count, k - 1)
    _sort(distances, positions, min(count, k))


@step
def bucket_sort(distances: Floats, positions: Ints, count: int, k: int, sorter: Sorter) -> None:
    """Do as `finalize`, in about linear time unless many distances are equal."""
    low, high, in_order = distances[0], distances[0], True
    for at in range(1, count):
        low, high = min(low, distances[at]), max(high, distances[at])
        in_order &= precedes(distances[at - 1], positions[at - 1], distances[at], positions[at])
    if in_order:
        return
    if count <= 2 * _FEW or not 1e-300 < high - low < math.inf:
        finalize(distances, positions, count, k)
        return
    ends, scale = sorter.ends, 1 / (high - low)
    ends[: count + 1] = 0
    for at in range(count):
        share = (distances[at] - low) * scale
        sorter.buckets[at] = bucket = nonneg(int(share * share * (count - 1)))  # far rows are the commoner
        sorter.distances[at], sorter.positions[at] = distances[at], positions[at]
        ends[bucket + 1] += 1
    for bucket in range(count):
        ends[bucket + 1] += ends[bucket]
    for at in range(count):
        bucket = nonneg(sorter.buckets[at])
        slot = nonneg(ends[bucket])
        distances[slot], positions[slot], ends[bucket] = sorter.distances[at], sorter.positions[at], slot + 1
    start = bucket = 0
    while start < min(count, k):
        if ends[bucket] - start > 2 * _FEW:
            _sort(distances[start:], positions[start:], ends[bucket] - start)
        start, bucket = nonneg(ends[bucket]), nonneg(bucket + 1)
    _insertion_sort(distances, positions, 0, start)


@inlined
def _insertion_sort(distances: Floats, positions: Positions, start: int, stop: int) -> None:
    for at in range(start + 1, stop):
        distance, position, hole = distances[at], positions[at], nonneg(at)
        while hole > start and precedes(distance, position, distances[hole - 1], positions[hole - 1]):
            distances[hole], positions[hole] = distances[hole - 1], positions[hole - 1]
            hole -= 1
        distances[hole], positions[hole] = distance, position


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
        _insertion_sort(distances, positions, start, stop)
        if stop < count:
            positions[stop] = -1 - positions[stop]
        start = stop = stop + 1
        while stop < count and positions[stop] >= 0:
            stop += 1
