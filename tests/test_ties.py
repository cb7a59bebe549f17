"""No answer depends on the order of the rows."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import nearkin as nk
from nearkin.engine import distinct
from nearkin.messages import NearkinWarning

PUBLISHED = [
    *("gower", "heom", "hvdm", "dvdm", "ivdm", "wvdm"),
    *("estabrook-rogers", "ichino-yaguchi", "coded-euclidean", "manhattan", "chebyshev"),
]


def coarse_table(rows, seed, metric="gower"):
    """A table with few distinct values, so that most distances tie."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(0, 7, rows) * 0.7, "visits": rng.poisson(1.5, rows).astype(float)})
    if metric not in ("manhattan", "chebyshev"):
        table["town"] = rng.choice(list("abc"), rows)
        table["size"] = pd.Categorical(rng.choice(list("SML"), rows), list("SML"), ordered=True)
    if metric in ("gower", "heom", "hvdm", "dvdm", "ivdm", "wvdm"):
        table = table.mask(rng.random(table.shape) < 0.1)
    return table, (table["age"].fillna(2) + rng.normal(0, 1.5, rows)).to_numpy()


def both_orders(model, table, y, groups=None):
    orders = np.argsort(y, kind="stable"), np.random.default_rng(1).permutation(len(y))
    fit = nk.KNNImputer.fit if isinstance(model, nk.KNNImputer) else None
    models = [type(model)(**model.get_params()) for _ in orders]
    for own, order in zip(models, orders, strict=True):
        own.fit(table.iloc[order], y[order], *([] if fit or groups is None else [groups[order]]))
    return models


@pytest.mark.parametrize("rows", [90, 1500])
@pytest.mark.parametrize("metric", PUBLISHED)
def test_shuffling_changes_no_answer(metric, rows):
    (table, numbers), queries = coarse_table(rows, 0, metric), coarse_table(200, 1, metric)[0]
    classes = np.digitize(numbers, [1.5, 3])
    for k, weights, groups in [
        (4, "uniform", None),
        ("auto", "distance", None),
        ("auto", "uniform", np.arange(rows) // 3),
    ]:
        one, other = both_orders(nk.KNeighborsClassifier(k, weights=weights, metric=metric), table, classes, groups)
        assert one.n_neighbors_ == other.n_neighbors_
        assert_allclose(one.predict_proba(queries), other.predict_proba(queries), atol=1e-12)
        assert_array_equal(one.predict(queries), other.predict(queries))
        if not one.metric_.needs_y:
            one, other = both_orders(nk.KNeighborsRegressor(k, weights=weights, metric=metric), table, numbers, groups)
            assert_allclose(one.predict(queries), other.predict(queries), atol=1e-12)
    if one.metric_.takes_missing:
        one, other = both_orders(nk.KNNImputer(4, metric=metric), table, classes)
        assert_frame_equal(one.transform(queries), other.transform(queries), rtol=1e-12)


def test_sorting_by_the_target_hardly_changes_the_learned_score():
    (table, numbers), (queries, truth) = coarse_table(3000, 0), coarse_table(3000, 1)
    one, other = both_orders(nk.KNeighborsClassifier(), table, numbers > 2)
    assert one.score(queries, truth > 2) == pytest.approx(other.score(queries, truth > 2), abs=0.015)
    assert one.predict_proba(queries)[:, 1].mean() == pytest.approx((truth > 2).mean(), abs=0.02)


def by_rank(distances):
    return np.tile([3.0, 2.0, 1.0], (len(distances), 1))


@pytest.mark.parametrize(("weights", "by_position"), [("uniform", [1, 1, 1]), (by_rank, [3, 2, 1])])
def test_a_shared_vote_is_the_mean_over_all_orders(weights, by_position):
    x, y = np.array([0, 1, 1, -1, 1, 2.0]), np.array([1, 2, 4, 8, 16, 32.0])
    firsts = [np.array(order)[np.argsort(abs(x[list(order)]), kind="stable")[:3]] for order in permutations(range(6))]
    expected = np.mean([np.average(y[first], weights=by_position) for first in firsts])
    model = nk.KNeighborsRegressor(3, weights=weights, metric="gower").fit(x[:, None], y)
    assert model.predict([[0]]) == pytest.approx([expected])


@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax", by_rank])
def test_holding_equal_rows_once_changes_nothing(monkeypatch, weights):
    table, numbers = coarse_table(1500, 0)

    def answers():
        options = {"n_neighbors": 3, "weights": weights, "metric": "gower"}
        classifier = nk.KNeighborsClassifier(**options).fit(table, numbers > 2)
        regressor = nk.KNeighborsRegressor(**options).fit(table, numbers)
        arrays = [method(X) for method in (classifier.predict_proba, regressor.predict) for X in (table, None)]
        frames = nk.KNNImputer(**options).fit_transform(table), classifier.explain(table), regressor.explain(table)
        return len(classifier._index.shard.values), [*arrays, *classifier.kneighbors(table)], frames

    slots, arrays, frames = answers()
    monkeypatch.setattr(distinct, "_FEW_ROWS", 2000)
    rows, plain_arrays, plain_frames = answers()
    assert slots < rows == len(table)
    for one, other in zip(arrays, plain_arrays, strict=True):
        assert_allclose(one, other, atol=1e-12)
    for one, other in zip(frames, plain_frames, strict=True):
        assert_frame_equal(one, other, rtol=1e-9)


def trial():
    """Risks of 3% and 4%, listed with the events first."""
    sizes = [600, 1200, 19_400, 28_800]
    return pd.DataFrame({"drug": np.repeat(list("abab"), sizes)}), np.repeat(["ill", "ill", "well", "well"], sizes)


@pytest.mark.parametrize("options", [{}, {"metric": "gower", "n_neighbors": 5}])
def test_a_stratum_gets_its_own_rate_and_a_short_explanation(options):
    model, queries = nk.KNeighborsClassifier(**options).fit(*trial()), pd.DataFrame({"drug": ["a", "b"]})
    assert model.predict_proba(queries)[:, 0] == pytest.approx([0.03, 0.04], abs=1e-5)
    lines = model.explain(queries)
    voters = lines[lines["neighbor"] >= 0]
    assert voters["count"].tolist() == [600, 19_400, 1200, 28_800]
    assert voters["neighbor"].tolist() == [0, 1800, 600, 21_200]
    assert_allclose(lines.pivot_table("share", "query", "target", "sum"), model.predict_proba(queries))


def test_the_regressors_explanation_adds_up():
    table, numbers = coarse_table(1500, 0)
    table.iloc[0] = None
    model = nk.KNeighborsRegressor(7, metric="gower").fit(table, numbers)
    lines = model.explain(table[:50])
    assert_allclose((lines["share"] * lines["target"]).groupby(lines["query"]).sum(), model.predict(table[:50]))


def test_a_stratum_is_filled_with_its_mode():
    table, y = trial()
    filled = nk.KNNImputer().fit(table.assign(y=y)).transform(pd.DataFrame({"drug": ["a", "b"], "y": None}))
    assert filled["y"].tolist() == ["well", "well"]


def test_compare_is_not_misled_by_a_sorted_table():
    table, y = trial()
    result = nk.compare(table[::50], y[::50], metrics=["gower"], n_neighbors=5, cv=3, repeats=1, progress=False)
    assert result.scores["accuracy"].min() > 0.9


def test_no_probability_is_zero_by_default():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = rng.random(2000) < 0.5 * (X[:, 0] > 1.5)
    assert nk.KNeighborsClassifier().fit(X, y).predict_proba(X).min() > 0
    assert nk.KNeighborsClassifier(5).fit(X, y).predict_proba(X).min() > 0
    assert nk.KNeighborsClassifier(5, weights="softmax").fit(X, y).predict_proba(X).min() == 0


def visits(seed):
    """Six visits of each patient, whose age in days never changes, and whose outcome is mostly chance."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(200), 6)
    age, severity = rng.integers(10_000, 30_000, 200), rng.normal(size=200)
    table = pd.DataFrame({"age": age[patient], "marker": severity[patient] + rng.normal(size=1200)})
    return table, (severity + rng.normal(size=200) > 0)[patient], patient


@pytest.mark.parametrize("named", [True, False])
def test_a_patients_visits_do_not_teach_each_other(named):
    (table, y, patient), (new, truth, _) = visits(0), visits(1)
    told = nk.KNeighborsClassifier().fit(table, y, patient)
    with pytest.warns(NearkinWarning, match="'id' is taken to say" if named else "Rows with the same 'age'"):
        found = nk.KNeighborsClassifier().fit(table.assign(id=patient) if named else table, y)
    assert found.n_neighbors_ >= 45
    errors = [np.square(model.predict_proba(new)[:, 1] - truth).mean() for model in (found, told)]
    assert errors[0] < errors[1] + 0.005 < 0.245


def test_compare_keeps_a_patients_visits_in_one_fold():
    table, y, patient = visits(0)
    options = {"metrics": ["gower"], "n_neighbors": 1, "cv": 3, "repeats": 1, "progress": False}
    with pytest.warns(NearkinWarning, match="belong together"):
        found = nk.compare(table.assign(patient_id=patient), y, **options)
    assert_frame_equal(found.scores, nk.compare(table, y, groups=patient, **options).scores)


def test_repeated_values_alone_make_no_groups(recwarn):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (2000, 2)).astype(float)
    nk.KNeighborsRegressor().fit(X, X.sum(axis=1) + rng.normal(0, 3, 2000))
    assert not recwarn


def test_a_category_that_is_ruled_out_stays_empty():
    rng = np.random.default_rng(0)
    dead = rng.random(400) < 0.3
    cause = np.where(dead & (rng.random(400) < 0.9), rng.choice(["heart", "lung"], 400), None)
    table = pd.DataFrame({"age": rng.normal(size=400), "dead": dead * 1, "cause": cause})
    with pytest.warns(NearkinWarning, match="'cause' where 'dead' is 0.*fill_all=True"):
        assert_array_equal(nk.KNNImputer().fit_transform(table)["cause"].notna(), dead)
    assert nk.KNNImputer(fill_all=True).fit_transform(table)["cause"].notna().all()
