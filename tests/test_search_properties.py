"""A search is the stable sort of the matrix, whichever way the engine gets there."""

import os
import subprocess
import sys

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import CASES

import nearkin as nk
from nearkin.engine.runtime.forms import usable_forms
from nearkin.engine.search.filters import Allowed, Groups
from nearkin.engine.search.index import Index

each_distance = pytest.mark.parametrize("case", CASES.values(), ids=CASES)

# One leaf; a tree; many ties; fast scans with one group; with several; long top-k lists.
SHAPES = [
    (0, 19, 4, 0.3, 18),
    (1, 300, 6, 0.2, 7),
    (2, 1500, 2, 0.1, 5),
    (3, 2100, 20, 0.05, 3),
    (4, 1300, 55, 0, 1),
    (5, 1100, 9, 0.1, 70),
]


def searchable(search, fitted, queries, weights):
    matrix = search.metric_.pairwise(queries, fitted)
    if isinstance(search.metric_, nk.Gower | nk.EstabrookRogers):
        return reference.without_thin_overlaps(matrix, fitted, queries, weights, search.min_overlap)
    return matrix


@each_distance
@pytest.mark.parametrize(("seed", "rows", "width", "missing_share", "k"), SHAPES)
def test_search_is_the_sorted_matrix(case, seed, rows, width, missing_share, k):
    fitted, classes, queries, settings = case.sample(seed, rows, 75, width, missing_share)
    search = nk.NearestNeighbors(
        k, metric=case.make(**settings), min_overlap=[0.5, 0, 0.9][seed % 3], n_jobs=1 + seed % 3
    )
    search.fit(fitted, classes)
    for asked in [queries, None][: 1 + (rows < 2000)]:
        matrix = searchable(search, fitted, asked or fitted, settings["weights"])
        distances, positions = reference.ranking(matrix, leave_self_out=asked is None)
        found = search.kneighbors(asked)
        assert_array_equal(found[0], distances[:, :k])
        assert_array_equal(found[1], positions[:, :k])

        radius = np.nanmedian(distances[:, k - 1]) if np.isfinite(distances[:, k - 1]).any() else 0.5
        graph = search.radius_neighbors_graph(asked, radius, mode="distance")
        assert_array_equal(np.diff(graph.indptr), (distances <= radius).sum(axis=1))
        assert_array_equal(graph.data, distances[distances <= radius])
        assert_array_equal(graph.indices, positions[distances <= radius])


@each_distance
@pytest.mark.parametrize(("queries", "k", "missing_share"), [(1, 3, 0), (5, 40, 0.2), (16, 700, 0.1)])
def test_a_few_queries_are_searched_by_branch(monkeypatch, case, queries, k, missing_share):
    monkeypatch.setattr("nearkin.engine.search.tree_index._SPLIT_FROM", 0)
    monkeypatch.setattr("nearkin.engine.search.tree_index._TRIED_ALONE", 400)
    fitted, classes, asked, settings = case.sample(k, 900, queries, 7, missing_share)
    search = nk.NearestNeighbors(k, metric=case.make(**settings), n_jobs=3).fit(fitted, classes)
    expected = reference.ranking(searchable(search, fitted, asked, settings["weights"]))
    for found, ranked in zip(search.kneighbors(asked), expected, strict=True):
        assert_array_equal(found, ranked[:, :k])


@each_distance
def test_search_finds_the_references_distances(case):
    fitted, classes, queries, settings = case.sample(7, 90, 12, 7, 0.1)
    found, _ = (
        nk.NearestNeighbors(6, metric=case.make(**settings), min_overlap=0).fit(fitted, classes).kneighbors(queries)
    )
    expected, _ = reference.ranking(case.expected(fitted, classes, queries, settings))
    assert_allclose(found, expected[:, :6], rtol=1e-10, atol=1e-12)


def wide_numbers(form, rng, rows):
    numbers = rng.normal(size=(rows, 37))
    if form == "ties":
        return numbers.round()
    if form == "outliers":
        numbers[rng.integers(rows, size=9), rng.integers(37, size=9)] = 1e9
    if form == "near twins":
        numbers[1::2] = numbers[::2] + 1e-7 * numbers[1::2]
    if form == "one step":
        numbers[:, 0] = 1e18 + 128 * (numbers[:, 0] > 0)  # no float lies between the two values
    if form == "constant columns":
        numbers[:, ::3] = 5
    return numbers * {"tiny": 1e-40, "huge": 1e40}.get(form, 1) + (1e12 if form == "far out" else 0)


@pytest.mark.parametrize(
    "form", ["ties", "outliers", "near twins", "one step", "constant columns", "tiny", "huge", "far out"]
)
@pytest.mark.parametrize("k", [3, 40])
def test_wide_tables_as_int16(form, k):
    rng = np.random.default_rng(0)
    rows, queries = wide_numbers(form, rng, 2000), wide_numbers(form, rng, 50)
    queries = np.vstack([queries, 3 * queries, rows[:50]])
    search = nk.NearestNeighbors(k, metric=nk.Minkowski(weights=rng.uniform(0.5, 2, 37))).fit(rows)
    assert len(search._index.shard.index.trees.int16.points)
    distances, positions = reference.ranking(search.metric_.pairwise(queries, rows))
    assert_array_equal(search.kneighbors(queries)[0], distances[:, :k])
    assert_array_equal(search.kneighbors(queries)[1], positions[:, :k])


def test_int16_takes_categories_and_queries_with_missing_values():
    rng = np.random.default_rng(0)
    rows, queries = rng.random((1500, 41)), rng.random((200, 41))
    labels = [2] * 9 + [5]
    rows[:, :10], queries[:, :10] = rng.integers(labels, size=(1500, 10)), rng.integers(3, size=(200, 10))
    queries[rng.random(queries.shape) < 0.01] = np.nan
    search = nk.NearestNeighbors(metric=nk.HEOM(kinds=dict.fromkeys(range(10), "nominal"))).fit(rows)
    assert len(search._index.shard.index.trees.int16.points)
    assert_array_equal(
        search.kneighbors(queries)[1], reference.ranking(search.metric_.pairwise(queries, rows))[1][:, :5]
    )


def narrow_numbers(form, rng, rows):
    numbers = rng.normal(size=(rows, 3))
    if form == "ties":
        return numbers.round()
    if form == "near ties":
        return (3 * numbers).round() + 1e-9 * rng.normal(size=(rows, 3))
    if form == "far clumps":  # float32 merges some rows of a clump, and parts others by too much
        return 1e-7 * numbers + rng.choice([-1.0, 0.7, 0.9], (rows, 1))
    if form == "missing":
        return np.where(rng.random((rows, 3)) < 0.3, np.nan, numbers)
    return numbers * {"tiny": 1e-30, "huge": 1e30}[form]


@pytest.mark.parametrize("form", ["ties", "near ties", "far clumps", "missing", "tiny", "huge"])
@pytest.mark.parametrize("k", [1, 16, 17, 120])
def test_the_float32_prefilter_loses_no_neighbour(form, k):
    rng = np.random.default_rng(0)
    rows, queries = narrow_numbers(form, rng, 1500), narrow_numbers(form, rng, 200)
    queries[:20] *= 1e20
    weights = [1e-4, 1, 300]
    metrics = [nk.Gower(weights=weights), nk.EstabrookRogers(reach=0.5), *map(nk.HEOM, [0.5, 1, 2, np.inf])]
    for metric in metrics + [nk.Minkowski(p, weights=weights) for p in (1, 2) if form != "missing"]:
        search = nk.NearestNeighbors(k, metric=metric, min_overlap=0).fit(rows)
        assert len(search._index.shard.index.trees.tree32.axes)
        distances, positions = reference.ranking(search.metric_.pairwise(queries, rows))
        assert_array_equal(search.kneighbors(queries)[0], distances[:, :k], repr(metric))
        assert_array_equal(search.kneighbors(queries)[1], positions[:, :k], repr(metric))


@pytest.mark.parametrize("form", ["ties", "near ties"])
@pytest.mark.parametrize("k", [4, 40, 600])
def test_queries_skip_the_rows_of_their_group(form, k):
    rng = np.random.default_rng(0)
    rows = narrow_numbers(form, rng, 1200)
    groups, gower = np.where(rng.random(1200) < 0.3, rng.integers(3, size=1200), rows[:, 0] > 0), nk.Gower().fit(rows)
    matrix = np.where(groups[:, None] == groups, np.inf, gower.pairwise(rows))
    distances, positions = reference.ranking(matrix)
    found = Index(gower.plan_, rows).nearest(rows, k, allowed=Allowed(groups=Groups(groups, groups)))
    assert_array_equal(found[1], np.where(distances < np.inf, positions, -1)[:, :k])


@pytest.mark.parametrize("metric", [nk.Gower(), nk.HEOM(0.3), nk.HEOM(1), nk.HEOM(2)], ids=repr)
def test_features_of_several_subquantizers(metric):
    rng = np.random.default_rng(0)
    rows = rng.random((1800, 70)).round(2)
    rows[:, ::2] = np.where(rng.random((1800, 35)) < 0.02, np.nan, rows[:, ::2])
    search = nk.NearestNeighbors(metric=metric).fit(rows)
    assert search._index.shard.index.trees.bins.stops[-1] > 70
    assert_array_equal(
        search.kneighbors(rows[:99])[1], reference.ranking(search.metric_.pairwise(rows[:99], rows))[1][:, :5]
    )


@pytest.mark.parametrize("metric", [nk.Gower(), nk.HEOM(0.3), nk.HEOM(2), nk.HEOM(np.inf)], ids=repr)
def test_features_that_share_a_subquantizer(metric):
    rng = np.random.default_rng(0)
    rows = rng.integers([2, 3, 4, 7] * 15, size=(3000, 60)) * 1.0
    rows[rng.integers(3000, size=20), rng.integers(60, size=20)] = 9  # values that a sample misses
    rows[:, ::3] = np.where(rng.random((3000, 20)) < 0.001, np.nan, rows[:, ::3])
    search = nk.NearestNeighbors(metric=metric).fit(rows)
    assert search._index.shard.index.trees.bins.stops[-1] < 45
    expected = reference.ranking(search.metric_.pairwise(rows[:99], rows))[1]
    assert_array_equal(search.kneighbors(rows[:99])[1], expected[:, :5])


@pytest.mark.parametrize("scale", [1e-170, 1e-9, 1e5, 1e140])
@pytest.mark.parametrize("p", [0.3, 1, 2, 10, 100, np.inf])
def test_search_is_exact_where_powers_overflow_or_underflow(p, scale):
    rows = np.random.default_rng(0).integers(0, 30, (700, 5)) * scale
    search = nk.NearestNeighbors(4, metric=nk.Minkowski(p)).fit(rows)
    distances, positions = reference.ranking(search.metric_.pairwise(rows), leave_self_out=True)
    assert 0 < distances[:, 1].min() < np.inf
    assert_array_equal(search.kneighbors()[0], distances[:, :4])
    assert_array_equal(search.kneighbors()[1], positions[:, :4])


@pytest.mark.parametrize(("p", "weight"), [(0.05, 1e-17), (0.002, 0.05)])
def test_distances_that_round_to_zero_tie(p, weight):
    rows = np.random.default_rng(0).random((100, 2))
    search = nk.NearestNeighbors(3, metric=nk.Minkowski(p, weights=[weight] * 2)).fit(rows)
    assert not search.metric_.pairwise(rows).any()
    assert_array_equal(search.kneighbors(rows)[1], [[0, 1, 2]] * 100)


def test_sorted_rows_with_tiny_differences_make_a_shallow_tree():
    search = nk.NearestNeighbors(metric="euclidean").fit(np.arange(4000)[:, None] * 1e-170)
    assert search._index.shard.index.trees.tree.depth < 12


@pytest.mark.skipif("NEARKIN_KERNELS" in os.environ, reason="this is the inner run")
@pytest.mark.parametrize("form", usable_forms()[:-1])
def test_other_instruction_sets(form):
    chosen = (
        "sorted_matrix and (podani or heom or hvdm-1 or rogers-paper) or references or int16 or quantizer or float32"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    environment = os.environ | {"NEARKIN_KERNELS": form}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout


def assert_equals_the_matrix(search, rows, queries, ks=(3, 40)):
    matrix = search.metric_.pairwise(queries, rows)
    distances, positions = reference.ranking(matrix)
    for k in ks:
        assert_array_equal(search.kneighbors(queries, k), (distances[:, :k], positions[:, :k]))
    radius = np.nanquantile(matrix, 0.01, method="lower")
    for found, own, row in zip(search.radius_neighbors(queries, radius)[1], positions, matrix, strict=True):
        assert_array_equal(found, own[: np.count_nonzero(row <= radius)])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("metric", [nk.Gower, nk.HEOM])
def test_columns_of_many_labels_are_searched_apart(metric):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.zipf(1.1, 9200) % 5000, rng.integers(900, size=9200), rng.integers(9, size=(9200, 2))])
    table = np.where(rng.random(table.shape) < 0.03, np.nan, table)
    search = nk.NearestNeighbors(metric=metric(kinds={0: "nominal", 1: "nominal"}), min_overlap=0).fit(table[:9000])
    assert search._index.shard.index._others._others
    assert_equals_the_matrix(search, table[:9000], table[9000:])
    assert not (search.kneighbors()[1] == np.arange(9000)[:, None]).any()


def test_queries_that_lack_the_same_features_get_a_tree_of_their_own(monkeypatch):
    monkeypatch.setattr("nearkin.engine.search.tree_index._PROJECTED_FROM", 1024)
    rng = np.random.default_rng(0)
    table = np.where(rng.random((2500, 6)) < 0.35, np.nan, rng.random((2500, 6)).round(2))
    search = nk.NearestNeighbors(min_overlap=0).fit(table[:1300])
    assert len(search._index.shard.index.trees._often_missing(table[1300:])) == 4
    assert_equals_the_matrix(search, table[:1300], table[1300:])


def test_wide_rows_near_a_subspace_are_projected():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(4400, 9)) @ rng.normal(size=(9, 130)) + 0.1 * rng.normal(size=(4400, 130))
    table[-20:] += rng.normal(size=(20, 130)) * 10.0 ** np.arange(-5, 15)[:, None]
    search = nk.NearestNeighbors(metric="euclidean").fit(table[:4200])
    assert search._index.shard.index.trees.int16.width < 50
    assert_equals_the_matrix(search, table[:4200], table[4200:])


def test_long_lists_where_the_density_jumps(monkeypatch):
    monkeypatch.setattr("nearkin.engine.search.tree_index._BUFFER", 1)
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(3400, 3)) * 10.0 ** rng.integers(-2, 2, (3400, 1))).round(3)
    search = nk.NearestNeighbors(metric="manhattan").fit(table[:3000])
    assert_equals_the_matrix(search, table[:3000], table[3000:], ks=(501, 1200, 3000))
