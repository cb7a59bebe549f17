"""Copy and merge lists of varying length."""

import math

from nearkin.arrays import Floats1D, Floats2D
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.kernels.topk import precedes
from nearkin.engine.search.radius import FlatLists


@kernel
def copy_lists(source: FlatLists, target: FlatLists) -> None:
    """Copy each list to its start in the target."""
    for at in range(len(source.counts)):
        for rank in range(source.counts[at]):
            here, there = nonneg(source.starts[at] + rank), nonneg(target.starts[at] + rank)
            target.distances[there], target.positions[there] = source.distances[here], source.positions[here]


@kernel
def merge_lists(own: FlatLists, others: FlatLists, labels: Floats1D, keys: Floats2D, out: FlatLists) -> None:
    """Merge each query's two sorted lists, without those of the others whose first key is the query's label.

    A position of -1 ends a list, and fills what is left of the room in `out`, whose counts are then cut back.
    """
    for at in range(len(labels)):
        a, b, slot, room = own.starts[at], others.starts[at], out.starts[at], out.starts[at] + out.counts[at]
        a_stop, b_stop = a + own.counts[at], b + others.counts[at]
        while slot < room:
            has_a, has_b = a < a_stop and own.positions[a] >= 0, b < b_stop and others.positions[b] >= 0
            if has_b and keys[others.positions[b], 0] == labels[at]:
                b += 1
            elif has_a and (
                not has_b or precedes(own.distances[a], own.positions[a], others.distances[b], others.positions[b])
            ):
                out.distances[slot], out.positions[slot], a, slot = own.distances[a], own.positions[a], a + 1, slot + 1
            elif has_b:
                out.distances[slot], out.positions[slot] = others.distances[b], others.positions[b]
                b, slot = b + 1, slot + 1
            else:
                break
        out.counts[at], out.distances[slot:room], out.positions[slot:room] = slot - out.starts[at], math.nan, -1
