"""Distance to the closest record."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk


def records(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"age": rng.integers(20, 70, rows), "pay": rng.integers(0, 9, rows), "job": rng.choice(list("abc"), rows)}
    )


@pytest.mark.parametrize("distance", [nk.Gower(), nk.HEOM(weights={"age": 3})])
def test_it_agrees_with_the_matrix(distance):
    synthetic, real, holdout = records(300, 0), records(700, 1), records(300, 2)
    result = nk.closest_records(synthetic, real, holdout, metric=distance)
    matrix, other = distance.fit(real).pairwise(synthetic, real), distance.pairwise(synthetic, holdout).min(axis=1)
    first, second = np.sort(matrix)[:, :2].T
    assert_array_equal(result.records.real_row, matrix.argmin(axis=1))
    assert_array_equal(result.records.distance, first)
    assert_array_equal(result.records.ratio, [a / b if b else 1 for a, b in zip(first, second, strict=True)])
    assert_array_equal(result.records.holdout_distance, other)
    assert result.copies == len(synthetic.merge(real.drop_duplicates())) > 0
    assert (result.closer_to_real, result.closer_to_holdout) == (np.mean(first < other), np.mean(other < first))
    assert result.chance == 0.7


@pytest.mark.parametrize("metric", ["gower", "heom"])
def test_a_copy_is_an_equal_row_not_a_distance_of_zero(metric):
    real = {"x": [0.0, 0.0, 9.0], "label": ["a", None, "b"], "constant": [1, 1, 1]}
    synthetic = {"x": [-0.0, 9.0, 9.0, 9.0], "label": [None, None, "b", "b"], "constant": [1, 1, 2, 1]}
    result = nk.closest_records(synthetic, real, metric=metric)
    assert result.records["copy"].to_list() == [True, False, False, True]
    assert result.records["real_row"].to_list() == [1, 2, 2, 2]
    assert repr(result) == "<ClosestRecords: 4 rows, 2 copies>"
    assert result.closer_to_real is None


def test_wild_synthetic_values_stretch_no_range():
    result = nk.closest_records([[2], [10_000]], [[0], [10]])
    assert_allclose(result.records["distance"], [0.2, 1])
    assert_allclose(result.records["ratio"], [0.25, 1])


def test_identifiers_hide_no_copy():
    real = records(40, 0).assign(patient_id=range(40))
    with pytest.warns(nk.NearkinWarning, match="patient_id"):
        assert nk.closest_records(real.assign(patient_id=range(100, 140)), real).copies == 40
    named = nk.closest_records(real.drop(columns="patient_id")[5:7], real, id="patient_id").records
    assert named.real_id.to_dict() == {5: 5, 6: 6}


def test_nothing_to_compare_and_a_single_record():
    synthetic = pl.DataFrame({"x": [1.0, None], "y": ["a", None]})
    result = nk.closest_records(synthetic, {"x": [1.0], "y": ["b"], "who": ["ann"]}, synthetic, id="who")
    assert result.records.select("real_id", "real_row").rows() == [("ann", 0), (None, -1)]
    assert_array_equal(result.records["distance"], [0.5, np.nan])
    assert result.records["ratio"].is_nan().all()
    assert (result.closer_to_real, result.closer_to_holdout) == (0, 0.5)


def test_mistakes_are_named():
    real = records(5, 0)
    with pytest.raises(ValueError, match="`holdout` has no rows"):
        nk.closest_records(real, real, real[:0])
    with pytest.raises(ValueError, match="'pay'"):
        nk.closest_records(real.drop(columns="pay"), real)


def test_a_copy_with_nothing_to_compare_to_its_original():
    result = nk.closest_records({"ill": [0]}, {"ill": [1, 0]}, metric=nk.Gower(kinds={"ill": "asymmetric"}))
    assert result.records.select("real_row", "copy").rows() == [(1, True)]


def varied(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pay": rng.lognormal(8, 1, rows),
            "rate": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows) / 1000),
            "bmi": rng.normal(26, 4, rows).round(1),
            "wealth": rng.integers(10**8, 10**8 + 10**7 * rows, rows // 2).repeat(2),
            "children": rng.integers(0, 4, rows),
            "born": pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(0, 9000, rows), "D"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**13, rows), "us"),
            "smokes": rng.random(rows) < 0.3,
            "town": rng.choice(["Oslo", "Bergen"], rows),
            "zip": rng.choice(["0150", "5003"], rows),
        }
    )


def as_float32(table):
    return table.astype(dict.fromkeys(table.select_dtypes("number"), "float32"))


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, **options)))


STORES = {
    "float32": as_float32,
    "text": lambda table: table.astype(str),
    "csv": through_csv,
    "csv of 15 digits": lambda table: through_csv(table, float_format="%.15g"),
    "csv of float32": lambda table: through_csv(as_float32(table)),
    "floats": lambda table: table.astype({"children": float, "smokes": float, "zip": float}),
    "floats as text": lambda table: table.astype({"children": float}).astype({"children": str}),
    "dates": lambda table: table.assign(born=table.born.dt.date, seen=table.seen.dt.floor("ms")),
    "capitals": lambda table: table.assign(
        town=table.town.str.upper() + " ", smokes=table.smokes.astype(str).str.upper()
    ),
}


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_copies_are_found_whichever_table_is_stored_in_another_type(store):
    real, novel = varied(200, 0), varied(50, 1)
    result = nk.closest_records(store(pd.concat([real, novel])), real, store(novel))
    assert result.records["copy"].tolist() == [True] * 200 + [False] * 50
    assert result.records.real_row[:200].tolist() == list(range(200))
    assert not result.records.distance[:200].any()
    assert nk.closest_records(pd.concat([real, novel]), store(real)).copies == 200


def test_rounded_copies_are_found_among_rows_that_are_not_rounded():
    real = varied(200, 0)
    assert nk.closest_records(pd.concat([as_float32(real), varied(50, 1)]), real).copies == 200


def test_values_that_no_type_would_merge_are_no_copies():
    real = {"x": [0.123456789, 1_700_000_001, 1_700_000_002, 26.1]}
    result = nk.closest_records({"x": [0.1234567885, 1_700_000_003, 1_700_000_002, 26.1001]}, real)
    assert result.records["copy"].to_list() == [False, False, True, False]
    assert result.records["real_row"][2] == 2


@pytest.mark.parametrize("name", ["id", "customer_no", "ptid", "patient", "x"])
@pytest.mark.parametrize("keys", [np.arange(1, 201), np.arange(200) ** 3 + 10**6], ids=["counted", "scattered"])
def test_a_renumbered_key_hides_no_copy(name, keys):
    real = varied(200, 0).assign(**{name: keys})
    with pytest.warns(nk.NearkinWarning, match=f"identifiers: '{name}'"):
        assert nk.closest_records(real.assign(**{name: np.arange(1001, 1201)}), real).copies == 200


def measurements(rows, seed, columns=5):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [records, measurements, lambda *given: measurements(*given, 1)])
def test_fresh_rows_are_no_leak(make, seed):
    result = nk.closest_records(make(3000, seed), make(1000, seed + 10), make(400, seed + 20))
    assert (result.leaks, result.verdict[:17]) == (False, "No leak was found")
    assert result.near_copies < 0.025 * 3000


def test_near_copies_and_a_single_copy_are_leaks():
    real, fresh = measurements(2000, 0), measurements(900, 1)
    result = nk.closest_records(np.vstack([real[:100] + 0.02 * measurements(100, 2), fresh]), real)
    assert (result.copies, result.records["near_copy"][:100].sum(), result.leaks) == (0, 100, True)
    assert f"Near-copies, which are far closer to one record than to any other: {result.near_copies} " in result.verdict
    result = nk.closest_records(np.vstack([real[:1], fresh]), real)
    assert (result.copies, result.records["near_copy"][0], result.leaks) == (1, False, True)


def test_a_holdout_shows_a_faint_leak():
    real = measurements(500, 0, 30)
    blurred = real + 0.9 * measurements(500, 1, 30)
    assert not nk.closest_records(blurred, real).leaks
    assert nk.closest_records(blurred, real, measurements(500, 2, 30)).leaks
