"""An indexed binary heap, whose keys can be lowered."""

from nearkin.engine.compile.decorators import step
from nearkin.engine.matching.assignment import Heap


@step
def _put(heap: Heap, place: int, item: int, key: float) -> None:
    heap.items[place], heap.keys[place], heap.places[item] = item, key, place


@step
def push(heap: Heap, item: int, key: float) -> None:
    """Add an item, or lower its key."""
    place = heap.places[item]
    if not place:
        heap.items[0] = place = heap.items[0] + 1
    while place > 1 and key < heap.keys[place // 2]:
        _put(heap, place, heap.items[place // 2], heap.keys[place // 2])
        place //= 2
    _put(heap, place, item, key)


@step
def pop(heap: Heap) -> int:
    """Remove and return the item with the least key."""
    first, size = heap.items[1], heap.items[0] - 1
    item, key, place = heap.items[size + 1], heap.keys[size + 1], 1
    while 2 * place <= size:
        child = 2 * place + (heap.keys[2 * place + 1] < heap.keys[2 * place])
        if heap.keys[child] >= key:
            break
        _put(heap, place, heap.items[child], heap.keys[child])
        place = child
    _put(heap, place, item, key)
    heap.items[0], heap.places[first] = size, 0
    return first
