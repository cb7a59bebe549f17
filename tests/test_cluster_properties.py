"""The clusterers against slow, obvious versions of themselves, on seeded random tables."""

import itertools

import numpy as np
import pytest
from random_tables import CASES
from sklearn.cluster import KMeans

import nearkin as nk
from nearkin.engine import pairwise


def random_table(name, seed, rows=80):
    """Return a table with missing values and copies but no asymmetric column, its classes, and a distance for it."""
    table, classes, _, options = CASES[name].sample(seed, rows, 0, 5, 0.12)
    options["kinds"] = {
        column: "nominal" if kind == "asymmetric" else kind for column, kind in options["kinds"].items()
    }
    return table, classes, CASES[name].make(**options)


def costs(model, rows, centres):
    return np.nan_to_num(pairwise.matrix(model.metric_.plan_, rows, centres), nan=1) ** model.metric_.plan_.p


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "name",
    ["gower-codes", "gower-podani", "estabrook-rogers", "heom-0.3", "heom-1", "heom-2", "heom-3", "minkowski-10"],
)
def test_no_feature_of_a_centre_can_be_bettered(name, seed):
    table, _, metric = random_table(name, seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, 80)
    model = nk.KMeans(3, metric=metric, n_init=1, random_state=seed).fit(table, sample_weight=weights)
    rows = model.metric_.encode(table)
    np.testing.assert_array_equal(model.labels_, model.transform(table).argmin(axis=1))
    for (cluster, centre), cell in itertools.product(enumerate(model._centres), range(rows.shape[1])):
        members = model.labels_ == cluster
        values = np.unique(rows[~np.isnan(rows[:, cell]), cell])
        if model.metric_.plan_.p > 1 and not model.metric_.rules_[cell].field.is_category:
            values = np.append(values, centre[cell] + np.ptp(values) * np.array([-1e-3, 1e-3]))
        rivals = np.tile(centre, (len(values) + 1, 1))
        rivals[1:, cell] = values
        totals = weights[members] @ costs(model, rows[members], rivals)
        assert totals[0] <= totals.min() * (1 + 1e-9)


@pytest.mark.parametrize("p", [0.5, 1, 1.5])
def test_centres_of_many_distinct_values(p):
    rows = np.random.default_rng(0).lognormal(size=(9000, 1))
    model = nk.KMeans(3, metric=nk.Minkowski(p), n_init=1, random_state=0).fit(rows)
    for cluster, centre in enumerate(model.cluster_centers_):
        values = rows[model.labels_ == cluster]
        rivals = np.append(centre, np.quantile(values, np.linspace(0, 1, 101)))
        totals = (np.abs(values - rivals) ** p).sum(axis=0)
        assert totals[0] <= totals.min() * (1.002 if p < 1 else 1 + 1e-12)


@pytest.mark.parametrize("name", ["gower-codes", "heom-0.5", "heom-1", "heom-2", "heom-inf"])
def test_skipping_settled_rows_changes_no_label(name):
    table, _, metric = random_table(name, 2, rows=1500)
    for iterations in (1, 2, 4, 8):
        model = nk.KMeans(9, metric=metric, centers="mean", n_init=1, max_iter=iterations, random_state=0).fit(table)
        np.testing.assert_array_equal(model.labels_, model.transform(table).argmin(axis=1))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-25, 0), (1e25, 0)])
@pytest.mark.parametrize("k", [1, 7])
def test_the_float32_prefilter_changes_no_label(scale, offset, k):
    rng = np.random.default_rng(0)
    rows = (rng.integers(0, 3, (30_001, 5)) + 1e-8 * rng.normal(size=(30_001, 5))) * scale + offset  # all but tied
    rows[::3, 0] += 1e4 * scale
    for centers in ("mean", "minimizer"):
        model = nk.KMeans(k, metric="euclidean", centers=centers, n_init=1, max_iter=3, random_state=0).fit(rows)
        np.testing.assert_array_equal(model.labels_, model.transform(rows).argmin(axis=1))


@pytest.mark.parametrize("tol", [0, 1e-2])
def test_euclidean_kmeans_is_scikit_learns(tol):
    rows = np.random.default_rng(0).normal(size=(6000, 6)) * np.arange(1, 7)
    ours = nk.KMeans(5, metric="euclidean", init=rows[:5], tol=tol).fit(rows)
    theirs = KMeans(5, init=rows[:5], n_init=1, tol=tol).fit(rows)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("name", ["gower-codes", "heom-0.3", "heom-inf", "hvdm-1", "wvdm"])
def test_no_swap_betters_the_medoids(name, k):
    table, classes, metric = random_table(name, k)
    weights = np.random.default_rng(k).uniform(0.1, 3, 80)
    model = nk.KMedoids(k, metric=metric, n_init=1, min_overlap=0, random_state=0).fit(table, classes, weights)
    matrix = np.nan_to_num(model.metric_.pairwise(table), nan=1)
    assert model.inertia_ == pytest.approx(weights @ matrix[:, model.medoid_indices_].min(axis=1))
    missing = np.isnan(model.metric_.encode(table)).sum(axis=1)
    matrix_of_complete = matrix[:, missing == missing.min()]  # others need not be eligible
    for leaving in range(k):
        others = matrix[:, np.delete(model.medoid_indices_, leaving)].min(axis=1, initial=np.inf)
        assert (weights @ np.minimum(matrix_of_complete, others[:, None])).min() >= model.inertia_ * (1 - 1e-9)


def test_samples_come_close_to_the_whole_matrix():
    table, _, metric = random_table("gower-codes", 4, rows=2000)
    whole, sampled = (nk.KMedoids(5, metric=metric, sample_size=n, random_state=0).fit(table) for n in (2000, 400))
    assert sampled.inertia_ <= whole.inertia_ * 1.01


def test_online_labels_follow_their_shares():
    """The shares are rescaled many times on the way, as the rate is high."""
    rows = [[0.0, "a"], [0.1, "b"], [0.2, "b"], [0.1, "b"], [9.0, "c"], [9.1, "c"], [9.2, "c"], [9.3, "a"]]
    model = nk.NeuralGas(2, metric=nk.HEOM(scale=None), learning_rate=(1, 0.001), random_state=0).fit(rows)
    centres = sorted(model.cluster_centers_.tolist())
    assert centres == [[pytest.approx(0.1, abs=0.02), "b"], [pytest.approx(9.15, abs=0.02), "c"]]
