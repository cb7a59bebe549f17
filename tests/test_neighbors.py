import multiprocessing
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

import nearkin as nk

INCOMPLETE = [[0, "a"], [None, "a"], [4, None], [10, "b"]]
ROWS = np.random.default_rng(0).random((4000, 8))


def test_graphs_keep_zero_distances_and_drop_what_cannot_be_compared():
    search = nk.NearestNeighbors(3).fit(INCOMPLETE)
    for graph in (search.kneighbors_graph(mode="distance"), search.radius_neighbors_graph(mode="distance")):
        assert_array_equal(graph[1].indices, [0, 3])
        assert_array_equal(graph[1].data, [0, 1])
    assert_array_equal(search.kneighbors_graph().toarray()[1], [1, 0, 0, 1])


def test_radius_neighbors_include_the_boundary():
    distances, positions = nk.NearestNeighbors(radius=0.4).fit(INCOMPLETE).radius_neighbors([[0, "a"], [None, None]])
    assert [list(row) for row in positions] == [[0, 1, 2], []]
    assert [list(row) for row in distances] == [[0, 0, 0.4], []]


def test_a_nearly_empty_row_is_not_everyones_neighbour():
    table = [[1, None, None], [2, 1, 1], [9, 9, 9]]
    assert_array_equal(nk.NearestNeighbors(3).fit(table).kneighbors([[1, 1, 1]])[1], [[1, 2, 0]])
    assert_array_equal(nk.NearestNeighbors(3, min_overlap=0).fit(table).kneighbors([[1, 1, 1]])[1], [[0, 1, 2]])


def test_a_distance_is_cloned_unless_frozen():
    gower = nk.Gower().fit([[0, "a"], [100, "b"]])
    table = [[0, "u"], [10, "v"]]
    assert_allclose(nk.NearestNeighbors(2, metric=gower).fit(table).kneighbors([[0, "v"]])[0], [[0.5, 0.5]])
    assert_allclose(
        nk.NearestNeighbors(2, metric=FrozenEstimator(gower)).fit(table).kneighbors([[0, "v"]])[0], [[0.05, 0.5]]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "gowr"}, "Did you mean 'gower'"),
        ({"n_neighbors": 0}, "at least 1"),
        ({"min_overlap": 50}, "from 0 to 1"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        nk.NearestNeighbors(**{"n_neighbors": 1, **settings}).fit(INCOMPLETE).kneighbors()


def test_votes():
    table, classes = [[0], [1], [3], [10]], ["a", "b", "b", "c"]
    uniform = nk.KNeighborsClassifier(3, metric="gower").fit(table, classes)
    assert_allclose(uniform.predict_proba([[0], [None]]), [[1 / 3, 2 / 3, 0], [0.25, 0.5, 0.25]])
    weighted = nk.KNeighborsClassifier(3, metric="heom", weights="distance").fit(table, classes)
    assert_allclose(weighted.predict_proba([[0], [-1]]), [[1, 0, 0], [4 / 7, 3 / 7, 0]])


def test_pickles_search_alike():
    search = nk.NearestNeighbors().fit(ROWS)
    assert_array_equal(pickle.loads(pickle.dumps(search)).kneighbors(), search.kneighbors())


def test_calls_from_several_threads():
    search = nk.NearestNeighbors().fit(ROWS)
    expected = search.kneighbors(ROWS)
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(search.kneighbors, [ROWS] * 6):
            assert_array_equal(found, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_calls_after_fork():
    search = nk.NearestNeighbors(n_jobs=2).fit(ROWS)
    expected = search.kneighbors()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(search.kneighbors(), expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_stops_a_search_that_would_take_an_hour():
    script = """
import numpy as np, nearkin as nk
rows = np.random.default_rng(0).random((300_000, 60))
search = nk.NearestNeighbors(metric=nk.Minkowski(0.3)).fit(rows)
search.kneighbors(rows[:1])
print(flush=True)
search.kneighbors()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()


def test_a_fitted_array_may_be_changed_afterwards():
    rows = np.random.default_rng(0).random((600, 3))
    queries, search = rows[:9].copy(), nk.NearestNeighbors(metric="euclidean").fit(rows)
    chunks, matrix = search.metric_.chunks(rows), search.metric_.pairwise(rows)
    expected = search.kneighbors(queries)
    rows[:] = 0
    np.testing.assert_array_equal(search.kneighbors(queries), expected)
    np.testing.assert_array_equal(np.vstack(list(chunks)), matrix)
