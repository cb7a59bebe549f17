"""Keys, groups, tick boxes and the spellings of a label."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk
from nearkin.messages import NearkinWarning

RNG = np.random.default_rng(0)
ROWS = 500
NOISE = RNG.normal(size=ROWS)
SCATTERED = RNG.choice(10**7, ROWS, replace=False)


def kind_of(name, values):
    return nk.Gower().fit({name: np.array(values), "x": NOISE[: len(values)]}).kinds_[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, SCATTERED) for name in ("SEQN", "MRN", "ptid", "customer_no", "PatientID", "Unnamed: 0")),
        ("anything", np.arange(ROWS)),
        ("anything", RNG.permutation(ROWS + 100)[:ROWS] + 70_000),
        ("first", [f"name {min(row, 494)}" for row in range(ROWS)]),
    ],
)
def test_a_key_is_left_out_and_told(name, values):
    with pytest.warns(NearkinWarning, match=f"Left out as identifiers: '{name}'.*kinds="):
        assert kind_of(name, values) == "ignore"


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("when", np.arange(1900, 2020), "quantitative"),
        ("age", np.arange(18, 90), "quantitative"),
        ("income", SCATTERED, "quantitative"),
        ("site_id", np.arange(ROWS) % 6, "nominal"),
        ("subject", ["maths", "art", "music", "law"] * 100, "nominal"),
    ],
)
def test_a_measurement_is_no_key(name, values, kind, recwarn):
    assert kind_of(name, values) == kind
    assert not recwarn


def test_a_repeated_identifier_is_a_group():
    with pytest.warns(NearkinWarning, match="'id' is taken to say which rows belong together.*'nominal'"):
        assert kind_of("id", np.arange(ROWS) // 5) == "ignore"


def test_a_label_may_be_spelled_otherwise(recwarn):
    fitted = {"smokes": ["yes", "no"], "town": ["New York", "Oslo"], "size": ["S", "M"]}
    gower = nk.Gower(kinds={"size": ["S", "M"]}).fit(fitted)
    for asked in (
        {"smokes": ["Yes", " NO"], "town": ["new  york ", "OSLO"], "size": ["s", "M "]},
        fitted | {"smokes": [True, False]},
    ):
        assert_array_equal(gower.pairwise(asked, fitted), gower.pairwise(fitted))
    assert not recwarn


def test_spellings_that_the_fit_tells_apart_stay_apart_and_unseen_labels_are_told_once():
    fitted = {"code": ["ab", "AB"]}
    gower = nk.Gower().fit(fitted)
    with pytest.warns(NearkinWarning, match="'Ab' in column 'code'") as caught:
        for _ in range(2):
            assert gower.pairwise({"code": ["AB", "Ab"]}, fitted).tolist() == [[1, 0], [1, 1]]
    assert len(caught) == 1


@pytest.mark.parametrize("tick", ["Cat", True, 1.0])
def test_a_blank_tick_box_is_an_answer(tick):
    table = pd.DataFrame({"pet": [tick, None, None, tick] * 5, "x": [0.0, 0.0, 1.0, 1.0] * 5})
    gower = nk.Gower().fit(table)
    assert gower.kinds_["pet"] == "asymmetric"
    assert gower.pairwise(table)[:2, :4].tolist() == [[0, 0.5, 1, 0.5], [0.5, 0, 1, 1]]
    assert nk.KNNImputer().fit_transform(table).equals(table)


def test_columns_named_by_numbers_are_matched_by_name():
    table = pd.DataFrame([[1.0, 100, 7], [2.0, 200, 8], [9.0, 900, 1]])
    assert not nk.Gower().fit(table).paired(table, table[[2, 1, 0]]).any()
    assert not nk.Gower().fit(table[[2, 1, 0]]).paired(table, table.to_numpy()[:, ::-1]).any()


def _in_chunks(array):
    return pd.arrays.ArrowExtensionArray(pa.chunked_array([array[:7], array[7:]]))


WORDS, MONTHS = ["a", None, "b", "a"] * 5, ["2023-01", None, "2023-08", "2023-01"] * 5


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (_in_chunks(pa.array(WORDS)), "nominal"),
        (_in_chunks(pa.array(WORDS).dictionary_encode()), "nominal"),
        (pd.PeriodIndex(MONTHS, freq="M"), "quantitative"),
        (pd.DatetimeIndex(MONTHS, tz="dateutil/Etc/GMT-9"), "quantitative"),
        (pd.Categorical(pd.DatetimeIndex(MONTHS, tz="Asia/Tokyo")), "nominal"),
        (pd.arrays.IntervalArray.from_tuples([(0, 1), None, (4, 5), (0, 1)] * 5), "interval"),
    ],
)
def test_the_rarer_types_of_pandas(column, kind):
    table = pd.DataFrame({"c": column, "x": [0.0, 0.0, 1.0, 0.0] * 5})
    gower = nk.Gower(weights={"x": 0}).fit(table)
    assert gower.kinds_["c"] == kind
    assert_array_equal(gower.pairwise(table)[0, :4], [0, np.nan, 4 / 5 if kind == "interval" else 1, 0])
    filled = nk.KNNImputer(1, metric="gower").fit_transform(table)["c"]
    assert filled.dtype == table["c"].dtype
    assert filled[1] == filled[0]


def test_each_chunk_of_a_dictionary_may_have_its_own_levels():
    def chunk(levels):
        return pa.DictionaryArray.from_arrays(pa.array(range(len(levels)), pa.int8()), list(levels), ordered=True)

    gower = nk.Gower().fit(pa.table({"c": pa.chunked_array([chunk("SL"), chunk("SML")])}))
    assert gower.schema_.fields[0].labels == ("S", "M", "L")
    with pytest.raises(TypeError, match=r"Column 'c'.*order"):
        nk.Gower().fit(pa.table({"c": pa.chunked_array([chunk("LS"), chunk("SML")])}))


def test_odd_polars_columns_work_or_are_named():
    table = pl.DataFrame({"^a$": pl.Series([1, None, 3], dtype=pl.Int128), "*": [1.0, 1, 3]})
    assert nk.KNNImputer(1).fit_transform(table).rows()[1] == (1, 1)
    with pytest.raises(TypeError, match="Column 'c' has a type"):
        nk.KNNImputer(1).fit_transform(pl.DataFrame({"c": pl.Series(WORDS, dtype=pl.Object), "x": NOISE[:20]}))
