"""The default imputer, its draws, and their pooling."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import nearkin as nk


def people(rows=600):
    rng = np.random.default_rng(0)
    age, sex, married = rng.normal(45, 12, rows), rng.choice(["f", "m"], rows), rng.random(rows) < 0.6
    return pd.DataFrame(
        {
            "age": age,
            "pressure": 80 + age + rng.normal(0, 5, rows),
            "dose": rng.choice([2.5, 10.0, 40.0], rows),
            "gain": np.where(rng.random(rows) < 0.15, rng.uniform(1000, 5000, rows), 0),
            "sex": sex,
            "role": np.where(married, np.where(sex == "f", "wife", "husband"), "single"),
            "origin": rng.choice(["here", "abroad"], rows, p=[0.85, 0.15]),
        }
    )


TRUTH = people()
HIDDEN = pd.DataFrame(np.random.default_rng(1).random(TRUTH.shape) < 0.3, columns=TRUTH.columns)
TABLE = TRUTH.mask(HIDDEN)


@pytest.fixture(scope="module")
def imputer():
    return nk.KNNImputer().fit(TABLE)


@pytest.fixture(scope="module")
def draws(imputer):
    return imputer.draw(TABLE, 8)


def test_a_distance_for_each_column_beats_one_for_all(imputer):
    ours, gower = (each.transform(TABLE) for each in (imputer, nk.KNNImputer(metric="gower").fit(TABLE)))
    assert (ours["pressure"] - TRUTH["pressure"]).std() < 0.85 * (gower["pressure"] - TRUTH["pressure"]).std()


def test_nothing_impossible_is_filled_in(imputer, draws):
    for filled in imputer.transform(TABLE), draws[0]:
        assert_frame_equal(filled.mask(HIDDEN), TABLE)
        assert set(filled["dose"]) == {2.5, 10, 40}
        assert not filled["gain"].between(0, 1000, "neither").any()
        assert (filled["gain"][HIDDEN["gain"]] == 0).mean() > 0.7
        assert (filled["sex"] + filled["role"]).isin(["fhusband", "mwife"]).sum() <= 3


def test_the_order_of_the_rows_changes_nothing(imputer):
    assert_frame_equal(nk.KNNImputer().fit(TABLE.sort_values("age")).transform(TABLE), imputer.transform(TABLE))


def test_a_column_that_was_complete_is_filled_too():
    filled = nk.KNNImputer().fit(TRUTH).transform(TRUTH[:50].assign(pressure=np.nan))
    assert (filled["pressure"] - 80 - filled["age"]).abs().mean() < 2


def test_draws_keep_the_spread_and_rare_labels(imputer, draws):
    stacked = pd.concat(draws)
    for name in "pressure", "gain":
        drawn = stacked[name][np.tile(HIDDEN[name], len(draws))]
        assert drawn.std() == pytest.approx(TABLE[name].std(), rel=0.12)
        assert drawn.isin(TABLE[name]).all()
    table = (truth := people(3000)).assign(origin=truth["origin"][:1500])
    abroad = np.mean([drawn["origin"][1500:] == "abroad" for drawn in nk.KNNImputer().fit(table).draw(table, 8)])
    assert abroad == pytest.approx((truth["origin"][:1500] == "abroad").mean(), rel=0.1)
    assert not draws[0].equals(draws[1])
    assert_frame_equal(imputer.draw(TABLE, 1)[0], draws[0])


def test_rubins_rules():
    pooled = nk.pool([1, 2, 3], [0.5, 1, 1.5])
    assert_allclose([pooled.estimate, pooled.error**2, pooled.df], [2, 1 + 4 / 3, 2 * (1 + 3 / 4) ** 2])
    assert pooled.high - 2 == pytest.approx(2.4349 * pooled.error, rel=1e-3)
    assert_allclose(nk.pool([[1, 5], [1, 5]], [[4, 1], [4, 1]]).low, [1 - 2 * 1.959964, 5 - 1.959964], rtol=1e-6)
    assert nk.pool([1, 2, 3], [0.5, 1, 1.5], df=10).df == pytest.approx(1 / (1 / 6.125 + 13 / (110 * 3 / 7)))
    for estimates, variances in ([1], [1]), ([1, 2], [1]), ([1, 2], [1, -1]):
        with pytest.raises(ValueError, match=r"at least two|not negative"):
            nk.pool(estimates, variances)


@pytest.mark.parametrize("metric", ["auto", "gower"])
def test_check_tells_which_columns_can_be_filled(metric):
    lines = nk.KNNImputer(metric=metric).fit(TRUTH).check(TRUTH).set_index("column")
    ratios = lines["error"] / lines["baseline"]
    assert ratios["pressure"] < (0.7 if metric == "auto" else ratios["dose"])
    assert ratios["dose"] > 0.85
    assert lines.loc[["age", "sex"], "measure"].tolist() == ["RMSE", "share wrong"]
    assert (lines["hidden"] == 60).all()


@pytest.mark.parametrize("metric", ["auto", "gower"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_codes_and_indicators(metric, frame):
    table = frame({"x": [1, 1, 5, 5, -99], "c": ["a", "a", "b", "unknown", "a"], "z": [1.0, 1.0, 5.0, 5.0, None]})
    imputer = nk.KNNImputer(1, metric=metric, columns=["x", "c"], missing_values=[-99, "unknown"], add_indicator=True)
    filled = imputer.fit_transform(table)
    assert list(filled.columns) == [*imputer.get_feature_names_out()]
    assert list(filled.columns)[3:] == ["missingindicator_x", "missingindicator_c"]
    assert (list(filled["x"]), list(filled["c"])) == ([1, 1, 5, 5, 1], list("aabba"))
    assert np.isnan(filled["z"].to_numpy()[4])
    assert list(filled["missingindicator_x"]) == [False] * 4 + [True]


def test_codes_by_column_in_an_array():
    table = np.array([[0.0, 2], [0, 2], [0, 0]])
    filled = nk.KNNImputer(missing_values={1: 0}, add_indicator=True).fit_transform(table)
    assert_array_equal(filled, [[0, 2, 0], [0, 2, 0], [0, 2, 1]])
    with pytest.raises(ValueError, match="agee"):
        nk.KNNImputer(columns="agee").fit(TABLE)


@pytest.mark.parametrize("seed", range(12))
def test_small_and_sparse_tables_are_completed(seed):
    rng = np.random.default_rng(seed)
    table = TRUTH.sample(rng.choice([3, 6, 25, 40]), random_state=seed).assign(same=1.5, empty=np.nan)
    table = table.mask((rng.random(table.shape) < rng.random()) & (np.arange(len(table)) > 1)[:, None])
    kinds = dict.fromkeys(["sex", "role", "origin"], "nominal")  # or one label among blanks is a tick box
    imputer = nk.KNNImputer(kinds=kinds, fill_all=True, columns=list(table)[:-1]).fit(table)
    for filled in imputer.transform(table), *imputer.draw(table, 1):
        assert filled.iloc[:, :-1].notna().all(axis=None)
    assert imputer.check(table)["error"].notna().all()


def test_wide_tables_keep_the_columns_that_matter():
    table = np.random.default_rng(0).normal(size=(300, 120))
    table[:, 0] = table[:, 100] - table[:, 110]
    filled = nk.KNNImputer().fit(table[:250]).transform(np.where(np.arange(120), table[250:], np.nan))
    assert (filled[:, 0] - table[250:, 0]).std() < 0.4


def test_pooled_results_have_a_view_with_a_line_for_each_parameter():
    assert nk.pool([1, 2], [1, 1])._repr_html_().count("<tr>") == 2
    assert nk.pool([[1, 5], [2, 5]], [[1, 1], [1, 1]])._repr_html_().count("<tr>") == 3
