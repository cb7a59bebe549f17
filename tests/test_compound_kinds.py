"""Cycles, locations, intervals, sets and text: their formulas, their search, their inference, and each estimator."""

import datetime as dt
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import FRUIT, KINDS, compound_table
from sklearn.frozen import FrozenEstimator

import nearkin as nk

METRICS = [nk.Gower(), nk.HEOM(), nk.HEOM(1), nk.HEOM(0.5), nk.HEOM(3), nk.HEOM(math.inf), nk.IchinoYaguchi(gamma=0.2)]


def alone(name, table):
    """Return one compound's columns and kinds."""
    return table[list(getattr(KINDS[name], "columns", [name]))], {name: KINDS[name]}


def diffs(formula, *columns):
    cells = list(zip(*columns, strict=True))
    return np.array([[formula(*a, *b) for b in cells] for a in cells])


def test_the_worked_examples():
    pulses = {"low": [1, 3], "high": [4, 8]}
    for gamma, phi in (0.5, 3), (0, 6):
        distance = nk.IchinoYaguchi(gamma=gamma, kinds={"pulse": nk.Interval("low", "high")})
        assert distance.fit(pulses).condensed(pulses) == pytest.approx([phi / 7])
    sets = {"s": [["a", "b"], ["b", "c"]]}
    assert nk.IchinoYaguchi().fit(sets).condensed(sets) == pytest.approx([1 / 3])
    assert nk.Gower().fit(sets).condensed(sets) == pytest.approx([2 / 3])
    points = {"level": ["low", "high"], "site": ["a", "b"]}
    distance = nk.IchinoYaguchi(1, gamma=0, kinds={"level": ["low", "mid", "high"]}).fit(points)
    assert distance.condensed(points) == pytest.approx([3 / 3 + 2 / 2])


def test_a_cycle_is_compared_the_shorter_way_round():
    table, kinds = alone("hour", compound_table(0, 60))
    table = table + np.resize([0, 24, -48], (60, 1))
    assert_allclose(
        nk.Gower(kinds=kinds).fit(table).pairwise(table), diffs(reference.cyclic(24), table.hour), atol=1e-14
    )


def test_locations_are_compared_by_great_circles():
    table, kinds = alone("place", compound_table(0, 60))
    table.iloc[:6] = [[90, 10], [90, -70], [0, 180], [0, -180], [0, 0], [1e-7, 359.9999999]]
    km = diffs(reference.great_circle, table.lat, table.lon)
    assert_allclose(nk.Minkowski(kinds=kinds).fit(table).pairwise(table), km, rtol=1e-12, atol=1e-9)
    for rows in slice(None), (table.lat > 30) & (table.lon > 90):
        some = km[rows][:, rows]
        assert_allclose(nk.Gower(kinds=kinds).fit(table[rows]).pairwise(table[rows]), some / some.max(), atol=1e-12)


@pytest.mark.parametrize("gamma", [0, 0.2, 0.5])
def test_intervals_follow_ichino_and_yaguchi(gamma):
    table, kinds = alone("pulse", compound_table(0, 60))
    expected = diffs(reference.interval(gamma), table.low, table.high) / (table.high.max() - table.low.min())
    assert_allclose(nk.IchinoYaguchi(gamma=gamma, kinds=kinds).fit(table).pairwise(table), expected, atol=1e-14)
    cells = pd.DataFrame({"pulse": pd.arrays.IntervalArray.from_arrays(table.low, table.high)})
    assert_allclose(nk.IchinoYaguchi(gamma=gamma).fit(cells).pairwise(cells), expected, atol=1e-14)


@pytest.mark.parametrize("labels", [5, 300])
def test_sets_are_compared_by_jaccard(labels):
    rng = np.random.default_rng(0)
    cells = [rng.choice(labels, rng.integers(labels // 3 + 3)).tolist() for _ in range(50)]
    expected = diffs(reference.jaccard, map(set, cells))
    for table in pd.DataFrame({"s": cells}), pl.DataFrame({"s": cells}), {"s": list(map(set, cells))}:
        assert_allclose(nk.Gower().fit(table).pairwise(table), expected, atol=1e-15)


def test_a_label_that_the_fit_did_not_see_counts_in_a_set():
    distance = nk.Gower(kinds={"s": "set"}).fit({"s": ["a;b", "b;c"]})
    with pytest.warns(nk.NearkinWarning, match="'z'"):
        assert_allclose(distance.pairwise({"s": ["B; A;z"]}, {"s": ["a;b", "z", None]}), [[1 / 3, 2 / 3, np.nan]])


def test_text_is_compared_by_its_trigrams():
    table, kinds = alone("name", compound_table(0, 80))
    found, expected = nk.Gower(kinds=kinds).fit(table).pairwise(table), diffs(reference.trigrams, table.name)
    assert np.median(abs(found - expected)) == 0
    assert abs(found - expected).mean() < 0.02  # what hashing changes
    names = {"name": ["Jonathan Smith", " jonathan  SMITH", "Jonathon Smith", "Mary Brown"]}
    same, typo, other = nk.Gower(kinds=kinds).fit(names).condensed(names)[:3]
    assert same == 0 < typo < 0.35 < 0.9 < other


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("names", [*([name] for name in KINDS), list(KINDS)], ids="+".join)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_a_search_equals_the_sorted_matrix(metric, names, missing):
    seed = len(repr(metric)) + len(names[0])
    table = compound_table(seed, 1700, missing)
    columns = [own for name in names for own in alone(name, table)[0]] + ["age", "sex"][: seed % 3]
    rows, queries = table[columns][:1500], table[columns][1500:]
    distance = metric.unfitted().set_params(kinds={name: KINDS[name] for name in names}, weights={names[0]: 1.7})
    search = nk.NearestNeighbors(metric=distance, min_overlap=0).fit(rows)
    distances, positions = reference.ranking(matrix := search.metric_.pairwise(queries, rows))
    for k, some in (4, slice(None)), (40, slice(None)), (3, slice(9)):
        assert_array_equal(search.kneighbors(queries[some], k), (distances[some, :k], positions[some, :k]))
    radius = np.nanquantile(matrix, 0.01, method="lower")
    assert list(map(len, search.radius_neighbors(queries, radius)[1])) == (matrix <= radius).sum(axis=1).tolist()
    parts = search.metric_.explain(queries, rows[:200])
    assert list(parts) == sorted(search.metric_.weights_, key=list(parts).index)
    assert_allclose(parts.sum(axis=1, min_count=1), matrix.diagonal(), rtol=1e-12)


def test_missing_values_and_weights_work_as_for_any_column():
    table = {"lat": [0, 0, None], "lon": [0, 90, 5], "x": [0, 1, 0.5]}
    kinds = {"place": nk.Location("lat", "lon")}
    assert nk.Gower(kinds=kinds, weights={"place": 3}).fit(table).condensed(table) == pytest.approx([1, 0.5, 0.5])
    assert nk.HEOM(1, kinds=kinds, weights={"place": 3}).fit(table).condensed(table) == pytest.approx([4, 3.5, 3.5])
    table = compound_table(0, 200)
    balanced = nk.Gower(kinds=KINDS, weights="balanced").fit(table)
    first, second = np.triu_indices(200, 1)
    assert balanced.explain(table.iloc[first], table.iloc[second]).mean().std() < 1e-9


def test_kinds_are_inferred():
    table = pd.DataFrame(
        {
            "woke": ["23:55", "00:05", "12:00"],
            "pickup_latitude": [-17.0, -17.0, -20.0],
            "Pickup Longitude": [179.9, -179.9, 170.0],
            "fruit": ["a;b;c", "c;b;a", "b;d"],
            "band": pd.arrays.IntervalArray.from_tuples([(0, 1), (0, 1), (2, 5)]),
        }
    )
    distance = nk.Gower().fit(table)
    place = nk.Location("pickup_latitude", "Pickup Longitude")
    assert distance.kinds_ == {"woke": "cyclic", "pickup_location": place, "fruit": "set", "band": "interval"}
    assert distance.pairwise(table)[0, 1] < 0.01
    assert_array_equal(nk.Gower(kinds=distance.kinds_).fit(table).pairwise(table), distance.pairwise(table))


@pytest.mark.parametrize(
    "table",
    [
        {"town": ["Paris, France", "Lyon, France", "Rome, Italy", "Milan, Italy", "Paris, Texas"]},
        {"answer": ["Yes, often", "Yes, sometimes", "No", "No, never"]},
        {"price": ["1,5", "2,3", "3,1", "1,2", "5,2"]},
        {"marathon": ["2:10:05", "3:45:00", "5:01:59"]},
        {"wait": [dt.time(0, 30), dt.time(12, 10)]},
        {"lat": [120.0, 300.0], "long": [1.0, 2.0]},  # a latency
        {"band": pd.cut([1, 5, 9], 3)},
    ],
    ids=lambda table: next(iter(table)),
)
def test_lookalikes_are_not_inferred(table):
    assert not nk.Gower().fit(pd.DataFrame(table)).schema_.compounds


def test_an_inferred_kind_gives_way_to_options_and_to_plain_norms():
    table = {"lat": [1.0, 2.0], "lon": [179.0, -179.0]}
    for distance in nk.Gower(weights={"lat": 2}), nk.Gower(weights=[2, 1]), nk.HEOM(scale={"lon": 3}), nk.Minkowski():
        assert list(distance.fit(table).weights_) == ["lat", "lon"]
    assert distance.condensed(table) == pytest.approx([math.hypot(1, 358)])


@pytest.mark.parametrize(
    ("kinds", "options", "message"),
    [
        ({"p": nk.Location("lon", "lat")}, {}, "swapped"),
        ({"p": nk.Location("lat", "long")}, {}, "Did you mean 'lon'"),
        ({"age": nk.Location("lat", "lon")}, {}, "no other column has"),
        ({"p": nk.Location("lat", "lon"), "lat": "ignore"}, {}, "another kind"),
        ({"p": nk.Location("lat", "lon")}, {"weights": {"lat": 2}}, "part of 'p'"),
        ({"p": nk.Interval("high", "low")}, {}, "lower one first"),
        ({"p": nk.Interval("low", "high", 0.7)}, {}, "gamma"),
        ({"hour": "cyclic"}, {}, "needs a period"),
        ({"hour": nk.Cyclic(0)}, {}, "positive"),
        ({"hour": "interval"}, {}, "pandas intervals"),
    ],
)
def test_a_wrong_declaration_is_named(kinds, options, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.Gower(kinds={"name": "text"} | kinds, **options).fit(compound_table(0, 50))


def night_and_day(rows=600):
    """Two groups, each of which straddles a place where plain numbers would be cut."""
    rng = np.random.default_rng(0)
    night = np.arange(rows) % 2 == 0
    minutes = (rng.normal(np.where(night, 0, 600), 40) % 1440).astype(int)
    table = {
        "time": [dt.time(own // 60, own % 60) for own in minutes],
        "lat": rng.normal(-17, 1, rows),
        "lon": (rng.normal(np.where(night, 180, 165), 1) + 180) % 360 - 180,
        "fruit": [";".join(rng.permutation(FRUIT[:4] if own else FRUIT[4:])[:3]) for own in night],
    }
    return pd.DataFrame(table), night


@pytest.mark.parametrize("metric", ["auto", "gower"])
@pytest.mark.parametrize("estimator", [nk.KMeans, nk.KMedoids, nk.NeuralGas])
def test_clusters_go_round(estimator, metric):
    table, night = night_and_day()
    model = estimator(2, metric=metric, random_state=0).fit(table)
    assert_array_equal(model.labels_ == model.labels_[0], night)
    centre = model.cluster_centers_.iloc[model.labels_[0]]
    assert centre["time"].hour in (23, 0)
    assert abs(centre["lon"]) > 178
    assert set(centre["fruit"].split(";")) <= set(FRUIT[:4])
    assert_array_equal(model.predict(model.cluster_centers_), [0, 1])


def test_missing_values_are_filled_round_the_clock_and_the_globe():
    table, _ = night_and_day()
    holes = table.copy()
    holes.loc[0, "time"], holes.loc[2, "lon"], holes.loc[4, "fruit"] = None, np.nan, None
    for metric in "auto", "gower":
        filled = nk.KNNImputer(metric=metric).fit_transform(holes)
        assert filled.time[0].hour in (23, 0)
        assert 178 < abs(filled.lon[2]) <= 180
        assert set(filled.fruit[4].split(";")) <= set(FRUIT[:4])


def test_filled_intervals_stay_in_order():
    table = compound_table(0, 400, 0.2)[["low", "high", "age"]]
    filled = nk.KNNImputer(1, metric="gower", kinds={"pulse": KINDS["pulse"]}).fit_transform(table)
    assert (filled.low <= filled.high).all()


def test_the_learned_distance_goes_round_and_looks_into_sets():
    table = compound_table(0, 1500).drop(columns="name")
    kinds = {name: kind for name, kind in KINDS.items() if name != "name"}
    y = np.cos(table.hour * math.pi / 12) + table.fruit.str.contains("fig")
    model = nk.KNeighborsRegressor(metric=nk.LearnedDistance(kinds=kinds)).fit(table[:1200], y[:1200])
    assert model.score(table[1200:], y[1200:]) > 0.99
    assert set(model.metric_.weights_) == {"hour", "place", "pulse", "fruit", "age", "sex"}
    hours = table.iloc[[0, 0, 0]].assign(hour=[23.75, 0.25, 12])
    near, far, _ = model.metric_.condensed(hours)
    assert near < far / 10
    assert set(model.metric_.explain(hours, hours)) == set(model.metric_.weights_)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_other_job_takes_them():
    table, kinds = compound_table(0, 400, 0.03), KINDS
    gower, y = nk.Gower(kinds=kinds), np.arange(400) % 3 == 0
    frozen = FrozenEstimator(gower.unfitted().fit(table))
    matrix = frozen.estimator.pairwise(table)
    assert len(nk.HDBSCAN(metric=gower).fit(table).labels_) == len(nk.Embedding(metric=gower).fit_transform(table))
    assert nk.AgglomerativeClustering(3, metric=gower).fit(table).labels_.max() == 2
    assert np.isfinite(nk.OutlierDetector(metric=nk.RobustDistance(kinds=kinds)).fit(table).outlier_scores_).all()
    assert nk.choose_k(table, [2, 3], estimator=nk.KMedoids(metric=gower), repeats=1).best_k in (2, 3)
    assert nk.closest_records(table[:50], table, metric=gower).copies == 50
    pairs = nk.match(table[y], table[~y], metric=frozen, replace=True, min_overlap=0).pairs
    assert_array_equal(pairs["distance"], matrix[y][:, ~y].min(axis=1))
    assert len(nk.match(table[y], table[~y], metric=nk.HEOM(kinds=kinds)).pairs) == y.sum()
    study = nk.match(table.drop(columns="name").assign(t=y), treatment="t", kinds={"place": kinds["place"]})
    assert "fruit: fig" in set(study.balance["column"])
    scores = nk.compare(table, y, kinds=kinds, metrics=["gower", "hvdm", "learned"], cv=3)
    assert "can't compare the text in column 'name'" in str(scores.skipped)


def test_a_kind_without_a_meaning_is_a_clear_error():
    table = compound_table(0, 100)
    with pytest.raises(nk.NearkinError, match=r"no centre for the .* Use KMedoids"):
        nk.KMeans(2, metric=nk.Gower(kinds=KINDS)).fit(table)
    with pytest.raises(nk.NearkinError, match="can't compare the text in column 'name'"):
        nk.LearnedDistance(kinds=KINDS).fit(table, table.age)


@pytest.mark.parametrize("metric", [nk.Gower(weights="balanced"), nk.HEOM(scale="std")], ids=repr)
def test_dask_gives_the_same_distance(metric):
    import dask
    import dask.dataframe as dd

    table = compound_table(0, 300, 0.05)
    here = metric.unfitted().set_params(kinds=KINDS).fit(table)
    with dask.config.set(scheduler="synchronous"):
        there = here.unfitted().fit(dd.from_pandas(table, 4))
    assert_allclose(there.pairwise(table), here.pairwise(table), rtol=1e-12)
