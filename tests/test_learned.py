"""The learned distance, and the estimators that use it by default."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import CASES

import nearkin as nk
from nearkin.distances.learned.warps import Warps
from nearkin.features.summary import Observed
from nearkin.table import Field


def patients(rows, seed=0, noise=0):
    """A risk that depends on a threshold in `dose` and on `ward`, and on nothing else."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"dose": rng.lognormal(size=rows), "ward": rng.choice(list("abcdefgh"), rows)})
    risk = 2.0 * (table["dose"] > 1) + 1.5 * table["ward"].isin(list("aceg")) + rng.normal(0, 0.3, rows)
    for at in range(noise):
        table[f"noise{at}"] = rng.normal(size=rows) if at % 2 else rng.choice(list("uvwxyz"), rows)
    return table, risk


@pytest.mark.parametrize(("estimator", "least"), [(nk.KNeighborsClassifier, 0.9), (nk.KNeighborsRegressor, 0.85)])
def test_noise_and_identifiers_do_not_fool_it(estimator, least):
    table, y = patients(1200, noise=30)
    y = y if estimator is nk.KNeighborsRegressor else np.digitize(y, [0.75, 2.75])
    table["serial"] = [f"s{row % 1100}" for row in range(1200)]
    metric = nk.LearnedDistance(kinds={"serial": "nominal"})
    model = estimator(metric=metric).fit(table[:600], y[:600])
    weights = pd.Series(model.metric_.weights_)
    assert model.score(table[600:], y[600:]) > least
    assert weights.drop(["dose", "ward"]).max() < weights[["dose", "ward"]].min() / 5
    assert (
        estimator(metric=nk.Gower(kinds=metric.kinds)).fit(table[:600], y[:600]).score(table[600:], y[600:])
        < least - 0.15
    )


def test_columns_that_only_tell_together():
    table = np.random.default_rng(0).random((1000, 12))
    y = (table[:, 0] > 0.5) ^ (table[:, 1] > 0.5)
    assert nk.KNeighborsClassifier().fit(table[:700], y[:700]).score(table[700:], y[700:]) > 0.95


def test_curves_and_profiles_follow_the_target():
    table, risk = patients(1000)
    learned = nk.LearnedDistance().fit(table, risk)
    across, beside, alike, unlike = learned.paired(
        [[0.7, "a"], [2, "a"], [2, "a"], [2, "a"]], [[1.4, "a"], [9, "a"], [2, "c"], [2, "b"]]
    )
    assert across > 3 * beside
    assert unlike > 2 * alike


def test_the_slopes_of_the_curves_are_their_derivatives():
    rng = np.random.default_rng(0)
    columns = [np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(size=200)), rng.integers(0, 4, 200) * 1.0]
    warps = Warps([Observed(Field("x", 0, "quantitative"), values) for values in columns], 208)
    at, direction, by_cell = rng.normal(size=warps.shape), rng.normal(size=warps.shape), rng.normal(size=(2, 208))
    change = (warps.features(at + 1e-6 * direction) - warps.features(at - 1e-6 * direction)) / 2e-6
    assert np.vdot(warps.slopes(at, by_cell), direction) == pytest.approx(np.vdot(by_cell, change), rel=1e-6)


@pytest.mark.parametrize(("seed", "rows"), [(0, 2), (1, 9), (2, 300), (3, 1200)])
def test_search_is_exact_and_explained_with_missing_values_and_unseen_labels(seed, rows):
    fitted, classes, queries, settings = CASES["gower-codes"].sample(seed, rows, 60, 12, 0.15)
    y = classes if seed % 2 else np.random.default_rng(seed).normal(size=rows)
    search = nk.NearestNeighbors(2, metric=nk.LearnedDistance(**settings)).fit(fitted, y)
    distances, positions = reference.ranking(search.metric_.pairwise(queries, fitted))
    assert np.isfinite(distances).all()
    assert_array_equal(search.kneighbors(queries), (distances[:, :2], positions[:, :2]))
    nearest = {name: [values[at] for at in positions[:, 0]] for name, values in fitted.items()}
    assert_allclose(search.metric_.explain(queries, nearest).sum(axis=1), distances[:, 0], atol=1e-12)


def test_missingness_can_predict_the_target():
    table, _ = patients(400, noise=2)
    y = np.arange(400) % 3 == 0
    table["dose"] = table["dose"].mask(y)
    assert nk.KNeighborsClassifier().fit(table[:300], y[:300]).score(table[300:], y[300:]) == 1


def test_many_classes_and_rare_ones():
    rng = np.random.default_rng(0)
    y = np.append(rng.integers(0, 60, 1500), 99)
    table = pd.DataFrame(
        {"tens": (y // 10).astype(str), "units": y % 10 + rng.normal(0, 0.1, 1501), "x": rng.random(1501)}
    )
    model = nk.KNeighborsClassifier().fit(table[300:], y[300:])
    assert model.score(table[:300], y[:300]) > 0.97
    assert model.predict(table[-1:]) == 99


def test_results_repeat_on_any_number_of_threads():
    table, risk = patients(3000, noise=8)
    one, three = (nk.KNeighborsRegressor(n_jobs=jobs).fit(table, risk) for jobs in (1, 3))
    assert one.metric_.weights_ == three.metric_.weights_
    assert_array_equal(pickle.loads(pickle.dumps(one)).predict(table[:50]), three.predict(table[:50]))


def test_the_unit_of_the_target_changes_nothing():
    table, risk = patients(300)
    small, large = (nk.LearnedDistance().fit(table, risk * unit).weights_ for unit in (2.0**-40, 2.0**40))
    assert small == pytest.approx(large)


def test_tables_and_targets_that_tell_nothing():
    assert nk.KNeighborsClassifier().fit([[1, "a"]], ["only"]).predict([[2, "b"]]) == "only"
    assert nk.KNeighborsRegressor().fit([[1], [1], [1]], [4, 4, 4]).predict([[None]]) == 4


def test_groups_keep_a_patients_visits_from_flattering_the_fit():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 5)
    table = pd.DataFrame({"height": rng.normal(size=150)[patient], "marker": rng.normal(size=150)[patient]})
    y = (table["marker"] + rng.normal(size=150)[patient]) > 0
    alone = np.arange(len(y))
    plain, grouped = (nk.KNeighborsClassifier(metric="gower").fit(table, y, groups=g) for g in (alone, patient))
    assert plain.n_neighbors_ < 5 < 20 < grouped.n_neighbors_
    plain, grouped = (nk.KNeighborsClassifier().fit(table, y, groups=g).metric_.weights_ for g in (alone, patient))
    assert grouped["height"] < plain["height"] / 5


@pytest.mark.parametrize("metric", ["hvdm", "dvdm"])
def test_k_is_not_chosen_by_profiles_that_know_the_answer(metric):
    rng = np.random.default_rng(0)
    table, y = {"code": [f"c{code}" for code in rng.integers(0, 900, 600)], "x": rng.random(600)}, rng.random(600) < 0.4
    assert nk.KNeighborsClassifier(metric=metric).fit(table, y).n_neighbors_ > 20


@pytest.mark.parametrize("estimator", [nk.KNeighborsClassifier, nk.KNeighborsRegressor])
def test_votes_are_counted_a_block_at_a_time(estimator, monkeypatch):
    table, risk = patients(3000)
    model = estimator(255, metric="gower").fit(table, risk.round())
    expected = model.predict(table), model.predict(None)
    monkeypatch.setattr("nearkin.neighbors.ties._SLOTS_AT_ONCE", 255 * 70)
    tracemalloc.start()
    found = model.predict(table), model.predict(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < 8 * 255 * len(table) / 2
    assert model.predict(table[:0]).shape == (0,)


def test_explanations_add_up_to_the_predictions():
    table, risk = patients(300)
    classifier = nk.KNeighborsClassifier(adjust=False).fit(table, np.where(risk > 2, "high", "low"))
    lines = classifier.explain(table[:5])
    assert list(lines) == ["query", "rank", "neighbor", "distance", "target", "share", "count"]
    shares = lines.pivot_table("share", "query", "target", "sum", fill_value=0)
    assert_allclose(shares, classifier.predict_proba(table[:5]))
    first = lines[(lines["query"] == 0) & (lines["neighbor"] >= 0)]
    assert_allclose(
        first["share"] / first["share"].sum(), np.exp(-first["distance"]) / np.exp(-first["distance"]).sum()
    )

    regressor = nk.KNeighborsRegressor(4, metric="gower", weights=lambda d: 1 / (1 + d)).fit(table, risk)
    lines = regressor.explain(table[:5])
    assert_array_equal(lines["target"], risk[lines["neighbor"]])
    assert_allclose((lines["share"] * lines["target"]).groupby(lines["query"]).sum(), regressor.predict(table[:5]))


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (nk.KNeighborsClassifier(), [0.5, 1.5, 2], "continuous.*KNeighborsRegressor"),
        (nk.KNeighborsClassifier(), ["a", None, "b"], "first in row 1"),
        (nk.KNeighborsClassifier(), ["a", "b"], "3 rows, but y has 2"),
        (nk.KNeighborsClassifier(weights="softmx"), list("aab"), "Did you mean 'softmax'"),
        (nk.KNeighborsClassifier("best"), list("aab"), "'auto'"),
        (nk.KNeighborsRegressor(), list("aab"), "KNeighborsClassifier"),
        (nk.KNeighborsRegressor(metric="hvdm"), [1, 2, 3], "classes, not numbers"),
    ],
)
def test_bad_targets_and_settings(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([[1], [2], [3]], y)
