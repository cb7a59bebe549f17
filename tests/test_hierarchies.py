"""HDBSCAN and agglomerative clustering, against scikit-learn and SciPy on the full matrix."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cophenet, fcluster, is_monotonic, is_valid_linkage, linkage
from scipy.spatial.distance import squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import nearkin as nk
from nearkin.cluster import agglomerative

LINKAGES = "single", "average", "complete", "ward"
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")


def groups(rows=600, **options):
    options = {"n_classes": 3, "separation": 5, "n_categories": 3, "random_state": 0} | options
    return nk.datasets.make_mixed(rows, library="pandas", **options)


def with_copies(table):
    return table.iloc[np.random.default_rng(0).zipf(1.3, len(table)) % len(table)].reset_index(drop=True)


def incomparable():
    """Two forms with no question in common, and some blank sheets."""
    table = groups(nominal=1)[0]
    table.iloc[:250, :2] = table.iloc[240:, 2:] = None
    return table


TABLES = {
    "groups": lambda: groups()[0],
    "no groups": lambda: groups(900, separation=0, numeric=8)[0],
    "categories": lambda: groups(numeric=0, nominal=6, separation=1)[0],
    "missing": lambda: groups(missing=0.3)[0],
    "copies": lambda: with_copies(groups(missing=0.1)[0]),
    "incomparable": incomparable,
}


def matrix_of(model, table):
    return np.nan_to_num(model.metric_.pairwise(table), nan=1.0)


@pytest.mark.parametrize("min_samples", [1, 5, 40])
@pytest.mark.parametrize("metric", ["auto", "gower", nk.HEOM(0.7)], ids=str)
@pytest.mark.parametrize("name", TABLES)
def test_the_hierarchy_is_single_linkage_of_the_mutual_reachabilities(name, metric, min_samples):
    table = TABLES[name]()
    model = nk.HDBSCAN(5, min_samples, metric=metric).fit(table)
    matrix = matrix_of(model, table)
    cores = np.sort(matrix, axis=1)[:, min_samples - 1]
    expected = linkage(squareform(np.maximum(matrix, np.maximum.outer(cores, cores)), checks=False), "single")
    assert is_valid_linkage(model.linkage_matrix_)
    np.testing.assert_array_equal(cophenet(model.linkage_matrix_), cophenet(expected))


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("name", ["groups", "no groups"])
def test_without_ties_hdbscan_is_scikit_learns(name, method):
    table = TABLES[name]()
    model = nk.HDBSCAN(8, 1, cluster_selection_method=method).fit(table)
    peer = cluster.HDBSCAN(8, 1, metric="precomputed", cluster_selection_method=method, copy=True)
    peer.fit(matrix_of(model, table))
    assert model.n_clusters_ > 1
    assert adjusted_rand_score(model.labels_, peer.labels_) == 1
    np.testing.assert_array_equal(model.labels_ < 0, peer.labels_ < 0)
    np.testing.assert_allclose(model.probabilities_, peer.probabilities_)


@pytest.mark.parametrize("name", ["groups", "copies", "missing"])
def test_with_ties_hdbscan_is_nearly_scikit_learns(name):
    table = TABLES[name]()
    model = nk.HDBSCAN(15).fit(table)
    peer = cluster.HDBSCAN(15, metric="precomputed", copy=True).fit(matrix_of(model, table))
    assert adjusted_rand_score(model.labels_, peer.labels_) > 0.95


def test_a_row_that_bridges_two_clusters_is_in_neither():
    values = np.array([0, 1, 2, 3, 7, 11, 12, 13, 14.0])[:, None]
    labels = nk.HDBSCAN(3, 2, metric="euclidean").fit_predict(values)
    assert labels[4] == -1
    assert sorted([set(labels[:4]), set(labels[5:])], key=min) == [{0}, {1}]


@pytest.mark.parametrize("method", LINKAGES)
@pytest.mark.parametrize("name", ["groups", "no groups", "copies"])
def test_linkages_are_scipys(name, method):
    table = TABLES[name]()
    model = nk.AgglomerativeClustering(4, linkage=method, metric="heom" if name != "copies" else "auto").fit(table)
    expected = linkage(model.metric_.condensed(table), method)
    assert model.exact_
    assert is_monotonic(model.linkage_matrix_)
    np.testing.assert_allclose(cophenet(model.linkage_matrix_), cophenet(expected), atol=1e-7)
    assert adjusted_rand_score(model.labels_, fcluster(expected, 4, "maxclust")) == 1
    assert adjusted_rand_score(model.cut(2), fcluster(expected, 2, "maxclust")) == 1


@pytest.mark.parametrize("name", ["categories", "copies", "incomparable"])
@pytest.mark.parametrize(
    "model",
    [
        nk.HDBSCAN(metric="gower"),
        nk.AgglomerativeClustering(5, max_leaves=50),
        *(nk.AgglomerativeClustering(5, linkage=method, metric="gower") for method in LINKAGES),
    ],
    ids=repr,
)
def test_the_order_of_the_rows_changes_no_label(model, name):
    table = TABLES[name]()
    order = np.random.default_rng(0).permutation(len(table))
    labels = model.fit_predict(table)
    np.testing.assert_array_equal(model.fit_predict(table.iloc[order]), labels[order])
    assert (np.diff(np.bincount(labels[labels >= 0])) <= 0).all()


@pytest.mark.parametrize("method", LINKAGES[1:])
def test_small_clusters_stand_in_when_the_distances_do_not_fit(method, monkeypatch):
    monkeypatch.setattr(agglomerative, "free_bytes", lambda: 1000)
    monkeypatch.setattr(agglomerative, "_SMALL_CLUSTERS", 100)
    table, classes = groups(1500, nominal=0, separation=6)
    with pytest.warns(nk.NearkinWarning, match="approximate: it joins 100 small clusters"):
        model = nk.AgglomerativeClustering(3, linkage=method).fit(table)
    assert not model.exact_
    assert is_valid_linkage(model.linkage_matrix_)
    assert adjusted_rand_score(classes, model.labels_) > 0.99
    exact = linkage(model.metric_.condensed(table), method)
    assert model.linkage_matrix_[-1, 2] == pytest.approx(exact[-1, 2], rel=0.1)


def test_many_copies_cost_no_more_than_their_distinct_rows():
    table = pd.DataFrame({"a": np.tile(list("xyz"), 50_000), "b": np.tile(list("ppq"), 50_000)})
    assert nk.AgglomerativeClustering(3, linkage="ward").fit(table).exact_
    assert np.bincount(nk.HDBSCAN().fit_predict(table)).tolist() == [50_000] * 3


def test_equal_rows_are_one_cluster_or_none():
    table = pd.DataFrame({"a": [1.0] * 9})
    assert nk.HDBSCAN().fit_predict(table).tolist() == [-1] * 9
    assert nk.AgglomerativeClustering(1).fit_predict(table).tolist() == [0] * 9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nk.HDBSCAN(1), "at least 2"),
        (nk.HDBSCAN(50), "min_cluster_size=50 needs more rows"),
        (nk.HDBSCAN(5, 0), "min_samples must be"),
        (nk.AgglomerativeClustering(21), "only n_samples=20 distinct rows"),
        (nk.AgglomerativeClustering(linkage="wards"), "Did you mean 'ward'"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(nk.NearkinError, match=message):
        model.fit(groups(20)[0])
    assert not hasattr(model, "metric_")


@pytest.mark.parametrize("model", [nk.HDBSCAN(), nk.AgglomerativeClustering()], ids=repr)
def test_a_dask_table_is_refused(model):
    with pytest.raises(TypeError, match="Dask"):
        model.fit(dd.from_pandas(groups(20)[0], 2))
