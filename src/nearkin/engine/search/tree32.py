"""A kd-tree's rows and boxes in float32, for the prefilter."""

from typing import Annotated, NamedTuple

import numpy as np

from nearkin.arrays import Float32s2D, Float32s3D, Layout, Records
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.library import kernels
from nearkin.engine.search.tree import LEAF_SIZE, Tree

TAG_BITS = 11


_WIDEST = 64  # features, each with a bit in a node's `varying`

_AXIS = np.dtype(
    [
        ("centre", np.float64),  # a coordinate is (value - centre) * scale
        ("scale", np.float64),
        ("missing", np.float64),  # the term where a value is missing
        ("cap", np.float32),  # of the term
        ("weight", np.float32),
        ("bend", np.float32),  # Estabrook and Rogers' curve is diff / (1 + bend * diff), up to its jump
        ("rounding", np.float32),  # how far off a diff may be, as a share of the query's coordinate
    ],
    align=True,
)


class Tree32(NamedTuple):
    """The rows and boxes of a tree as coordinates."""

    axes: Annotated[Records, Layout(_AXIS, 1)]  # one for each feature but those of joint terms
    columns: Float32s2D
    boxes: Float32s3D  # of no nodes if there is no prefilter


_NO_TREE32 = Tree32(np.empty(0, _AXIS), np.empty((0, 0), np.float32), np.empty((0, 0, 0), np.float32))


def build_tree32(plan: Plan, tree: Tree) -> Tree32:
    """Convert a tree, unless its plan has terms or weights that don't suit float32."""
    if plan.singles > _WIDEST or not plan.fits_float32:
        return _NO_TREE32
    # Padded, as a leaf may start at any row.
    columns = np.empty((plan.singles, tree.columns.shape[1] + LEAF_SIZE), np.float32)
    boxes = np.empty((len(tree.boxes), plan.singles, 2), np.float32)
    tree32 = Tree32(np.empty(plan.singles, _AXIS), columns, boxes)
    kernels.fill_tree32(plan, tree, tree32)
    return tree32
