"""The nodes of a kd-tree, and the call that splits them."""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Floats2D, Ints, Ints1D, Ints2D, Layout, Records
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned

SAMPLE = 8 * WIDTH  # rows of a large node, by which its split is chosen

NODE = np.dtype(
    [
        ("start", np.int64),  # its rows are order[start:stop]
        ("stop", np.int64),
        ("depth", np.int64),
        ("first", np.int64),  # the lowest of their positions
        ("left", np.int64),  # its children are left and left + 1; 0 for a leaf
        ("feature", np.int64),  # the left child has the rows whose value of this feature is at most the pivot
        ("pivot", np.float64),
        ("varying", np.int64),  # a bit for each feature in which its rows differ, modulo 64
    ]
)

Nodes: TypeAlias = Annotated[Records, Layout(NODE, 1)]


class SplitScratch(NamedTuple):
    """The working memory of a thread that splits nodes."""

    spare: Ints1D  # a slot for each row
    waiting: Ints1D  # a slot for each node
    sample: Ints2D  # (vector, lane): some rows of a node
    features: Floats2D  # theirs, by column


def split_rows(plan: Plan, rows: Floats, order: Ints, start: int, stop: int, depth: int, largest: int) -> Nodes:
    """Split `order[start:stop]` in place into parts of at most `largest` rows, and return the nodes."""
    nodes = np.empty(2 * (stop - start), NODE)  # pages that stay unused cost nothing
    nodes[0] = start, stop, depth, 0, 0, 0, 0, 0
    spare, waiting = np.empty((2, stop - start + 1), np.int64)
    scratch = SplitScratch(
        spare, waiting, np.empty((SAMPLE // WIDTH, WIDTH), np.int64), aligned((rows.shape[1], SAMPLE))
    )
    return nodes[: kernels.split_nodes(plan, rows, order, nodes, largest, scratch)]
