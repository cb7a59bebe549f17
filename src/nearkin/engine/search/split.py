"""The nodes of a kd-tree, and the call that splits them."""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Floats2D, Ints, Ints1D, Ints2D, Layout, Records
from nearkin.engine.plan import WORD_BITS, Plan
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
        ("mask", np.int64),  # of the value's bits: all, but where a set is split by one member
        ("varying", np.int64),  # a bit for each feature in which its rows differ, modulo 64
    ]
)

BY_CELL = -1  # in place of a feature, if a node is split by the cells of a filter

Nodes: TypeAlias = Annotated[Records, Layout(NODE, 1)]
Span: TypeAlias = tuple[int, int, int]  # a node's start, stop and depth


class SplitScratch(NamedTuple):
    """The working memory of a thread that splits nodes."""

    spare: Ints1D  # a slot for each row
    waiting: Ints1D  # a slot for each node
    sample: Ints2D  # (vector, lane): some rows of a node
    features: Floats2D  # theirs, by column
    tally: Ints1D  # how many of them have each member of a word


def split_rows(plan: Plan, rows: Floats, cells: Floats, order: Ints, span: Span, largest: int) -> Nodes:
    """Split a span of `order` in place into parts of at most `largest` rows, and return the nodes.

    If the rows have cells, `order` must be sorted by them.
    """
    size = span[1] - span[0]
    nodes = np.empty(2 * size, NODE)  # pages that stay unused cost nothing
    nodes[0] = *span, 0, 0, 0, 0, -1, 0
    spare, waiting = np.empty((2, size + 1), np.int64)
    sample, features = np.empty((SAMPLE // WIDTH, WIDTH), np.int64), aligned((rows.shape[1], SAMPLE))
    scratch = SplitScratch(spare, waiting, sample, features, np.empty(WORD_BITS, np.int64))
    return nodes[: kernels.split_nodes(plan, rows, cells, order, nodes, largest, scratch)]
