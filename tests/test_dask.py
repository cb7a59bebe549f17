"""The estimators on a cluster of two worker processes give what they give on one machine."""

import gc
import os
import signal
import time
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from random_tables import CASES
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.cli import run
from nearkin.cli.scheduler import folder as folders
from nearkin.distributed import survey
from nearkin.distributed.tasks import task
from nearkin.engine.plan import Term
from nearkin.engine.runtime.threads import thread_count
from nearkin.messages import NearkinWarning

pytestmark = pytest.mark.xdist_group("dask")

CUTS = [0, 0, 1, 40, 40, 43, 150]  # empty partitions, and some with fewer rows than neighbours


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def client(cluster):
    """The cluster, with an index for each partition."""
    with dask.config.set({"scheduler": cluster, "nearkin.shard-size": 0}), cluster.as_current():
        yield cluster


@pytest.fixture
def in_process():
    """Dask without a cluster, for the many small cases."""
    with dask.config.set({"scheduler": "sync", "nearkin.shard-size": 0}):
        yield


def patients(rows=240, seed=0):
    """Return a table with many ties, missing values, and rows that have nothing to compare."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 26, rows).astype(float),
            "dose": np.round(rng.lognormal(0, 1, rows), 1),
            "city": np.sort(rng.choice(list("abcdefg"), rows)),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 4, rows), "D"),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], rows), ["S", "M", "L", "XL"], ordered=True),
        }
    )
    missing = rng.random(table.shape) < 0.15
    missing[[2, 41, rows - 1]] = True
    return table.mask(missing).astype({"city": "category"})


def cut(table, cuts=CUTS):
    """Partition a frame or series at some rows. Unordered categories are each partition's own."""
    pieces = [table.iloc[start:stop] for start, stop in pairwise([0, *cuts, len(table)])]
    if "city" in getattr(table, "columns", ()):
        pieces = [piece.assign(city=piece["city"].cat.remove_unused_categories()) for piece in pieces]
    meta = dd.utils.clear_known_categories(table.iloc[:0])
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(piece) for piece in pieces], meta, verify_meta=False)


def assert_same(lazy, expected):
    lazy, expected = (each if isinstance(each, tuple) else (each,) for each in (lazy, expected))
    assert all(isinstance(array, da.Array) for array in lazy)
    for array, found, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert array.dtype == found.dtype == wanted.dtype
        assert array.shape[1:] == wanted.shape[1:]
        if len(wanted) and isinstance(wanted[0], np.ndarray) and wanted.dtype == object:
            found, wanted = ([row.tolist() for row in each] for each in (found, wanted))
            assert found == wanted
        else:
            assert_array_equal(found, wanted)


@pytest.mark.parametrize("name", CASES)
def test_merged_statistics_give_each_distance(in_process, name):
    case = CASES[name]
    for seed, balanced in ((1, False), (2, True)):
        fitted, y, asked, settings = case.sample(seed, 160, 20, 6, 0.1)
        distance = case.make(**settings | ({"weights": "balanced"} if balanced else {}))
        table = pd.DataFrame(fitted)
        local, merged = clone(distance).fit(table, y), clone(distance).fit(cut(table), cut(pd.Series(y), [7, 90]))
        assert merged.schema_ == local.schema_
        assert_allclose(merged.pairwise(asked, table), local.pairwise(asked, table), rtol=1e-10)


@pytest.mark.parametrize("scale", ["range", "std", "iqr", "max", "sum", "rank"])
def test_scales_keep_small_differences_between_large_values(in_process, scale):
    table = pd.DataFrame({"x": 1.7e15 + np.random.default_rng(0).integers(0, 9, 200)})
    local, merged = (nk.Minkowski(scale=scale).fit(each) for each in (table, cut(table)))
    assert_allclose(merged.pairwise(table), local.pairwise(table), rtol=1e-12)


@pytest.mark.parametrize("labels_at_first", [30, 10_000])
def test_kinds_are_those_of_the_whole_table(in_process, monkeypatch, labels_at_first):
    monkeypatch.setattr(survey, "_LABELS_AT_FIRST", labels_at_first)
    rows = np.arange(200)
    table = pd.DataFrame(
        {
            "name": [f"n{row}" for row in rows],
            "twice_nearby": [f"n{row}" for row in [*rows[:-1], 198]],
            "twice_far_apart": [f"n{row}" for row in [*rows[:-1], 100]],
            "rare": [f"n{row}" if row < 60 else None for row in rows],
            "patient_id": rows,
            "ward_id": rows % 150,
            "late": np.where(rows > 160, rows, np.nan),
            "late_text": pd.Series([None] * 160 + ["a", "b"] * 20, dtype=object),
            "nothing": np.nan,
            "day": [f"2024-01-{1 + row % 28:02}" for row in rows],
            "flag": rows > 100,
            "name_or_na": [f"n{row}" if row % 50 else "NA" for row in rows],
            "mostly_na": [f"n{row}" if row < 60 else "NA" for row in rows],
            "name_or_null": [f"n{row}" if row % 190 else "null" for row in rows],  # missing only among numbers
            "twice_and_blank": ["", *(f"n{row}" for row in rows[2:]), "n9"],
            "repeats": [f"n{row % 150}" for row in rows],
            "counter": rows + 5000,
            "ticked": np.where(rows % 7, np.nan, 1),
            "year": rows + 1800,
        }
    )
    with pytest.warns(NearkinWarning, match="identifiers: 'name', 'twice_nearby', .*'counter'\\."):
        merged = nk.Gower().fit(cut(table))
    with pytest.warns(NearkinWarning):
        assert merged.schema_ == nk.Gower().fit(table).schema_


def frames(*pieces):
    return dd.from_delayed([dask.delayed(piece) for piece in pieces], pieces[0].iloc[:0], verify_meta=False)


def test_partitions_of_differing_types(in_process):
    def sizes(*levels):
        return pd.DataFrame({"size": pd.Categorical(levels, levels, ordered=True)})

    assert nk.Gower().fit(frames(sizes("M", "L"), sizes("S", "M"))).schema_.fields[0].labels == ("S", "M", "L")
    for other in (sizes("L", "M"), sizes("M", "XL")):
        with pytest.raises(ValueError, match="one order for the levels of column 'size'"):
            nk.Gower().fit(frames(sizes("M", "L"), other))
    codes = frames(pd.DataFrame({"code": [1, 2, 3]}), pd.DataFrame({"code": ["x", "2"]}))
    assert set(nk.Gower().fit(codes).schema_.fields[0].labels) == {1, "2", 3, "x"}


@pytest.mark.parametrize("distance", [nk.Gower(scale="rank"), nk.HEOM(scale="iqr"), nk.WVDM(), nk.LearnedDistance()])
def test_samples_are_seeded_and_blind_to_the_partitions(in_process, distance):
    table, y = nk.datasets.make_mixed(1500, library="pandas", random_state=0)
    with dask.config.set({"nearkin.sample-rows": 700}):
        one, other = (clone(distance).fit(cut(table, cuts), y).pairwise(table[:40]) for cuts in ([9], [300, 1000]))
    whole = clone(distance).fit(table, y).pairwise(table[:40])
    assert_array_equal(one, other)
    assert not np.array_equal(one, whole)
    assert np.corrcoef(one.ravel(), whole.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_search_equals_one_machine(client, metric):
    table, queries = patients(), patients(160, 1)
    local, spread = (nk.NearestNeighbors(7, radius=0.2, metric=metric).fit(each) for each in (table, cut(table)))
    for method in ("kneighbors", "radius_neighbors"):
        expected = getattr(local, method)(queries)
        assert_same(getattr(spread, method)(queries), expected)
        assert_same(getattr(spread, method)(cut(queries, [0, 50])), expected)
        assert_same(getattr(local, method)(cut(queries)), expected)
        assert_same(getattr(spread, method)(), getattr(local, method)())


@pytest.mark.parametrize("shard_size", [0, 3000, "1 GB"])
def test_any_partitioning_gives_the_same_neighbours(in_process, shard_size):
    table, rng = patients(1200), np.random.default_rng(0)
    local = nk.NearestNeighbors().fit(table)
    with dask.config.set({"nearkin.shard-size": shard_size}):
        spread = nk.NearestNeighbors().fit(cut(table, sorted(rng.integers(0, 1200, 11))))
    assert_same(spread.kneighbors(n_neighbors=40), local.kneighbors(n_neighbors=40))
    assert_same(spread.kneighbors(table[:9], 1200, False), local.kneighbors(table[:9], 1200, False))
    assert_same(spread.kneighbors(table[:0]), local.kneighbors(table[:0]))


def test_arrays_are_tables_too(in_process):
    rows = np.random.default_rng(0).integers(0, 5, (90, 3)).astype(float)
    lazy = da.from_array(rows, (25, 2))
    assert_same(nk.NearestNeighbors().fit(lazy).kneighbors(lazy), nk.NearestNeighbors().fit(rows).kneighbors(rows))
    rows[::7, 1] = np.nan
    assert_same(nk.KNNImputer().fit_transform(da.from_array(rows, 25)), nk.KNNImputer().fit_transform(rows))


@pytest.mark.parametrize(
    "options", [{}, {"metric": "gower", "n_neighbors": 4}, {"metric": "dvdm", "weights": "distance"}]
)
def test_classifier_equals_one_machine(client, options):
    table, queries = patients(), patients(160, 1)
    y, groups = pd.Series(["yes"] * 60 + ["no", "maybe"] * 90), pd.Series(np.arange(240) // 3)
    local = nk.KNeighborsClassifier(**options).fit(table, y, groups)
    spread = nk.KNeighborsClassifier(**options).fit(cut(table), cut(y, [100]), cut(groups, [5, 200]))
    assert spread.n_neighbors_ == local.n_neighbors_
    assert_same(spread.predict_proba(cut(queries, [70])), local.predict_proba(queries))
    assert_same(spread.predict(None), local.predict(None))
    assert_same(local.predict(cut(queries)), local.predict(queries))
    assert_frame_equal(spread.explain(queries), local.explain(queries))


def test_regressor_equals_one_machine(client):
    table, y = patients(), np.random.default_rng(0).normal(size=240) * 1e3
    local = nk.KNeighborsRegressor(9, metric="gower", weights="distance").fit(table, y)
    for target in (y, y.tolist(), da.from_array(y, 70)):
        spread = clone(local).fit(cut(table), target)
        assert_same(spread.predict(table), local.predict(table))
    assert spread.score(cut(table, [50]), cut(pd.Series(y))) == local.score(table, y)
    assert isinstance(spread.fit(table, y).predict(table), np.ndarray)


def test_weights_intervals_and_draws(client):
    table, queries = patients(), patients(60, 1)
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=len(table)), np.append(np.ones(len(table) - 100), rng.integers(0, 3, 100))
    with dask.config.set({"nearkin.shard-size": "8 kB"}):
        for model in nk.KNeighborsRegressor(), nk.KNeighborsRegressor(metric="gower"):
            local, spread = (clone(model).fit(rows, y, sample_weight=weights) for rows in (table, cut(table)))
            np.testing.assert_allclose(spread.predict_interval(cut(queries, [0, 50])), local.predict_interval(queries))
    one, other = (drawn.compute() for drawn in nk.KNNImputer().fit(cut(table)).draw(cut(table), 2))
    assert not (one.isna().any(axis=None) or one.equals(other))


def test_imputer_equals_one_machine(client):
    table, queries = patients(), patients(160, 1).set_axis(range(500, 660))
    frozen = FrozenEstimator(nk.Gower().fit(table[:60]))  # which has seen few of the cities
    for imputer in (
        nk.KNNImputer(),
        nk.KNNImputer(metric="gower"),
        nk.KNNImputer(12, weights="distance", metric=frozen),
    ):
        local, spread = clone(imputer).fit(table), clone(imputer).fit(cut(table))
        expected = local.transform(queries)
        assert not expected.isna().any(axis=None)
        assert_frame_equal(spread.transform(queries), expected, check_exact=True)
        for model in (local, spread):
            filled = model.transform(cut(queries, [0, 50]))
            assert isinstance(filled, dd.DataFrame)
            assert_frame_equal(filled.compute(), expected, check_exact=True, check_categorical=False)


@pytest.mark.parametrize("make", [nk.KMeans, nk.KMedoids, nk.NeuralGas])
def test_clusterers_take_a_small_table_whole(client, make):
    table, weights = patients(), np.arange(240) // 41 % 3
    local = make(3, n_init=2, random_state=0).fit(table, sample_weight=weights)
    spread = clone(local).fit(cut(table), sample_weight=cut(pd.Series(weights), [100]))
    assert_frame_equal(spread.cluster_centers_, local.cluster_centers_)
    assert_same(spread.labels_, local.labels_)
    assert_same(spread.predict(cut(table)), local.labels_)
    assert_same(local.transform(cut(table)), local.transform(table))
    assert spread.inertia_ == pytest.approx(local.inertia_)
    assert spread.score(cut(table)) == pytest.approx(local.score(table))
    assert spread.get_params() == local.get_params()


@pytest.mark.parametrize("init", ["k-medoids++", [0, 1, 899]])
def test_clusterers_fit_on_a_sample_and_label_every_row(in_process, init):
    table, y = nk.datasets.make_mixed(900, n_classes=3, separation=6, library="pandas", random_state=0)
    with dask.config.set({"nearkin.sample-rows": 100}):
        one, other = (nk.KMedoids(3, init=init, random_state=0).fit(cut(table, cuts)) for cuts in (CUTS, [500]))
    assert_array_equal(one.medoid_indices_, other.medoid_indices_)
    assert_array_equal(one.cluster_centers_["num0"], table["num0"][one.medoid_indices_])
    assert_same(one.labels_, one.predict(table))
    assert one.inertia_ == pytest.approx(-one.score(table))
    assert nk.class_recovery(y, one.labels_.compute()) > 0.9


def test_an_empty_column_is_told_of_here(client):
    table = cut(patients().assign(nothing=np.nan))
    with pytest.warns(NearkinWarning, match="No fitted row has a value in 'nothing'"):
        filled = nk.KNNImputer().fit_transform(table)
    assert filled.isna().sum().compute().tolist() == [0, 0, 0, 0, 0, 240]


def test_parquet_results_line_up_with_the_partitions(client, tmp_path):
    table, y = nk.datasets.make_mixed(400, library="pandas", random_state=0)
    dd.from_pandas(table.assign(y=y), 5).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = nk.KNeighborsClassifier(3, metric="gower").fit(frame[["num0", "cat0"]], frame["y"])
    result = frame.assign(predicted=model.predict(frame[["num0", "cat0"]])).compute()
    assert_array_equal(result["predicted"], clone(model).fit(table[["num0", "cat0"]], y).predict(table))


def names_in(stream):
    return [dask.utils.key_split(record["key"]) for record in stream.data]


def test_indexes_are_built_once_and_searched_where_they_are(client):
    table = patients(2000)
    with get_task_stream(client) as fitting:
        search = nk.NearestNeighbors().fit(cut(table, [500, 1000, 1500]))
    assert names_in(fitting).count("build_index") == 4
    built = client.futures_of(search._index.built)
    homes = client.who_has(built)
    with get_task_stream(client) as idle:
        results = search.kneighbors(cut(table)), search.kneighbors()
    assert not idle.data
    with get_task_stream(client) as searching:
        dask.compute(results)
    assert names_in(searching).count("search") == 4 * (len(CUTS) + 1 + 4)
    assert "build_index" not in names_in(searching)
    assert client.who_has(built) == homes


def test_workers_without_a_shard_build_a_copy(client):
    table, y = patients(2000), np.arange(2000) % 3
    local = nk.KNeighborsClassifier(4, metric="gower").fit(table, y)
    with dask.config.set({"nearkin.shard-size": "1 GB"}):
        spread = clone(local).fit(cut(table, [500, 1000, 1500]), y)
    assert [len(shard.features) for shard in dask.compute(*spread._index.built)] == [2000] * 2
    assert_same(spread.predict_proba(None), local.predict_proba(None))


def test_ties_are_shared_across_shards(in_process):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"drug": rng.choice(list("abc"), 3000), "dose": rng.choice([1, 2, 3, np.nan], 3000)})
    y, lazy = np.sort(rng.integers(0, 3, 3000)), cut(table, [20, 1000, 2200])
    for model in nk.KNeighborsClassifier(metric="gower"), nk.KNeighborsRegressor(300, metric="heom"):
        local, spread = clone(model).fit(table, y), clone(model).fit(lazy, y)
        for queries in table, None:
            assert_allclose(spread.predict(queries).compute(), local.predict(queries), rtol=1e-12)
        assert_frame_equal(spread.explain(table[:30]), local.explain(table[:30]))
    assert_frame_equal(nk.KNNImputer().fit(lazy).transform(table), nk.KNNImputer().fit_transform(table))


class MedianDeviation(nk.Gower):
    def _rule(self, column):
        return column.rule(Term(scale=1 / np.median(abs(column.present - np.median(column.present))), cap=1.0))


def test_a_custom_distance_may_read_the_values(in_process):
    table = patients()[["age", "dose"]]
    assert_array_equal(*(MedianDeviation().fit(rows).pairwise(table) for rows in (table, cut(table))))


def test_rows_that_change_between_passes_are_refused(in_process):
    lengths = iter([30, 31])
    table = dd.from_delayed([dask.delayed(lambda: patients()[: next(lengths)])()], patients()[:0], verify_meta=False)
    with pytest.raises(ValueError, match="other rows when it was read again"):
        nk.NearestNeighbors(metric=FrozenEstimator(nk.Gower().fit(patients()))).fit(table)


def test_a_lazy_result_outlives_its_model(client):
    table = patients()
    results = nk.NearestNeighbors().fit(cut(table)).kneighbors(), nk.KNNImputer().fit_transform(cut(table))
    gc.collect()
    time.sleep(0.1)  # for the scheduler to hear of anything that was released
    assert_same(results[0], nk.NearestNeighbors().fit(table).kneighbors())
    assert_frame_equal(results[1].compute(), nk.KNNImputer().fit_transform(table), check_categorical=False)


def test_a_task_uses_one_thread(client):
    assert task(thread_count).compute() == 1


def test_compare_runs_its_folds_on_the_cluster(client):
    table, y = nk.datasets.make_mixed(120, library="pandas", random_state=0)
    options = {"metrics": ["gower", "heom"], "cv": 3, "repeats": 1, "n_neighbors": 3, "progress": False}
    with get_task_stream(client) as stream, joblib.parallel_config(backend="dask", client=client):
        spread = nk.compare(table, y, **options)
    assert any("run_fold" in name for name in names_in(stream))
    assert_frame_equal(spread.scores, nk.compare(table, y, **options).scores)


def test_clear_errors(in_process):
    table = patients()
    lazy, y = cut(table), np.arange(240) % 2
    spread, local = nk.NearestNeighbors().fit(lazy), nk.NearestNeighbors().fit(table)
    infinite = cut(table.assign(dose=np.where(np.arange(240) == 45, np.inf, 1)))
    for error, message, call in [
        (TypeError, "in memory", lambda: spread.kneighbors_graph(table)),
        (TypeError, "in memory", lambda: local.radius_neighbors_graph(lazy)),
        (TypeError, "not one on Dask", lambda: local.metric_.pairwise(lazy)),
        (TypeError, "not one on Dask", lambda: nk.KNeighborsTransformer().fit(lazy)),
        (TypeError, "gather", lambda: nk.KNNImputer().set_output(transform="pandas").fit_transform(lazy)),
        (NotFittedError, "not fitted", lambda: nk.KNeighborsClassifier().predict(lazy)),
        (ValueError, "only 239 others", lambda: spread.kneighbors(n_neighbors=240)),
        (ValueError, "'age' was there at fit", lambda: spread.kneighbors(lazy.drop(columns="age"))),
        (ValueError, "no rows", lambda: nk.NearestNeighbors().fit(cut(table[:0], [0]))),
        (ValueError, "2D table", lambda: nk.Gower().fit(lazy["age"])),
        (ValueError, "partition 6: Column 'dose' has inf in row 2", lambda: nk.Gower().fit(infinite)),
        (ValueError, "Column 'age' has a missing value", lambda: nk.Minkowski().fit(lazy[["age"]])),
        (ValueError, "requires y", lambda: nk.HVDM().fit(lazy)),
        (ValueError, "240 rows, but y has 239", lambda: nk.HVDM().fit(lazy, y[1:])),
        (ValueError, "y has NaN", lambda: nk.KNeighborsRegressor().fit(lazy, lazy["age"])),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.fixture
def shell(tmp_path, monkeypatch, capsysbinary):
    """Write some tables, and return a function that runs a command line and returns its output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(folders, "_HEAD", 20)
    monkeypatch.setattr(folders, "_CELLS_IN_A_PIECE", 500)
    rows = np.arange(240)
    table = pl.from_pandas(patients()).with_columns(
        pl.col("city").cast(pl.String),
        pl.col("size").cast(pl.String).cast(pl.Enum(["S", "M", "L"])),
        pl.col("seen").dt.date(),
        name=pl.Series([f"p{row}" for row in rows]),
        ill=pl.Series([None if row % 7 == 0 or row > 200 else "yes" if row % 3 else "no" for row in rows]),
        cost=pl.Series(np.where(rows % 9, np.sqrt(rows), np.nan)),
        dose=pl.Series(np.where((rows % 11 == 0) & (rows > 160), -999, rows % 13)),
        area=pl.Series(["NA" if row == 230 else ["Europe", "1.0", "1", "none"][row % 4] for row in rows]),
    )
    for name, parts in (("rows", np.split(rows, [0, 150, 200])), ("new", [rows[:9], rows[50:70]])):
        (tmp_path / name).mkdir()
        for number, part in enumerate(parts, 8):
            table[part].write_parquet(f"{name}/part.{number}.parquet", row_group_size=25)
    table.to_pandas().set_index("name").to_parquet("sites", partition_cols=["city"])
    table[30:45].write_csv("new.csv")

    def call(line, status=0):
        code = run(line.split())
        out, said = (stream.decode() for stream in capsysbinary.readouterr())
        assert code == status, said
        local = "Wrote", "No fitted row has the label"  # a worker's warnings go to its own log
        return out, sorted(line for line in said.splitlines() if not line.startswith(local))

    return call


@pytest.mark.parametrize(
    "line",
    [
        "neighbors rows --id name -k 3",
        "neighbors rows --query new --ignore name,cost --weight age=2",
        "neighbors rows --query new.csv --id name --metric dvdm --target ill",
        "neighbors rows --ignore name --missing -999 --missing 12345 --missing size=M --keep NA",
        "neighbors rows --query new.csv --ignore name --missing dose=0 --missing none --nominal area",
        "neighbors sites --id name -k 2",
        "predict rows --target dose --id name --missing dose=-999 --missing dose=0 --explain why.csv",
        "predict rows --target ill --id name --group city --probabilities --explain why.csv",
        "predict rows --target ill --query new --ignore name --metric gower",
        "predict rows --target cost --query new.csv --ignore name --metric heom -k 4 --explain why.csv",
    ],
)
def test_commands_give_what_they_give_without_a_scheduler(cluster, shell, tmp_path, line):
    def result(options):
        return *shell(line + options), [file.read_text() for file in tmp_path.glob("why.csv")]

    expected = result("")
    assert expected[0].count("\n") > 10
    assert result(f" --scheduler {cluster.scheduler.address}") == expected


def test_a_folder_is_read_in_the_order_of_its_numbers(cluster, shell, tmp_path):
    names = dd.read_parquet("rows")["name"].compute(scheduler="sync").tolist()
    assert names == [f"p{row}" for row in range(240)]
    (tmp_path / "rows" / "_temporary").mkdir()
    for stray in ("_temporary/part.0.parquet", "._part.9.parquet"):
        (tmp_path / "rows" / stray).write_text("unfinished")
    for options in ("", f"--scheduler {cluster.scheduler.address}"):
        lines, _ = shell(f"neighbors rows --id name -k 1 {options}")
        assert pl.read_csv(lines.encode())["query"].to_list() == names


def test_the_command_starts_a_local_cluster(shell):
    shell("neighbors rows --id name -o alone.parquet")
    shell("neighbors rows --id name -o spread.parquet --scheduler local --jobs 1")
    assert pl.read_parquet("spread.parquet").equals(pl.read_parquet("alone.parquet"))


def test_mistakes_on_the_command_line(cluster, shell, tmp_path):
    for line, message in [
        ("neighbors new.csv", "must be a Parquet file or a folder"),
        ("neighbors rows -o rows/part.9.parquet", "is read by this command"),
        ("neighbors rows --skip-row 2", "text file or a sheet"),
        ("neighbors rows --id nmae", "Did you mean 'name'"),
        ("neighbors rows --quantitative city", "Column 'city' is quantitative, but has the text"),
        ("predict rows --target name", "Every row of rows has a target"),
    ]:
        assert message in shell(f"{line} --scheduler {cluster.scheduler.address}", status=1)[1][-1]
    (tmp_path / "rows" / "part.9.parquet").write_text("damaged")
    _, said = shell(f"neighbors rows --scheduler {cluster.scheduler.address}", status=1)
    assert "part.9.parquet can't be read as Parquet" in said[0]


@pytest.mark.parametrize("shard_size", [0, "1 GB"])
def test_a_worker_killed_in_mid_search_changes_nothing(client, shard_size):
    table = patients(3000)
    expected = nk.NearestNeighbors().fit(table).kneighbors(table)
    with dask.config.set({"nearkin.shard-size": shard_size}):
        search = nk.NearestNeighbors().fit(cut(table, [700, 1500, 2200]))
    processes = client.run(os.getpid)

    def held_back(partition):
        while not distributed.Event(f"killed {shard_size}").is_set():
            time.sleep(0.01)
        return partition

    first, rest = dask.delayed(table[:1000]), dask.delayed(held_back)(table[1000:])
    distances, positions = search.kneighbors(dd.from_delayed([first, rest], table[:0]))
    with get_task_stream(client) as stream:
        begun = client.compute(distances.blocks[0])
        begun.result()
        running = client.compute([distances, positions])
        time.sleep(0.2)
        assert not any(future.done() for future in running)
        (holders,) = client.who_has(client.futures_of(search._index.built[0])).values()
        for address in holders:
            os.kill(processes[address], signal.SIGKILL)
        distributed.Event(f"killed {shard_size}", client).set()
        found = client.gather(running)
    assert "build_index" in names_in(stream)
    assert_array_equal(found, expected)
    client.wait_for_workers(2)
