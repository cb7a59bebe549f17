"""Each lower bound on its own: it passes every row within a radius, and rules out a good part of the others."""

import math

import numpy as np
import pytest

import nearkin as nk
from nearkin.engine import pairwise
from nearkin.engine.clustering.prefilter import build_prefilter
from nearkin.engine.matching.scan import Cases, PoolTiles
from nearkin.engine.runtime.forms import CHECKED
from nearkin.engine.runtime.library import Library
from nearkin.engine.search.filters import NO_FILTER
from nearkin.engine.search.index import Index
from nearkin.engine.search.state import Request

PROBES = Library(CHECKED)
ROWS, NO_ROWS = 1500, np.empty(0, np.int64)
KINDS = {0: "nominal", 1: list(range(5))}
FLOAT32 = [
    nk.Gower(kinds=KINDS),
    nk.Gower(weights=[0.01, 1, 3, 1, 70, 1]),
    nk.EstabrookRogers(reach=0.5),
    *(nk.HEOM(p, kinds=KINDS) for p in (0.5, 1, 2, math.inf)),
]
METRICS = [*FLOAT32, nk.HEOM(0.3), nk.HEOM(3), nk.HVDM(1, kinds=KINDS), nk.Gower(kinds={0: "asymmetric"})]
FORMS = ["plain", "missing", "far out"]


def problem(metric, form, width=6):
    """Return a plan, rows, sixteen queries, and their distances by (query, row)."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(ROWS + 16, width)).round(2)
    table[:, :2] = rng.integers([2, 5], size=(len(table), 2))
    if form == "missing":
        table[rng.random(table.shape) < 0.05] = np.nan
    if form == "far out":  # float32 loses most digits of the values that are far from the usual ones
        table[:, 2:] += 1e6 * (rng.random((len(table), 1)) < 0.3)
    fitted = metric.unfitted().fit(table, rng.integers(3, size=len(table)))
    queries, rows = np.split(fitted.encode(table), [16])
    return fitted.plan_.for_rows(queries, rows), rows, queries, pairwise.matrix(fitted.plan_, queries, rows)


def packets(metric, form, width=6):
    """Yield search states, each with what is within its radius by (query, row in the tree's order)."""
    plan, rows, queries, distances = problem(metric, form, width)
    index = Index(plan, rows).trees
    for radius in np.nanquantile(distances, [0.001, 0.01], method="lower"):  # some row is at exactly the radius
        request = Request(queries, 1, radius, 0.0, NO_ROWS, plan.has_missing, False, True, np.zeros(1, bool))
        state = index._new_state(plan, request, NO_FILTER)
        state.packet.members[:] = range(16)
        yield state, distances[:, index.tree.order] <= radius


def by_lane(words):
    return (words >> np.arange(16)[:, None] & 1).astype(bool)


def within_by_node(tree, within):
    return np.array([within[:, start:stop].any(axis=1) for start, stop in tree.nodes[["start", "stop"]]]).T


def assert_bounds(passed, within):
    assert within.any()
    assert passed[within].all()
    assert passed[~within].mean() < 0.8


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_boxes(metric, form):
    for state, within in packets(metric, form):
        PROBES.probe_boxes(state, nodes := np.zeros(len(state.tree.nodes), np.int64))
        assert_bounds(by_lane(nodes), within_by_node(state.tree, within))


@pytest.mark.parametrize("one_lane", [False, True])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", FLOAT32, ids=repr)
def test_float32_prefilter(metric, form, one_lane):
    for state, within in packets(metric, form):
        nodes, rows = np.zeros(len(state.tree.nodes), np.int64), np.zeros(ROWS, np.int64)
        PROBES.probe_float32(state, nodes, rows, one_lane)
        assert_bounds(by_lane(nodes), within_by_node(state.tree, within))
        assert_bounds(by_lane(rows), within)


def assert_scan_bounds(state, within):
    PROBES.probe_scan(state, -(-ROWS // 64))
    assert_bounds(np.unpackbits(state.packet.passed.view(np.uint8), axis=1, bitorder="little")[:, :ROWS] > 0, within)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_fast_scan(metric, form):
    for state, within in packets(metric, form):
        assert len(state.bins.parts)
        assert_scan_bounds(state, within)


@pytest.mark.parametrize("form", ["plain", "far out"])
def test_int16(form):
    for state, within in packets(nk.Minkowski(), form, width=41):
        assert len(state.int16.points)
        assert_scan_bounds(state, within)


@pytest.mark.parametrize("p", [0.001, 0.3, 0.99, 1.5, 10, 1000])
def test_powers(p):
    rng = np.random.default_rng(0)
    values = np.concatenate([[0, 5e-324] * 8, 2 ** rng.uniform(-2, 2, 2**15), 2 ** rng.uniform(-1070, 1020, 2**15)])
    with np.errstate(over="ignore"):
        exact, bounds = values**p, values.copy()
    PROBES.probe_power(bounds, p)
    assert (bounds <= np.maximum(exact, 1e-307)).all()
    assert (bounds >= exact * 0.93 ** (1 + p))[(exact > 1e-200) & (exact < 1e200) & (values > 1e-200)].all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_tiles_of_a_pool(metric, form):
    plan, rows, queries, distances = problem(metric, form)
    order, most = Index(plan, rows).trees.tree.order[:1280], np.nanquantile(distances, 0.002, method="lower")
    window = np.zeros(16, np.int64), np.full(16, len(order))
    cases = Cases(queries, np.empty((16, 0)), *window, np.zeros(16), np.empty(0), math.inf)
    tiles = np.zeros((16, 5), np.int64)
    PROBES.probe_pool_tiles(plan, PoolTiles.of(rows, np.empty((ROWS, 0)), order), cases, most, tiles)
    passed = (tiles[..., None] >> np.arange(16) & 1).reshape(16, -1) > 0
    assert_bounds(passed, (distances[:, order] <= most).reshape(16, -1, 16).any(axis=2))


@pytest.mark.parametrize("form", ["plain", "far out"])
def test_the_float32_lead_of_the_nearest_centre(form):
    plan, rows, centres, distances = problem(nk.Minkowski(), form)
    prefilter, labels, leads = build_prefilter(plan, rows), np.zeros(ROWS, np.int64), np.zeros(ROWS)
    due = np.empty(ROWS, np.int64)
    doubts = prefilter.decide(prefilter.encode_centres(centres), slice(0, ROWS), labels, leads, np.zeros(16), due)
    sure, (nearest, second) = np.delete(np.arange(ROWS), due[:doubts]), np.sort(distances, axis=0)[:2]
    assert len(sure) > ROWS / 2
    assert (labels == distances.argmin(axis=0))[sure].all()
    assert (leads <= second - nearest)[sure].all()
