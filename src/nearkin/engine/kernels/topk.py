"""Top-k selection from a stream of (distance, position) pairs. No two are equal, as positions differ.

A short list is kept sorted in SIMD registers. A long one is a buffer that quickselect (Hoare, 1961) cuts back to its
best k whenever it has doubled. Either way, the last of the k slots holds a pair that any newcomer must beat.
"""

import math
from typing import TypeAlias

from nearkin.arrays import Floats, Ints
from nearkin.engine.compile.decorators import inlined, step
from nearkin.engine.kernels.simd.f64 import Lanes, vmax, vmin, where
from nearkin.engine.kernels.simd.scalar import lowest_bit, nonneg
from nearkin.engine.kernels.simd.sorted import interleaved_lane, lex_greater, shift_in
from nearkin.engine.topk import IN_REGISTERS, RADIX, Sorter

Positions: TypeAlias = Ints | Floats
_FEW, _BLOCK = 8, 64
_KEY_SHIFT = 36  # a word has a key above the place of its pair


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
def radix_sort(distances: Floats, positions: Ints, count: int, k: int, sorter: Sorter) -> None:
    """Do as `finalize`, in linear time and without unpredictable branches, unless many distances are about equal.

    Distances are rounded to keys of two digits, each with about as many values as there are pairs.
    """
    low, high, in_order = distances[0], distances[0], True
    for at in range(1, count):
        low, high = min(low, distances[at]), max(high, distances[at])
        in_order &= precedes(distances[at - 1], positions[at - 1], distances[at], positions[at])
    if in_order:
        return
    if count <= 2 * _FEW or not 1e-300 < high - low < math.inf:
        finalize(distances, positions, count, k)
        return
    bits = 3
    while 2 << bits <= min(count, RADIX):
        bits += 1
    scale, words, spare = ((1 << 2 * bits) - 1) / (high - low), sorter.words, sorter.spare
    for at in range(count):
        words[at] = int((distances[at] - low) * scale) << _KEY_SHIFT | at
        sorter.distances[at], sorter.positions[at] = distances[at], positions[at]
    padded = (count + 3) // 4 * 4
    words[count:padded] = -1
    _sort_by_digit(words[:padded], spare, _KEY_SHIFT, sorter.starts[: 1 << bits])
    _sort_by_digit(spare[:padded], words, _KEY_SHIFT + bits, sorter.starts[: 1 << bits])
    for at in range(count):
        source = words[at] & (1 << _KEY_SHIFT) - 1
        distances[at], positions[at] = sorter.distances[source], sorter.positions[source]
    _sort_equal_keys(distances, positions, words[:count], min(count, k))


@inlined
def _sort_by_digit(words: Ints, out: Ints, shift: int, starts: Ints) -> None:
    """Do one pass of a stable counting sort. Words go in fours, so that no load waits for the address of a store."""
    starts[:], total = 0, 0
    for at in range(0, len(words), 4):
        _take_slots(words, nonneg(at), shift, starts)
    for digit in range(len(starts)):
        starts[digit], total = total, total + starts[digit]
    for at in range(0, len(words), 4):
        a, b, c, d = words[nonneg(at)], words[nonneg(at + 1)], words[nonneg(at + 2)], words[nonneg(at + 3)]
        first, second, third, fourth = _take_slots(words, nonneg(at), shift, starts)
        out[first], out[second], out[third], out[fourth] = a, b, c, d


@inlined
def _take_slots(words: Ints, at: int, shift: int, starts: Ints) -> tuple[int, int, int, int]:
    a, b, c, d = words[at] >> shift, words[at + 1] >> shift, words[at + 2] >> shift, words[at + 3] >> shift
    return _take_slot(starts, a), _take_slot(starts, b), _take_slot(starts, c), _take_slot(starts, d)


@inlined
def _take_slot(starts: Ints, key: int) -> int:
    digit = nonneg(key & len(starts) - 1)
    starts[digit] += 1
    return nonneg(starts[digit] - 1)


@step
def _sort_equal_keys(distances: Floats, positions: Ints, words: Ints, wanted: int) -> None:
    start = 0
    while start < wanted:
        stop = nonneg(start + 1)
        while stop < len(words) and (words[stop] ^ words[start]) >> _KEY_SHIFT == 0:
            stop += 1
        if stop - start > 2 * _FEW:
            _sort(distances[start:], positions[start:], stop - start)
        else:
            _insertion_sort(distances, positions, start, stop)
        start = stop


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
    for first in range(start, stop - 1, _BLOCK):  # comparing apart from moving leaves no unpredictable branch
        better = 0
        for at in range(min(_BLOCK, stop - 1 - first)):
            better |= (
                precedes(distances[nonneg(first + at)], positions[nonneg(first + at)], pivot, pivot_position) << at
            )
        while better:
            at, low, better = nonneg(first + lowest_bit(better)), nonneg(low), better & (better - 1)
            distances[at], distances[low] = distances[low], distances[at]
            positions[at], positions[low] = positions[low], positions[at]
            low += 1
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
