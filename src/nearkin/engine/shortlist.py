"""Keep the k best of a stream of (distance, position) pairs. No two pairs are equal, as positions differ.

A short list is kept sorted. A long one is a pile that is cut back to its best k whenever it has doubled. Either
way, once k pairs have come, slot k - 1 holds the worst that may still be among the best.
"""

from nearkin.engine.jit import inlined, step
from nearkin.engine.plan import Floats, Ints

SHORT = 32
_FEW = 8


def capacity(k: int) -> int:
    """Return the number of slots that a list of the k best needs."""
    return k if k <= SHORT else 2 * k


@inlined
def precedes(distance: float, position: int, other_distance: float, other_position: int) -> bool:
    """Tell whether one pair comes before another."""
    return (distance < other_distance) | ((distance == other_distance) & (position < other_position))


@inlined
def _sink(distances: Floats, positions: Ints, at: int, distance: float, position: int) -> None:
    """Put a pair in its place among the sorted slots before `at`, which is overwritten."""
    while at and precedes(distance, position, distances[at - 1], positions[at - 1]):
        distances[at], positions[at] = distances[at - 1], positions[at - 1]
        at -= 1
    distances[at], positions[at] = distance, position


@inlined
def add(distances: Floats, positions: Ints, count: int, k: int, distance: float, position: int) -> int:
    """Add a pair to a list of `count`, and return the new count."""
    if count >= k and not precedes(distance, position, distances[k - 1], positions[k - 1]):
        return count
    if k <= SHORT:
        _sink(distances, positions, min(count, k - 1), distance, position)
        return min(count + 1, k)
    distances[count], positions[count] = distance, position
    count += 1
    if count in (k, 2 * k):
        _select(distances, positions, count, k - 1)
        return k
    return count


@step
def settle(distances: Floats, positions: Ints, count: int, k: int) -> int:
    """Sort the best k of a list, and return how many there are."""
    if k > SHORT:
        if count > k:
            _select(distances, positions, count, k - 1)
            count = k
        _sort(distances, positions, count)
    return count


@step
def _partition(distances: Floats, positions: Ints, start: int, stop: int) -> int:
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
    for i in range(start, stop - 1):  # swapping every time is quicker than a branch that can't be foreseen
        distance, position = distances[i], positions[i]
        distances[i], positions[i] = distances[low], positions[low]
        distances[low], positions[low] = distance, position
        low += precedes(distance, position, pivot, pivot_position)
    distances[stop - 1], positions[stop - 1] = distances[low], positions[low]
    distances[low], positions[low] = pivot, pivot_position
    return low


@step
def _select(distances: Floats, positions: Ints, count: int, place: int) -> None:
    start, stop = 0, count
    while stop - start > 1:
        found = _partition(distances, positions, start, stop)
        start = found + 1 if found <= place else start
        stop = found if found >= place else stop


@step
def _sort(distances: Floats, positions: Ints, count: int) -> None:
    """Quicksort without a stack: a pivot's position is complemented until the pairs before it are sorted."""
    start, stop = 0, count
    while start < count:
        while stop - start > _FEW:
            stop = _partition(distances, positions, start, stop)
            positions[stop] = ~positions[stop]
        for at in range(start + 1, stop):
            _sink(distances, positions, at, distances[at], positions[at])
        if stop < count:
            positions[stop] = ~positions[stop]
        start = stop = stop + 1
        while stop < count and positions[stop] >= 0:
            stop += 1
