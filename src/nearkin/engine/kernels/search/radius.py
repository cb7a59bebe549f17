"""Copy lists of varying length."""

from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.search.radius import FlatLists


@kernel
def copy_lists(source: FlatLists, target: FlatLists) -> None:
    """Copy each list to its start in the target."""
    for at in range(len(source.counts)):
        for rank in range(source.counts[at]):
            here, there = nonneg(source.starts[at] + rank), nonneg(target.starts[at] + rank)
            target.distances[there], target.positions[there] = source.distances[here], source.positions[here]
