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

each_distance = pytest.mark.parametrize("case", CASES.values(), ids=CASES)

# One tile; a tree; many ties; sweeps with one byte; sweeps with several; long shortlists.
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
@pytest.mark.parametrize(("seed", "rows", "width", "gaps", "k"), SHAPES)
def test_search_is_the_sorted_matrix(case, seed, rows, width, gaps, k):
    fitted, classes, queries, settings = case.sample(seed, rows, 75, width, gaps)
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
def test_search_finds_the_references_distances(case):
    fitted, classes, queries, settings = case.sample(7, 90, 12, 7, 0.1)
    found, _ = (
        nk.NearestNeighbors(6, metric=case.make(**settings), min_overlap=0).fit(fitted, classes).kneighbors(queries)
    )
    expected, _ = reference.ranking(case.expected(fitted, classes, queries, settings))
    assert_allclose(found, expected[:, :6], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-170, 1e-9, 1e5, 1e140])
@pytest.mark.parametrize("p", [0.3, 1, 2, 10, 100, np.inf])
def test_search_is_exact_where_powers_overflow_or_underflow(p, scale):
    rows = np.random.default_rng(0).integers(0, 30, (700, 5)) * scale
    search = nk.NearestNeighbors(4, metric=nk.Minkowski(p)).fit(rows)
    distances, positions = reference.ranking(search.metric_.pairwise(rows), leave_self_out=True)
    assert 0 < distances[:, 1].min() < np.inf
    assert_array_equal(search.kneighbors()[0], distances[:, :4])
    assert_array_equal(search.kneighbors()[1], positions[:, :4])


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="this is the inner run")
@pytest.mark.parametrize(
    ("cpu", "features"), [("generic", ""), ("x86-64", "+sse2,+sse3,+ssse3")], ids=["plain", "ssse3"]
)
def test_other_instruction_sets(cpu, features):
    if features and os.uname().machine != "x86_64":
        pytest.skip("needs an x86 CPU")
    chosen = "sorted_matrix and (podani or heom or hvdm-1 or rogers-paper) or references_distances"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
