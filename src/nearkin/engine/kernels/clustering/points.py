"""Distances between rows and centres, and each row's nearest centre with Hamerly's (2010) bound."""

import math

from nearkin.arrays import Floats, Floats1D, Floats2D, Floats3D, Ints1D, Ints2D
from nearkin.engine.clustering.points import INCOMPARABLE, Assignment
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.pairwise import store_first
from nearkin.engine.kernels.simd.f64 import Lanes, splat, store, transpose, vmax, vmin, where
from nearkin.engine.kernels.terms import add_terms, exact_distances, shared_weight, to_power
from nearkin.engine.plan import SLACK, Plan
from nearkin.engine.runtime.layout import WIDTH


@step
def cluster_distance(plan: Plan, centre: Floats, rows: Floats, start: int, min_overlap: float) -> Lanes:
    """Return the distances between a centre and sixteen rows, as clustering counts them."""
    total, compared = add_terms(plan, centre, rows, start)
    found = exact_distances(plan, centre, rows, start, total, compared, -1)
    if min_overlap and plan.averaged:
        needed = shared_weight(plan, rows, rows, start) * (min_overlap / SLACK)
        found = where(shared_weight(plan, centre, rows, start) < needed, INCOMPARABLE, found)
    return where(found >= 0.0, found, INCOMPARABLE)


@kernel
def fill_from_centres(
    plan: Plan,
    centres: Floats2D,
    overlaps: Floats1D,
    columns: Floats2D,
    first: int,
    stop: int,
    out: Floats2D,
    tail: Floats2D,
) -> None:
    """Write the distances from the centres to some rows, by (centre, row)."""
    for tile in range(first, stop, 16 * WIDTH):
        for at in range(len(centres)):
            _fill_run(plan, centres[at], overlaps[at], columns, (tile, min(tile + 16 * WIDTH, stop)), out, at, tail)


@inlined
def _fill_run(
    plan: Plan,
    centre: Floats,
    overlap: float,
    columns: Floats,
    span: tuple[int, int],
    out: Floats,
    at: int,
    tail: Floats,
) -> None:
    first, stop = span
    for start in range(first, stop, WIDTH):
        store_first(out, at, start, cluster_distance(plan, centre, columns, start, overlap), stop - start, tail)


@kernel
def fill_to_own(
    plan: Plan,
    rows: Floats2D,
    centres: Floats2D,
    labels: Ints1D,
    min_overlap: float,
    out: Floats1D,
    tiles: Floats3D,
    ids: Ints2D,
) -> None:
    """Write each row's distance to the centre that its label names."""
    for start in range(0, len(rows), WIDTH):
        count = min(WIDTH, len(rows) - start)
        for lane in range(count):
            ids[0, lane], ids[1, lane] = labels[start + lane], start + lane
        transpose(centres, ids[0], tiles[0], 0)
        transpose(rows, ids[1], tiles[1], 0)
        store(tiles[0], 0, 0, cluster_distance(plan, tiles[0], tiles[1], 0, min_overlap))
        for lane in range(count):
            out[start + lane] = tiles[0, 0, lane]


@kernel
def list_expired(assignment: Assignment, due: Ints1D) -> int:
    """List the rows whose nearest centre may have changed, and return how many there are."""
    count = 0
    for row in range(len(assignment.labels)):
        due[count] = row
        count += not assignment.expiries[row] > assignment.drifts[assignment.labels[row]]
    return count


@inlined
def _two_nearest(plan: Plan, centres: Floats, overlaps: Floats, tile: Floats) -> tuple[Lanes, Lanes, Lanes]:
    """Return the nearest centre of each row of a tile, the distance to it, and that to the second nearest."""
    label, best, second = splat(0.0), splat(math.inf), splat(math.inf)
    for at in range(len(centres)):
        found = cluster_distance(plan, centres[at], tile, 0, overlaps[at])
        label = where(found < best, at, label)
        best, second = vmin(found, best), vmin(vmax(found, best), second)
    return label, best, second


@kernel
def assign_nearest(
    plan: Plan,
    rows: Floats2D,
    shares: Floats1D,
    centres: Floats2D,
    overlaps: Floats1D,
    to: Assignment,
    tile: Floats2D,
    due: Ints1D,
) -> None:
    """Give the rows that are `due`, a list padded by one vector, their nearest centres and new expiries."""
    count = len(due) - WIDTH
    for start in range(0, count, WIDTH):
        transpose(rows, due[start:], tile, 0)
        label, best, second = _two_nearest(plan, centres, overlaps, tile)
        p = min(plan.p, 1.0)  # below 1, it is the p-th power that obeys the triangle inequality
        store(tile, 0, 0, label)
        store(tile, 1, 0, to_power(second, p) * (1 / SLACK) - to_power(best, p))
        for lane in range(min(WIDTH, count - start)):
            row, nearest = due[start + lane], int(tile[0, lane])
            to.labels[row] = nearest
            to.expiries[row] = to.drifts[nearest] + tile[1, lane] * shares[row]
