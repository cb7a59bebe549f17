"""Filters, `similar`, `add` and `remove`, against the sorted matrix and against a new index."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

import nearkin as nk

FILTERS = [
    {"exact": "sex"},
    {"exact": ["sex", "ward"]},
    {"caliper": {"age": 5}},
    {"caliper": [{"age": 0, "weight": 2.5}, 0.3]},
    {"before": "admitted"},
    {"group": "patient"},
    {"exact": ["sex"], "caliper": {"age": 20}, "before": "admitted", "group": "patient"},
]


def visits(rows, seed=0, missing=0.0, coarse=False):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient": rng.integers(rows // 4 + 1, size=rows),
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "sex": rng.choice(["f", "m"], rows),
            "ward": rng.choice([f"w{n}" for n in range(3 if coarse else 90)], rows),
            "age": rng.integers(20, 23 if coarse else 90, rows),
            "weight": rng.integers(2, size=rows) if coarse else rng.normal(75, 10, rows).round(),
        }
    )
    table = table.mask(rng.random(table.shape) < missing)
    return table.assign(visit=[f"v{seed}-{n}" for n in range(rows)])


def allowed_matrix(search, queries, rows, where=None):
    """Return the distances, with NaN for the pairs that the filters rule out."""
    matrix = search.metric_.pairwise(queries, rows)
    allowed = np.ones(matrix.shape, bool) & (True if where is None else where)

    def both(name):
        return queries[name].to_numpy()[:, None], rows[name].to_numpy()

    for name in np.atleast_1d(search.exact or []):
        allowed &= np.equal(*both(name)) & rows[name].notna().to_numpy()
    for part in search.caliper if isinstance(search.caliper, list) else [search.caliper or {}]:
        if isinstance(part, float):
            allowed &= matrix <= part
        for name, width in {} if isinstance(part, float) else part.items():
            allowed &= abs(np.subtract(*both(name))) <= width
    if search.before:
        allowed &= np.greater(*both(search.before))
    if search.group:
        allowed &= np.not_equal(*both(search.group))
    if queries is rows:
        np.fill_diagonal(allowed, False)
    return np.where(allowed, matrix, np.nan)


def assert_lists(found, matrix, k):
    distances, positions = reference.ranking(matrix)
    assert_array_equal(found[0], distances[:, :k])
    assert_array_equal(found[1], np.where(np.isnan(distances), -1, positions)[:, :k])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", [{}, {"missing": 0.1}, {"coarse": True}], ids=str)
@pytest.mark.parametrize("metric", ["gower", nk.HEOM(3)], ids=str)
@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_filters_equal_the_masked_matrix(filters, metric, form):
    rows, queries, rng = visits(1500, **form), visits(120, 1, **form), np.random.default_rng(0)
    search = nk.NearestNeighbors(metric=metric, id="visit", min_overlap=0, **filters).fit(rows)
    for asked, k, share in (
        (queries, 5, 1),
        (queries, 40, 0.5),
        (queries[:3], 3, 0.5),
        (queries, 5, 0.01),
        (None, 2, 0.3),
    ):
        where = None if share == 1 else rng.random(len(rows)) < share
        matrix = allowed_matrix(search, rows if asked is None else asked, rows, where)
        assert_lists(search.kneighbors(asked, k, where=where), matrix, k)
        within = search.radius_neighbors(asked, radius := 0.25 if metric == "gower" else 1.0, where=where)[1]
        assert list(map(len, within)) == (matrix <= radius).sum(axis=1).tolist()


def test_a_mask_may_be_a_series_and_may_be_empty():
    rows = visits(300)
    search = nk.NearestNeighbors(id="visit", group="patient").fit(rows)
    expected = search.kneighbors(rows[:5], where=(rows.age > 50).to_numpy())
    for where in rows.age > 50, pl.Series(rows.age > 50), (rows.age > 50).tolist():
        assert_array_equal(search.kneighbors(rows[:5], where=where), expected)
    assert (search.kneighbors(rows[:5], where=rows.age > 500)[1] == -1).all()
    for where, message in ([True], "has 1 values"), (np.arange(300), "true or false"):
        with pytest.raises(nk.NearkinError, match=message):
            search.kneighbors(rows[:5], where=where)


def test_wrong_filters_are_named():
    rows = visits(50)
    for options, message in ({"exact": "gender"}, "unknown column"), ({"before": "sex"}, "is nominal|has the text"):
        with pytest.raises(nk.NearkinError, match=message):
            nk.NearestNeighbors(id="visit", **options).fit(rows)
    search = nk.NearestNeighbors(id="visit", group="patient").fit(rows)
    with pytest.raises(nk.NearkinError, match="'patient' was there at fit"):
        search.kneighbors(rows.drop(columns="patient"))
    with pytest.raises(nk.NearkinError, match="Call fit again"):
        search.set_params(exact="sex").kneighbors(rows)


def test_filters_on_dask():
    import dask
    import dask.dataframe as dd

    rows, where = visits(600), np.arange(600) % 3 > 0
    here = nk.NearestNeighbors(id="visit", **FILTERS[-1]).fit(rows)
    with dask.config.set({"scheduler": "synchronous", "nearkin.shard-size": "8 kB"}):
        there = nk.NearestNeighbors(id="visit", **FILTERS[-1]).fit(dd.from_pandas(rows, 4))
        for asked in rows[:40], None:
            assert_array_equal(dask.compute(*there.kneighbors(asked, where=where)), here.kneighbors(asked, where=where))
        with pytest.raises(TypeError, match="not on Dask"):
            there.add(rows)


PATIENTS = {
    "visit": ["a1", "a2", "b1", "c1"],
    "patient": ["a", "a", "b", "c"],
    "age": [61, 62, 64, 35],
    "smoker": ["no", "no", "yes", None],
    "distance": [1.5, 1.5, 1.5, 9.0],
    "seen": [dt.date(2024, 1, day) for day in (1, 2, 3, 4)],
}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_similar_shows_ids_cells_and_reasons(frame):
    search = nk.NearestNeighbors(2, id="visit", group="patient", before="seen").fit(table := frame(PATIENTS))
    query = {"patient": "a", "age": 62, "smoker": "no", "distance": 1.5, "seen": "2024-02-01"}
    for asked in query, pd.Series(query), [query]:
        found = search.similar(asked)
        assert type(found) is (pl.DataFrame if frame is dict else frame)
        assert list(found.columns[:4]) == ["query", "rank", "neighbor", "distance"]
        assert [list(found[name]) for name in ("neighbor", "age", "distance_2", "why")] == [
            ["b1", "c1"],
            [64, 35],
            [1.5, 9.0],
            ["smoker yes vs no", "distance 9 vs 1.5; age 35 vs 62"],
        ]
    own = search.similar()
    assert list(zip(own["query"], own["neighbor"], strict=True)) == [
        ("b1", "a2"),
        ("b1", "a1"),
        ("c1", "a1"),
        ("c1", "a2"),
    ]
    assert not len(search.similar(query | {"seen": "2001-01-01"}))
    assert_allclose(np.asarray(search.metric_.explain(query, table))[:3, 0], np.array([1, 0, 2]) / 29 / 3)


def test_similar_does_not_follow_changes_to_the_table():
    table = pd.DataFrame(PATIENTS)
    search = nk.NearestNeighbors(1, id="visit").fit(table)
    before = search.similar(table[:1])
    table.loc[1, "age"] = 0
    assert search.similar(table[:1]).equals(before)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("filters", [{}, FILTERS[-1]], ids=["plain", "filtered"])
def test_adding_and_removing_equal_a_new_index(filters):
    rows, queries, rng = visits(3000, missing=0.05), visits(50, 1), np.random.default_rng(0)
    search, alive, count = (
        nk.NearestNeighbors(id="visit", min_overlap=0, **filters).fit(rows[:2000]),
        np.ones(3000, bool),
        2000,
    )
    for size in 1, 1, 300, 2, 0, 600, 96:
        search.add(rows.iloc[count] if size == 1 else rows[count : count + size])
        alive[gone := rng.integers(count := count + size, size=150)] = False
        search.remove(gone)
        assert_lists(search.kneighbors(queries), allowed_matrix(search, queries, rows[:count], alive[:count]), 5)
    shown = search.similar(queries)
    assert_array_equal(shown["age"], rows.set_index("visit").age[shown["neighbor"]])
    assert pickle.loads(pickle.dumps(search)).similar(queries).equals(shown)
    matrix = np.where(alive[:, None], allowed_matrix(search, rows, rows, alive), np.nan)
    assert_lists(search.kneighbors(), matrix, 5)
    assert list(map(len, search.radius_neighbors(radius=0.2)[1])) == (matrix <= 0.2).sum(axis=1).tolist()


def test_a_failed_change_leaves_the_model_whole():
    search = nk.NearestNeighbors(1, id="visit").fit(PATIENTS)
    for change in (
        lambda: search.add({"age": "old"}),
        lambda: search.remove([1, 4]),
        lambda: search.remove([True, False]),
        lambda: search.remove(range(4)),
    ):
        with pytest.raises(nk.NearkinError):
            change()
    assert search.kneighbors(PATIENTS)[1].ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("estimator", [nk.KNeighborsClassifier, nk.KNeighborsRegressor])
def test_predictors_equal_a_new_one(estimator, coarse):
    rng, columns = np.random.default_rng(0), ["sex", "ward", "age", "weight"]
    X, queries = visits(3000, coarse=coarse)[columns], visits(60, 1, coarse=coarse)[columns]
    y, weights = rng.integers(1, 4, 3000), np.append(np.ones(2500), rng.integers(3, size=500))
    y[-3:] = 0  # a new class
    frozen, alive = FrozenEstimator(nk.Gower().fit(X)), rng.random(3000) < 0.7
    model = estimator(7, metric=frozen).fit(X[:2000], y[:2000]).remove(np.flatnonzero(~alive[:2000]))
    model.add(X.iloc[2000], y[2000]).add(X[2001:2500], y[2001:2500]).add(X[2500:], y[2500:], weights[2500:])
    model.remove(np.flatnonzero(~alive))
    new, method = (
        estimator(7, metric=frozen).fit(X, y, None, weights * alive),
        getattr(estimator, "predict_proba", estimator.predict),
    )
    assert_allclose(method(model, queries), method(new, queries), atol=1e-12)
    assert_allclose(method(model, None)[alive], method(new, None)[alive], atol=1e-12)
    assert alive[model.explain(queries)["neighbor"]].all()
    assert alive[model.kneighbors(queries)[1]].all()


def test_adjusted_predictors_learn_from_added_rows():
    X = visits(900)[["sex", "age", "weight"]]
    y = np.where(X.age > 50, "old", "young")
    model, query = nk.KNeighborsClassifier().fit(X, y), X[X.age < 30][:1]
    before = model.predict_proba(query)
    assert model.add(query.iloc[[0] * 400], ["old"] * 400).predict_proba(query)[0, 0] > 0.9
    assert_allclose(model.remove(range(900, 1300)).predict_proba(query), before)
    with pytest.raises(nk.NearkinError, match="without the class 'new'"):
        model.add(query, ["new"])
