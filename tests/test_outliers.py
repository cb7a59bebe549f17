import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli import run

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")


def people(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    male, age = rng.random(rows) < 0.5, rng.integers(20, 70, rows)
    height = np.where(male, 180, 165) + rng.normal(0, 5, rows)
    return pd.DataFrame(
        {
            "age": age.astype(float),
            "years_worked": (age - 20 + rng.normal(0, 2, rows)).round().clip(0),
            "income": rng.lognormal(10, 0.5, rows).round(),
            "gains": np.where(rng.random(rows) < 0.05, rng.lognormal(7, 0.5, rows).round(), 0),
            "sex": np.where(male, "male", "female"),
            "title": np.where(male, "Mr", rng.choice(["Ms", "Mrs"], rows)),
            "height": height.round(1),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return nk.OutlierDetector().fit(people())


def test_gross_errors_come_first_and_are_blamed():
    table = people()
    table.loc[:9, "age"] *= 10
    table.loc[10:19, "income"] *= 100
    model = nk.OutlierDetector().fit(table)
    assert set(np.argsort(-model.outlier_scores_)[:20]) == set(range(20))
    assert (model.predict(table[:20]) == -1).all()
    assert model.explain(table[:20], top=1)["column"].tolist() == ["age"] * 10 + ["income"] * 10


def test_gross_errors_in_a_real_table(shared_data):
    table = pd.read_csv(shared_data / "mixed" / "credit_data.csv").dropna().reset_index(drop=True)
    wrong = np.random.default_rng(0).choice(len(table), 20, replace=False)
    table.loc[wrong[:10], "Age"] *= 10
    table.loc[wrong[10:], "Income"] *= 100
    assert np.isin(np.argsort(-nk.OutlierDetector().fit(table).outlier_scores_)[:20], wrong).sum() >= 19


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("age", 340.0, r"age 340, usually 2\d to [23]\d"),
        ("years_worked", 45.0, r"(years_worked 45, usually \d to \d+|age 25, usually 6\d to 6\d)"),
        ("sex", "female", "sex female, usually male"),
        ("title", "Mrr", "title Mrr, usually Mr"),
        ("joined", pd.Timestamp("1921-03-04"), r"joined 1921-03-04, usually 2020-\d\d-\d\d to 2022-\d\d-\d\d"),
    ],
)
def test_a_new_row_is_flagged_and_explained(model, column, value, reason):
    row = people(1).assign(age=25.0, years_worked=5.0, sex="male", title="Mr", height=184.0, income=2e4, gains=0)
    assert model.predict(row).tolist() == [1]
    assert model.explain(row).empty
    row[column] = value
    assert model.predict(row).tolist() == [-1]
    assert model.explain(row)["reason"][:1].str.fullmatch(reason).tolist() == [True]


def test_few_rows_of_a_clean_table_are_flagged(model):
    assert (model.predict(people(seed=1)) == -1).mean() < 0.01


def test_a_row_scores_the_same_fitted_or_asked_for_in_any_order(model):
    table, order = people(), np.random.default_rng(0).permutation(1000)
    np.testing.assert_array_equal(-model.score_samples(table[:7]), model.outlier_scores_[:7])
    shuffled = nk.OutlierDetector(n_jobs=1).fit(table.iloc[order])
    np.testing.assert_array_equal(shuffled.outlier_scores_, model.outlier_scores_[order])


def test_copies_neither_hide_an_outlier_nor_make_their_neighbours_strange():
    table = people()
    table.loc[0, "age"] = 340
    plain = nk.OutlierDetector().fit(table).outlier_scores_
    model = nk.OutlierDetector().fit(table.iloc[[*range(1000), *[0] * 80, *[1] * 500]])
    assert model.outlier_scores_.argmax() == 0
    assert np.corrcoef(model.outlier_scores_[:1000], plain)[0, 1] > 0.95
    assert (model.predict(table) == -1).sum() <= 10


def test_in_a_table_of_categories_frequency_decides():
    rows = [("a", "x")] * 500 + [("b", "y")] * 400 + [("b", "z")] * 100 + [("a", "y")] * 2
    assert np.flatnonzero(nk.OutlierDetector().fit_predict(rows) == -1).tolist() == [1000, 1001]


@pytest.mark.parametrize("metric", ["robust", "gower"])
def test_missing_values_are_no_outliers(metric):
    table = people().mask(np.random.default_rng(0).random((1000, 8)) < 0.2).assign(empty=np.nan, constant=1.0)
    model = nk.OutlierDetector(metric=metric).fit(table)
    assert np.isfinite(model.outlier_scores_).all()
    assert (model.outlier_scores_ > model.threshold_).mean() < 0.01


def test_contamination_sets_the_share():
    assert (nk.OutlierDetector(contamination=0.05).fit_predict(people()) == -1).sum() == 50


def test_no_wild_value_stretches_the_robust_scale():
    table = people()
    before = nk.RobustDistance().fit(table).pairwise(table[:5])
    table.loc[table["income"].idxmax(), "income"] = 1e12
    np.testing.assert_array_equal(nk.RobustDistance().fit(table).pairwise(table[:5]), before)


@pytest.mark.parametrize("unit", [1e-200, 1e12])
def test_no_size_of_number_overflows(unit):
    rows = np.vstack([np.random.default_rng(0).normal(size=(50, 2)) * unit, [1e140, 0]])
    scores = nk.OutlierDetector().fit(rows).outlier_scores_
    assert np.isfinite(scores).all()
    assert scores.argmax() == 50


def test_mistakes_are_named():
    with pytest.raises(nk.NearkinError, match="at most 0"):
        nk.OutlierDetector(contamination=5).fit(people())
    with pytest.raises(nk.NearkinError, match="judged by the others"):
        nk.OutlierDetector().fit(people(1))
    with pytest.raises(TypeError, match="Dask"):
        nk.OutlierDetector().fit(dd.from_pandas(people(), 2))


def test_the_command_gives_reasons_in_the_files_words(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = people().assign(name=[f"p{at}" for at in range(1000)])
    table["beard"] = np.where(table["sex"] == "male", "yes", "no")
    table[:500].to_csv("clean.csv", index=False)
    woman = int(table.index[table["sex"] == "female"][-1])
    table.loc[3, "age"], table.loc[woman, "beard"] = 340, "yes"
    table.to_csv("t.csv", index=False)
    for files in ["t.csv"], ["clean.csv", "--query", "t.csv"]:
        assert run(["outliers", *files, "--id", "name", "-o", "out.csv"]) == 0
        assert "name p3: age 340, usually" in capsys.readouterr().err
        result = pd.read_csv("out.csv")
        assert result.columns[-3:].tolist() == ["outlier_score", "outlier", "reason"]
        assert result["reason"][woman].startswith("beard yes, usually no")
        assert (result["outlier"] == result["reason"].notna()).all()
    assert run(["outliers", "clean.csv", "--contamination", "0.7"]) == 1
