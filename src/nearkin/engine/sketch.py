"""A tree's rows and boxes in float32, with the plan's scales and weights multiplied in."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel
from nearkin.engine.lanes import Lanes, greater, lesser, load
from nearkin.engine.plan import REACH, SCALED, Plan
from nearkin.engine.singles import Singles, narrowed, set_line
from nearkin.engine.terms import is_simple, raised_number
from nearkin.engine.tree import TILE, Tree

Rough = NDArray[np.float32]

_WIDEST = 64  # cells, each with a bit in a node's `varying`
_FARTHEST = 1e15  # coordinates are drawn in to this, so that their squares add up without overflow
_WEIGHTS_WITHIN = 1e9  # a factor from 1
_ROUNDING = 2.0**-22  # moves a gap by at most 3 / 2**24 of the query's coordinate

_AXIS = np.dtype(
    [
        ("centre", np.float64),  # a coordinate is (value - centre) * scale
        ("scale", np.float64),
        ("missing", np.float64),  # the term where a value is missing
        ("cap", np.float32),  # of the term
        ("weight", np.float32),
        ("bend", np.float32),  # Estabrook and Rogers' curve is gap / (1 + bend * gap), up to its jump
        ("rounding", np.float32),  # how far off a gap may be, as a share of the query's coordinate
    ],
    align=True,
)


class Sketch(NamedTuple):
    """The rows and boxes of a tree as coordinates."""

    axes: NDArray[np.void]  # one for each cell; none if there is no sketch
    columns: Rough
    boxes: Rough


_NO_SKETCH = Sketch(np.empty(0, _AXIS), np.empty((0, 0), np.float32), np.empty((0, 0, 0), np.float32))


def sketch_of(plan: Plan, tree: Tree) -> Sketch:
    """Sketch a tree, unless its plan has terms or weights that float32 would not do justice."""
    if len(plan.terms) > _WIDEST:
        return _NO_SKETCH
    columns = np.empty((len(tree.columns), tree.columns.shape[1] + TILE), np.float32)  # a tile may start at any row
    boxes = np.empty(tree.boxes.shape, np.float32)
    sketch = Sketch(np.empty(len(plan.terms), _AXIS), columns, boxes)
    return sketch if _draw(plan, tree, sketch) else _NO_SKETCH


@kernel
def _draw(plan: Plan, tree: Tree, sketch: Sketch) -> bool:
    p = plan.p
    for cell in range(len(plan.terms)):
        term, axis = plan.terms[cell], sketch.axes[cell]
        simple = is_simple(p) and (term.form == SCALED or (term.form == REACH and p == 1.0))
        if not (simple and 1 / _WEIGHTS_WITHIN < term.weight < _WEIGHTS_WITHIN):
            return False
        scale, axis.bend, axis.rounding = term.scale, 0.0, _ROUNDING
        if cell < plan.mismatches:  # equal labels stay equal, however they are rounded
            scale, axis.rounding = 2 * term.cap, 0.0
        elif term.form == REACH:
            scale *= (term.extent + 2) / (2 * term.extent + 2)
            axis.bend = term.extent / (term.extent + 2) / term.weight
        axis.scale = min(scale * raised_number(term.weight, 1.0 if p == math.inf else 1 / p), 1e300)
        axis.centre = _usual_value(tree, cell)
        axis.cap, axis.weight = raised_number(term.cap, p) * term.weight, term.weight
        axis.missing = 0.0 if plan.averaged else raised_number(term.missing, p) * term.weight
        for at in range(-(-len(tree.rows) // WIDTH)):
            set_line(sketch.columns[cell], at, coordinates(sketch, cell, load(tree.columns, cell, at * WIDTH)))
    for at in range(len(tree.boxes)):
        for cell in range(len(plan.terms)):
            for side in range(2):
                sketch.boxes[at, cell, side] = _coordinate(sketch, cell, tree.boxes[at, cell, side])
    return True


@inlined
def _usual_value(tree: Tree, cell: int) -> float:
    """Return the middle one of three values from all over the tree. Coordinates are most precise near it."""
    count, values, top = len(tree.rows), tree.columns[cell], tree.boxes[0, cell, 1]
    top = top if top < math.inf else 0.0  # stands in for gaps
    a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
    a, b, c = a if a < top else top, b if b < top else top, c if c < top else top
    return float(max(min(a, b), min(max(a, b), c)))


@inlined
def _coordinate(sketch: Sketch, cell: int, value: float) -> float:
    coordinate: float = (value - sketch.axes[cell].centre) * sketch.axes[cell].scale
    return _FARTHEST if coordinate > _FARTHEST else -_FARTHEST if coordinate < -_FARTHEST else coordinate


@inlined
def coordinates(sketch: Sketch, cell: int, values: Lanes) -> Singles:
    """Return the `_coordinate` of each of sixteen values."""
    unbounded = (values - sketch.axes[cell].centre) * sketch.axes[cell].scale
    return narrowed(lesser(_FARTHEST, greater(-_FARTHEST, unbounded)))
