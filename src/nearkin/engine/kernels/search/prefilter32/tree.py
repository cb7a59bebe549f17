"""Convert a kd-tree to float32 coordinates, with the plan's scales and weights multiplied in."""

import math

from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.simd.f32 import Lanes32, store_row32, to_float32
from nearkin.engine.kernels.simd.f64 import Lanes, load, vmax, vmin
from nearkin.engine.kernels.terms import scalar_to_power
from nearkin.engine.plan import REACH, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.tree import Tree
from nearkin.engine.search.tree32 import Tree32

_FARTHEST = 1e15  # coordinates are clipped to this, so that their squares add up without overflow
_ROUNDING = 2.0**-22  # moves a diff by at most 3 / 2**24 of the query's coordinate


@kernel
def fill_tree32(plan: Plan, tree: Tree, tree32: Tree32) -> None:
    """Choose each feature's coordinate, and convert the rows and the boxes."""
    p = plan.p
    for feature in range(plan.singles):
        term, axis = plan.terms[feature], tree32.axes[feature]
        scale, axis.bend, axis.rounding = term.scale, 0.0, _ROUNDING
        if feature < plan.mismatches:  # equal labels stay equal, however they are rounded
            scale, axis.rounding = 2 * term.cap, 0.0
        elif term.form == REACH:
            scale *= (term.extent + 2) / (2 * term.extent + 2)
            axis.bend = term.extent / (term.extent + 2) / term.weight
        axis.scale = min(scale * scalar_to_power(term.weight, 1.0 if p == math.inf else 1 / p), 1e300)
        axis.centre = _usual_value(tree, feature)
        axis.cap, axis.weight = scalar_to_power(term.cap, p) * term.weight, term.weight
        axis.missing = 0.0 if plan.averaged else scalar_to_power(term.missing, p) * term.weight
        for at in range(-(-len(tree.rows) // WIDTH)):
            store_row32(
                tree32.columns[feature], at, coordinates(tree32, feature, load(tree.columns, feature, at * WIDTH))
            )
    for at in range(len(tree.boxes)):
        for feature in range(plan.singles):
            for side in range(2):
                tree32.boxes[at, feature, side] = _coordinate(tree32, feature, tree.boxes[at, feature, side])


@inlined
def _usual_value(tree: Tree, feature: int) -> float:
    """Return the median of three values from all over the tree. Coordinates are most precise near it."""
    count, values, top = len(tree.rows), tree.columns[feature], tree.boxes[0, feature, 1]
    top = top if top < math.inf else 0.0  # stands in for missing values
    a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
    a, b, c = a if a < top else top, b if b < top else top, c if c < top else top
    return float(max(min(a, b), min(max(a, b), c)))


@inlined
def _coordinate(tree32: Tree32, feature: int, value: float) -> float:
    coordinate: float = (value - tree32.axes[feature].centre) * tree32.axes[feature].scale
    return _FARTHEST if coordinate > _FARTHEST else -_FARTHEST if coordinate < -_FARTHEST else coordinate


@inlined
def coordinates(tree32: Tree32, feature: int, values: Lanes) -> Lanes32:
    """Return the `_coordinate` of each of sixteen values."""
    unbounded = (values - tree32.axes[feature].centre) * tree32.axes[feature].scale
    return to_float32(vmin(_FARTHEST, vmax(-_FARTHEST, unbounded)))
