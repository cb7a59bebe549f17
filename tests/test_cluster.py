"""The three clusterers: worked examples, known traps, and what they promise on any table."""

import datetime as dt
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk
from nearkin.engine.clustering.centres import MEAN, Centring
from nearkin.engine.clustering.gas import OnlineGas
from nearkin.engine.clustering.points import Points

ESTIMATORS = {
    "kmeans": nk.KMeans,
    "kmedoids": nk.KMedoids,
    "sampled": lambda k, **options: nk.KMedoids(k, sample_size=5, **options),
    "online": lambda k, **options: nk.NeuralGas(k, max_iter=500, **options),
    "batch": lambda k, **options: nk.NeuralGas(k, algorithm="batch", max_iter=8, **options),
}
each_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)


def column(*values):
    return np.array(values, float)[:, None]


@pytest.fixture(scope="module")
def penguins():
    return nk.datasets.load_penguins("pandas").drop(columns="species")


@parametrize_with_checks(
    [nk.KMeans(3, n_init=2), nk.KMedoids(3, n_init=2), nk.NeuralGas(3, max_iter=1000)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "random starts differ between repeated and weighted rows"
    },
)
def test_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("p", "centre", "cost"), [(0.5, 1, 8.4495), (1, 3, 20), (2, 4, 80), (3, 4.3, 356.6)])
def test_worked_centres(p, centre, cost):
    model = nk.KMeans(1, metric=nk.Minkowski(p)).fit(column(0, 1, 1, 5, 7, 10))
    assert model.cluster_centers_[0, 0] == pytest.approx(centre, abs=1e-9)
    assert model.inertia_ == pytest.approx(cost, abs=1e-4)


def test_mean_under_a_fractional_norm():
    model = nk.KMeans(1, metric=nk.Minkowski(0.5), centers="mean").fit(column(0, 1, 1, 5, 7, 10))
    assert (model.cluster_centers_[0, 0], model.inertia_) == pytest.approx((4, 10.6456), abs=1e-4)


def test_worked_online_step():
    rows = column(1)
    points = Points(nk.Minkowski().fit(rows).plan_, rows, np.ones(1))
    gas = OnlineGas(Centring(points, np.array([MEAN]), points.weights, 2), column(0, 3))
    gas.update(np.array([0]), np.array([0.5]), np.array([1.0]))
    assert gas.centres.ravel() == pytest.approx([0.5, 2.6321], abs=1e-4)


@pytest.mark.parametrize("neighborhood", [0.01, 1.0, 3.0, 100.0])
@pytest.mark.parametrize("count", [64, 65, 300])
def test_many_prototypes_are_pulled_by_their_rank_and_the_first_wins_a_tie(count, neighborhood):
    start = np.random.default_rng(0).integers(1, 90, count).astype(float)
    rows = column(0, 1)
    cloud = Points(nk.Minkowski().fit(rows).plan_.with_missing(False), rows, np.ones(2))
    gas = OnlineGas(Centring(cloud, np.array([MEAN]), cloud.weights, count), column(*start))
    gas.update(np.array([0]), np.array([0.5]), np.array([neighborhood]))
    pulls = 0.5 * np.exp(-start.argsort(kind="stable").argsort() / neighborhood)
    assert gas.centres.ravel() == pytest.approx(start * (1 - pulls), rel=1e-12)


def test_worked_batch_epoch():
    model = nk.NeuralGas(2, metric="euclidean", algorithm="batch", init=column(0, 3), max_iter=1, neighborhood=(1, 1))
    assert model.fit(column(0, 1, 4)).cluster_centers_.ravel() == pytest.approx([1.0438, 2.5164], abs=1e-4)


def test_a_remote_prototype_still_moves_in_a_batch():
    rows, start = column(*range(20)), column(*range(11), 1000)
    gas = nk.NeuralGas(12, metric="euclidean", algorithm="batch", init=start, max_iter=1, neighborhood=(0.01, 0.01))
    assert gas.fit(rows).cluster_centers_[-1, 0] == pytest.approx(9.5)


@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_an_empty_cluster_restarts_at_the_farthest_row(metric):
    model = nk.KMeans(2, metric=metric, init=column(1, 100)).fit(column(0, 1, 2, 10))
    assert model.cluster_centers_.ravel().tolist() == [1, 10]


@each_estimator
@pytest.mark.parametrize("metric", ["gower", "heom"])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_copies_leave_no_cluster_empty(make, metric, init):
    rows = [[0, "a"]] * 5 + [[1, "a"], [9, "b"]]
    for seed in range(10):
        labels = make(3, metric=metric, init=init, n_init=1, random_state=seed).fit_predict(rows)
        assert sorted(np.bincount(labels)) == [1, 1, 5]
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        make(4, metric=metric, init=init).fit(rows)


@pytest.mark.parametrize("make", [nk.KMeans, nk.KMedoids])
@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_centres_are_in_the_tables_own_terms(make, metric):
    table = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22], "kind": list("aaabbb")})
    model = make(2, metric=metric, random_state=0).fit(table)
    assert model.cluster_centers_.sort_values("x").to_dict("list") == {"x": [1, 21], "kind": ["a", "b"]}
    assert list(model.cluster_centers_) == ["x", "kind"]
    assert model.predict(pd.DataFrame({"kind": ["b"], "x": [19]}))[0] == model.labels_[4]


def test_centres_undo_every_recoding():
    days = [dt.datetime(2024, 1, day) for day in (1, 3, 9)]
    table = pd.DataFrame({"day": days, "dose": [1, 10, 1000], "size": list("SML"), "code": [10, 30, 30]})
    kinds = {"dose": "logratio", "size": list("SML"), "code": "nominal"}
    centre = nk.KMeans(1, metric=nk.Gower(kinds=kinds, scale="rank")).fit(table).cluster_centers_
    assert centre.iloc[0].tolist() == [days[1], pytest.approx(10), "M", 30]


def test_unused_columns_keep_their_place_in_an_array():
    rows = np.array([[7, 0.0], [8, 1], [9, 10], [6, 11]])
    model = nk.KMeans(2, metric=nk.Gower(kinds={0: "ignore"}), random_state=0).fit(rows)
    assert np.isnan(model.cluster_centers_[:, 0]).all()
    assert model.predict(model.cluster_centers_).tolist() == [0, 1]


@each_estimator
@pytest.mark.parametrize("metric", [nk.Gower(), nk.HEOM(0.5), nk.HEOM(3), nk.EstabrookRogers()], ids=repr)
def test_the_attributes_agree(make, metric, penguins):
    model = pickle.loads(pickle.dumps(make(4, metric=metric, n_init=2, random_state=1).fit(penguins)))
    found = model.transform(penguins)
    expected = np.nan_to_num(model.metric_.pairwise(penguins, model.cluster_centers_), nan=1)
    power = 1 if isinstance(model, nk.KMedoids) else model.metric_.plan_.p
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(model.labels_, found.argmin(axis=1))
    np.testing.assert_array_equal(model.labels_, model.predict(penguins))
    assert model.inertia_ == pytest.approx((found.min(axis=1) ** power).sum()) == -model.score(penguins)


@each_estimator
def test_predict_under_another_distance(make, penguins):
    model, other = make(4, random_state=0).fit(penguins), nk.HEOM(0.3, scale="std").fit(penguins)
    labels = model.predict(penguins, metric=other)
    np.testing.assert_array_equal(labels, other.pairwise(penguins, model.cluster_centers_).argmin(axis=1))
    assert (labels != model.labels_).any()
    with pytest.raises(ValueError, match="takes a fitted distance"):
        model.predict(penguins, metric="heom")


def test_a_centre_between_levels_stays_there_under_an_equal_distance():
    rows, metric = column(0, 0, 1, 2, 3, 3, 3, 4), nk.HEOM(kinds=["ordinal"])
    model = nk.KMeans(2, metric=metric, init=column(0, 3)).fit(rows)
    assert model.predict(column(1.6), metric=metric.fit(rows)) == model.predict(column(1.6)) == 0


@pytest.mark.parametrize(
    "model",
    [
        nk.KMeans(20, metric="euclidean", n_init=1, max_iter=5),
        nk.KMeans(4, n_init=2, max_iter=2),
        nk.KMedoids(4, sample_size=300),
        nk.NeuralGas(20, algorithm="batch", max_iter=2),
    ],
    ids=repr,
)
def test_threads_change_nothing(model):
    rows = np.random.default_rng(0).normal(size=(120_000 if model.metric == "euclidean" else 20_000, 20))
    one, three = (model.set_params(n_jobs=n, random_state=0).fit(rows).cluster_centers_ for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@each_estimator
def test_rows_of_no_weight_get_a_label_but_no_say(make):
    weights = [1, 1, 1, 1, 0]
    model = make(2, metric="manhattan", random_state=0).fit(column(0, 1, 10, 11, 1000), sample_weight=weights)
    assert model.labels_[0] == model.labels_[1] != model.labels_[2] == model.labels_[3] == model.labels_[4]
    assert model.cluster_centers_.max() <= 11


@pytest.mark.parametrize("p", [0.5, 1, 2, 3])
def test_weights_are_repeats(p, penguins):
    table, repeats = penguins.dropna(), np.random.default_rng(0).integers(1, 4, 333)
    model = nk.KMeans(3, metric=nk.HEOM(p), init=table.iloc[[0, 150, 300]])
    weighted = model.fit(table, sample_weight=repeats).inertia_
    assert weighted == pytest.approx(model.fit(table.loc[table.index.repeat(repeats)]).inertia_)


def test_an_outlier_that_leaves_a_cluster_leaves_no_trace():
    model = nk.KMeans(2, metric="euclidean", init=column(0, 2.5e18)).fit(column(0.1, 0.2, 0.6, 1e18, 1.3e18))
    assert model.cluster_centers_.ravel() == pytest.approx([0.3, 1.15e18])


def test_a_large_power_does_not_overflow():
    model = nk.KMeans(2, metric=nk.Minkowski(200), random_state=0).fit(column(0, 1000, 5000, 90_000, 99_000))
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx([2500, 94_500])


def test_a_nearly_empty_row_is_no_medoid():
    rows = np.random.default_rng(0).random((60, 6))
    rows[0, 1:], rows[0, 0] = math.nan, 0.5
    assert 0 not in nk.KMedoids(2, metric="gower", min_overlap=0, random_state=0).fit(rows).medoid_indices_


@pytest.mark.parametrize("sample_size", [None, 150])
@pytest.mark.parametrize("metric", ["auto", "gower", nk.HEOM(scale="std")], ids=repr)
def test_medoids_are_as_complete_as_their_clusters_allow(metric, sample_size):
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    rows = rng.normal(size=(600, 10)) + 9 * (np.arange(10) % 4 == groups[:, None])
    rows[:, 3:][rng.random((600, 7)) < 0.12] = math.nan
    rows[groups == 2, 7] = math.nan  # never measured in this group
    model = nk.KMedoids(3, metric=metric, sample_size=sample_size, random_state=0).fit(rows)
    assert {groups[row]: np.isnan(rows[row]).sum() for row in model.medoid_indices_} == {0: 0, 1: 0, 2: 1}
    np.testing.assert_array_equal(model.predict(rows), model.labels_)


@pytest.mark.parametrize("metric", [nk.ClusterDistance, nk.Gower])
@pytest.mark.parametrize("estimator", [nk.KMeans, nk.NeuralGas])
def test_centres_take_an_asymmetric_column_as_a_category(estimator, metric):
    rng, groups = np.random.default_rng(0), np.arange(200) % 2
    table = pd.DataFrame({"x": rng.normal(size=200) + 6 * groups, "cat": rng.random(200) < 0.05 + 0.9 * groups})
    found, expected = (
        estimator(2, metric=metric(kinds={"cat": kind}), random_state=0).fit(table)
        for kind in ("asymmetric", "nominal")
    )
    np.testing.assert_array_equal(found.transform(table), expected.transform(table))
    assert sorted(found.cluster_centers_["cat"]) == [False, True]


@pytest.mark.parametrize("sample_size", [None, 100])
def test_precomputed_distances_give_the_same_medoids(sample_size, penguins):
    options = {"n_clusters": 5, "sample_size": sample_size, "min_overlap": 0, "random_state": 0}
    penguins = penguins.dropna()  # a matrix doesn't say which rows are complete
    direct, matrix = nk.KMedoids(metric="gower", **options).fit(penguins), nk.Gower().fit(penguins).pairwise(penguins)
    given = nk.KMedoids(metric="precomputed", **options).fit(matrix)
    np.testing.assert_array_equal(given.medoid_indices_, direct.medoid_indices_)
    np.testing.assert_array_equal(given.predict(matrix[:9]), direct.labels_[:9])
    np.testing.assert_array_equal(given.transform(matrix[:9]), direct.transform(penguins[:9]))


@pytest.mark.parametrize("metric", ["hvdm", "ivdm", "learned"])
def test_medoids_take_distances_that_need_classes(metric):
    table = nk.datasets.load_penguins("pandas")
    species = table.pop("species")
    assert nk.class_recovery(species, nk.KMedoids(3, metric=metric, random_state=0).fit_predict(table, species)) > 0.6


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nk.KMeans(2, metric="hvdm"), "column 'kind', which HVDM compares by class profiles"),
        (nk.KMeans(2, metric=nk.HEOM(math.inf)), "centers='mean'"),
        (nk.KMeans(5), "only n_samples=4 rows"),
        (nk.KMeans(0), "n_clusters must be"),
        (nk.KMeans(2, init="randon"), "Did you mean 'random'"),
        (nk.KMeans(2, init=[[1, "a", 0]]), "init has 1 rows"),
        (nk.KMedoids(2, init=[0, 9]), "positions of 2 rows"),
        (nk.KMedoids(2, metric="precomputed"), "matrix of distances"),
        (nk.NeuralGas(2, learning_rate=0.1), "a pair"),
        (nk.NeuralGas(2, learning_rate=(2, 0.1)), "at most 1"),
    ],
)
def test_errors_name_their_cause(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"x": [0, 1, 5, 6], "kind": list("aabb"), "flag": [0, 1, 0, 1]}), [0, 0, 1, 1])


def test_a_fit_on_distances_forgets_the_table_before_it():
    model = nk.KMedoids(2).fit({"x": [0, 1, 9]})
    model.set_params(metric="precomputed").fit(1 - np.eye(3))
    assert not {"metric_", "feature_names_in_"} & vars(model).keys()
