"""Adjusted neighbours, weights, and intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk


def houses(rows, seed=0):
    """Many weak effects that add up, and noise that grows with the area."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    X["area"], X["town"] = rng.uniform(0, 4, rows), rng.choice(list("abc"), rows)
    mean = X.iloc[:, :8].sum(axis=1) / 2 + 3 * X["area"] + 2 * (X["town"] == "a")
    return X, (mean + rng.normal(size=rows) * (0.1 + X["area"] ** 2 / 8)).to_numpy()


X, Y = houses(500)
NEW, NEW_Y = houses(1500, seed=1)


def classes(y):
    return np.array(["low", "middle", "high"])[np.digitize(y, [5, 9])]


@pytest.fixture(scope="module")
def regressor():
    return nk.KNeighborsRegressor().fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return nk.KNeighborsClassifier().fit(X, classes(Y))


def test_adjusting_recovers_effects_that_add_up(regressor, classifier):
    assert regressor.score(NEW, NEW_Y) > nk.KNeighborsRegressor(adjust=False).fit(X, Y).score(NEW, NEW_Y) + 0.02
    plain = nk.KNeighborsClassifier(adjust=False).fit(X, classes(Y))
    assert classifier.score(NEW, classes(NEW_Y)) > plain.score(NEW, classes(NEW_Y)) + 0.02


def test_adjusting_keeps_a_checkerboard():
    points = np.random.default_rng(0).random((4000, 2))
    y = np.floor(points * 8).sum(axis=1) % 2
    plain, adjusted = (nk.KNeighborsClassifier(adjust=each).fit(points[:3000], y[:3000]) for each in (False, "auto"))
    assert adjusted.score(points[3000:], y[3000:]) > plain.score(points[3000:], y[3000:]) - 0.02


def test_adjusted_targets_add_up_to_the_prediction(regressor):
    far = NEW[:20].assign(area=[-9, 9] * 10, x0=[-9, 9] * 10, x1=[-9, 9] * 10, x2=[-9, 9] * 10)
    for rows in NEW[:20], far:
        lines, predicted = regressor.explain(rows), regressor.predict(rows)
        assert_allclose((lines["share"] * lines["adjusted"]).groupby(lines["query"]).sum(), predicted)
        assert_allclose(lines.groupby("query")["share"].sum(), 1)
        assert Y.min() <= predicted.min() <= predicted.max() <= Y.max()
    own = lines[lines["neighbor"] >= 0]
    assert_array_equal(own["target"], Y[own["neighbor"]])


def test_the_column_behind_an_adjustment_is_named(regressor):
    lines = regressor.explain(X[:1].assign(x3=X["x3"][0] + 1))
    (line,) = lines[lines["neighbor"] == 0].itertuples()
    assert line.adjusted_for == "x3"
    assert line.adjusted - line.target == pytest.approx(0.5, abs=0.25)


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"metric": "gower", "class_weight": {"low": 3}}])
def test_shares_add_up_to_the_probabilities(options):
    model = nk.KNeighborsClassifier(**options).fit(X, classes(Y), sample_weight=X["area"])
    shares = model.explain(NEW[:20]).pivot_table("share", "query", "target", "sum", fill_value=0)
    assert_allclose(shares[model.classes_], model.predict_proba(NEW[:20]), atol=1e-12)


def test_the_plain_vote_has_no_adjustment(regressor):
    for model in nk.KNeighborsRegressor(adjust=False), nk.KNeighborsRegressor(metric="gower"):
        lines = model.fit(X, Y).explain(NEW[:5])
        assert "adjusted" not in lines
        assert_allclose((lines["share"] * lines["target"]).groupby(lines["query"]).sum(), model.predict(NEW[:5]))
    assert_array_equal(regressor.predict(None), nk.KNeighborsRegressor(adjust=False).fit(X, Y).predict(None))
    with pytest.raises(ValueError, match="needs the learned distance"):
        nk.KNeighborsRegressor(metric="gower", adjust=True).fit(X, Y)


def test_a_column_of_weight_zero_is_not_adjusted_for():
    model = nk.KNeighborsRegressor(metric=nk.LearnedDistance(weights={"area": 0})).fit(X, Y)
    assert_array_equal(model.predict(NEW[:9]), model.predict(NEW[:9].assign(area=0.0)))


def test_a_prediction_does_not_depend_on_the_other_queries_or_on_threads(regressor):
    assert_array_equal(regressor.predict(NEW)[1100:1103], regressor.predict(NEW[1100:1103]))
    assert_array_equal(regressor.predict(NEW), nk.KNeighborsRegressor(n_jobs=1).fit(X, Y).predict(NEW))


@pytest.mark.parametrize("copies", [1, 400])
def test_sample_weights_multiply_votes(copies):
    table, y, weights = [["a"], ["a"], ["a"], ["b"]] * copies, [1.0, 4.0, 100.0, 7.0] * copies, [1, 2, 0, 1] * copies
    model = nk.KNeighborsRegressor(2, metric="gower").fit(table, y, sample_weight=weights)
    assert_allclose(model.predict([["a"]]), [3.0])
    assert_allclose(model.predict(None)[0], (9 * copies - 1) / (3 * copies - 1) if copies > 1 else 15 / 3)
    model = nk.KNeighborsClassifier(2, metric="gower").fit(table, y, sample_weight=weights)
    assert_allclose(model.predict_proba([["a"]]), [[1 / 3, 2 / 3, 0, 0]])


def test_rows_of_weight_zero_teach_nothing():
    spoiled, weights = np.append(Y, 1e3 * Y[::-1]), np.repeat([1, 0], len(Y))
    model = nk.KNeighborsRegressor().fit(pd.concat([X, X]), spoiled, sample_weight=weights)
    assert model.score(NEW, NEW_Y) > 0.85


@pytest.mark.parametrize("weights", [[-1] * 500, [np.nan] * 500, [0] * 500, [1] * 3])
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        nk.KNeighborsRegressor().fit(X, Y, sample_weight=weights)


def test_class_weights_multiply_the_odds(classifier):
    weighted = nk.KNeighborsClassifier(class_weight={"high": 5}).fit(X, classes(Y)).predict_proba(NEW[:9])
    expected = classifier.predict_proba(NEW[:9]) * [5, 1, 1]
    assert_allclose(weighted, expected / expected.sum(axis=1, keepdims=True))
    with pytest.raises(ValueError, match="'hihg'"):
        nk.KNeighborsClassifier(class_weight={"hihg": 5}).fit(X, classes(Y))


@pytest.mark.parametrize("options", [{}, {"metric": "gower"}, {"metric": "gower", "n_neighbors": 9}])
def test_intervals_and_sets_cover(options):
    low, high = nk.KNeighborsRegressor(**options).fit(X, Y).predict_interval(NEW).T
    assert 0.86 < np.mean((low <= NEW_Y) & (high >= NEW_Y)) < 0.95
    model = nk.KNeighborsClassifier(**options).fit(X, classes(Y))
    sets = model.predict_set(NEW, coverage=0.95)
    assert 0.92 < (sets & (classes(NEW_Y)[:, None] == model.classes_)).any(axis=1).mean() < 0.985
    assert sets[np.arange(len(NEW)), model.predict_proba(NEW).argmax(axis=1)].all()


def test_intervals_are_wider_where_neighbours_disagree(regressor):
    widths = np.ptp(regressor.predict_interval(NEW), axis=1)
    assert widths[NEW["area"] > 3].mean() > 1.5 * widths[NEW["area"] < 1].mean()
    rng, drug = np.random.default_rng(0), np.repeat([["a"], ["b"]], 1000, axis=0)
    tied = nk.KNeighborsRegressor().fit(drug, rng.normal(size=2000) * np.repeat([1, 5], 1000))
    assert_allclose(np.ptp(tied.predict_interval([["a"], ["b"]]), axis=1), [3.29, 16.4], rtol=0.2)


@pytest.mark.parametrize("options", [{}, {"metric": "gower", "n_neighbors": 3}])
def test_intervals_cover_new_groups(options):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    visits = X.iloc[groups, :9] + rng.normal(0, 0.01, (1000, 9))
    model = nk.KNeighborsRegressor(**options).fit(visits, Y[groups] + rng.normal(0, 0.01, 1000), groups)
    low, high = model.predict_interval(NEW).T
    assert np.mean((low <= NEW_Y) & (high >= NEW_Y)) > 0.84


def test_coverage_is_a_share(regressor):
    with pytest.raises(ValueError, match=r"such as 0\.9"):
        regressor.predict_interval(NEW, 90)


@pytest.mark.parametrize("unit", [1e-200, 1e140])
def test_a_columns_unit_changes_nothing(regressor, unit):
    model = nk.KNeighborsRegressor().fit(X.assign(area=X["area"] * unit), Y)
    assert_allclose(model.predict(NEW.assign(area=NEW["area"] * unit)), regressor.predict(NEW), atol=0.01)
