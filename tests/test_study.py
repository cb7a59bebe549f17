"""A study from one table: its roles, distances, balance and effect."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment, minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore:After matching")
ROLES = {"treatment": "drug", "outcome": "cost"}
METRICS = ["auto", "propensity", "mahalanobis", "gower"]


def patients(rows=600, seed=0):
    """The older and the smokers get the drug more often, and cost more anyway. The drug adds 2."""
    rng = np.random.default_rng(seed)
    age, bmi, smoker = rng.normal(50, 10, rows).round(1), rng.lognormal(3.2, 0.2, rows), rng.random(rows) < 0.3
    ward = rng.choice(list("abc"), rows)
    drug = rng.random(rows) < expit(-2 + (age - 50) / 14 + 0.8 * smoker + 0.5 * (ward == "a"))
    cost = 2 * drug + age / 4 + 3 * smoker + rng.normal(0, 1, rows)
    return pd.DataFrame({"age": age, "bmi": bmi, "smoker": smoker, "ward": ward, "drug": 1 * drug, "cost": cost})


def numbers(table):
    return pd.get_dummies(table.drop(columns=["drug", "cost"]), drop_first=True).to_numpy(float)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("way", [{}, {"k": 2}, {"replace": True}, {"caliper": 0.2}, {"method": "greedy"}], ids=str)
def test_the_effect_is_found_and_is_that_of_the_data(metric, way):
    table = patients(2000)
    study = nk.match(table, **ROLES, metric=metric, **way)
    data, effect = study.data, study.effect()
    assert effect.estimate == pytest.approx(2, abs=0.25 if metric == "auto" else 0.6)  # unmatched, it would be 4
    assert data[table.columns].equals(table.iloc[data.row].reset_index(drop=True))
    assert data.groupby(["set", "drug"]).weight.sum().to_numpy() == pytest.approx(1)
    assert effect.estimate == pytest.approx(np.polyfit(data.drug, data.cost, 1, w=np.sqrt(data.weight))[0])
    controls = data[data.drug == 0]
    assert np.bincount(controls.row, controls.weight, len(table)) == pytest.approx(study.pool_weights)
    assert (set(table.drug[study.pairs.case_row]), set(table.drug[study.pairs.pool_row])) == ({1}, {0})


@pytest.mark.parametrize("metric", [*METRICS, nk.HEOM(kinds={"cost": "quantitative"})], ids=str)
def test_the_outcome_changes_no_pair(metric):
    table = patients()
    first, second = (nk.match(table.assign(cost=cost), **ROLES, metric=metric) for cost in (table.cost, None))
    assert first.pairs.equals(second.pairs)
    assert set(first.balance.column) == {"age", "bmi", "smoker", "ward"}


@pytest.mark.parametrize(
    ("options", "estimate", "error"),
    [
        ({}, 1.9533915, 0.1731667),
        ({"k": 2}, 2.3097325, 0.1573132),
        ({"caliper": 0.1}, 1.7573895, 0.1846864),
        ({"replace": True}, 1.8077682, 0.2796269),
        ({"replace": True, "k": 3}, 1.8654096, 0.2903255),
    ],
    ids=str,
)
def test_propensity_matching_gives_what_r_gave(options, estimate, error):
    """MatchIt 4.7.2's `matchit(drug ~ age + bmi + smoker + ward)`, and sandwich 3.1.3's `vcovCL` by set and row."""
    effect = nk.match(patients(), **ROLES, metric="propensity", method="greedy", **options).effect()
    assert (effect.estimate, effect.error) == pytest.approx((estimate, error), rel=1e-6)


def test_the_score_is_the_unpenalised_one_whatever_is_collinear():
    table = patients()
    design = np.column_stack(
        [np.ones(len(table)), (x := numbers(table)) / x.std(axis=0) - x.mean(axis=0) / x.std(axis=0)]
    )
    best = minimize(lambda b: np.logaddexp(0, (1 - 2 * table.drug) * (design @ b)).sum(), np.zeros(design.shape[1])).x
    study = nk.match(table.assign(months=12 * table.age, one=1), **ROLES, metric="propensity")
    assert study.scores == pytest.approx(expit(design @ best), abs=1e-5)


@pytest.mark.parametrize("metric", METRICS)
def test_a_caliper_is_in_standard_deviations_of_the_score(metric):
    study = nk.match(table := patients(), **ROLES, metric=metric, caliper=0.02)
    scores, width = study.scores, 0.02 * study.scores.std(ddof=1)
    assert width / 2 < np.abs(scores[study.pairs.case_row] - scores[study.pairs.pool_row]).max() <= width
    too_far = np.abs(scores[table.drug == 1, None] - scores[table.drug == 0]) > width
    assert len(study.unmatched) == too_far[linear_sum_assignment(too_far)].sum() > 0


def test_mahalanobis_is_scipys():
    table = patients()
    cases, pool = (numbers(table)[table.drug == arm] for arm in (1, 0))
    within = np.cov(np.vstack([cases - cases.mean(axis=0), pool - pool.mean(axis=0)]).T, ddof=2)
    matrix = cdist(cases, pool, "mahalanobis", VI=np.linalg.inv(within))
    two = (table[table.drug == arm].drop(columns=["drug", "cost"]) for arm in (1, 0))
    for result in nk.match(table, **ROLES, metric="mahalanobis"), nk.match(*two, metric="mahalanobis"):
        assert result.pairs.distance.sum() == pytest.approx(matrix[linear_sum_assignment(matrix)].sum())


def test_a_given_classifier_scores_and_cannot_learn_by_heart():
    table, model = patients(), LogisticRegression(C=1e-3)
    assert nk.match(table, **ROLES, metric=model).scores.std() < nk.match(table, **ROLES, caliper=1).scores.std() / 3
    assert not hasattr(model, "coef_")
    study = nk.match(table, **ROLES, propensity=RandomForestClassifier(20, random_state=0), caliper=0.2)
    assert len(study.pairs) > 0.8 * table.drug.sum()


@pytest.mark.parametrize("way", [{}, {"k": 2}, {"replace": True}, {"method": "greedy"}, {"exact": "smoker"}], ids=str)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_tuning_balances_better_than_either_classic(way, missing):
    table = patients(1000, seed=1)
    table[["age", "ward"]] = table[["age", "ward"]].mask(np.random.default_rng(0).random((1000, 2)) < missing)
    tuned, *others = (nk.match(table, **ROLES, metric=metric, **way) for metric in METRICS[:3])
    assert tuned.balance.smd_after.abs().mean() < 0.6 * min(other.balance.smd_after.abs().mean() for other in others)
    assert len(tuned.pairs) == len(others[0].pairs)
    assert (
        tuned.pairs.distance.tolist()
        == tuned.metric.paired(*(table.iloc[tuned.pairs[f"{side}_row"]] for side in ("case", "pool"))).tolist()
    )


def test_a_column_with_many_levels_does_not_outweigh_the_others():
    table = patients().assign(postcode=[f"code {n}" for n in np.random.default_rng(1).integers(0, 200, 600)])
    assert nk.match(table, **ROLES).imbalanced in ([], ["postcode"])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 3])
def test_tied_rows_share_the_effect_whatever_their_order(metric, k):
    table = patients()[["smoker", "ward", "drug", "cost"]]
    means = table[table.drug == 0].groupby(["smoker", "ward"]).cost.mean().rename("right")
    cases = table[table.drug == 1].join(means, on=["smoker", "ward"])
    for ordered in table, table.sort_values("cost"):
        study = nk.match(ordered, k=k, **ROLES, metric=metric, replace=True)
        assert study.effect().estimate == pytest.approx((cases.cost - cases.right).mean())
        assert len(study.data) < 2 * len(table)
        assert study.data.groupby("set")[["smoker", "ward"]].nunique().max().max() == 1


def test_the_balance_has_shapes_and_covers_what_the_distance_leaves_out():
    table = patients()
    study = nk.match(table, **ROLES, metric=nk.Gower(kinds={"bmi": "ignore"}, weights={"ward": 0}))
    lines = study.balance.set_index("column")
    for when, rows in ("before", table), ("after", study.data):
        cases, controls = rows.bmi[rows.drug == 1], rows.bmi[rows.drug == 0]
        assert lines[f"ks_{when}"].bmi == pytest.approx(ks_2samp(cases, controls).statistic)
        assert lines[f"variance_ratio_{when}"].bmi == pytest.approx(cases.var() / controls.var())
    assert lines.variance_ratio_after.ward.isna().all()
    assert lines.ks_after.ward.tolist() == (lines.cases_after - lines.pool_after).ward.abs().tolist()


def test_the_verdict_names_the_imbalanced_and_the_unmatched():
    table = patients().assign(who=[f"p{row}" for row in range(600)])
    assert "All means and shares are balanced" in nk.match(table, **ROLES, id="who").verdict
    assert "over 0.1: 'age' (" in nk.match(table, **ROLES, id="who", metric=nk.Gower(weights={"age": 0})).verdict
    table.loc[(old := table.index[table.drug == 1][:2]), "age"] = 120
    verdict = nk.match(table, **ROLES, id="who", caliper={"age": 20}).verdict
    assert f"Unmatched: p{old[0]}, p{old[1]}. They differ most from the matched cases in 'age' (mean 120 " in verdict


def test_nobody_matched():
    study = nk.match(patients(), **ROLES, caliper={"bmi": 0})
    assert (len(study.data), study.verdict.endswith("no control is within the limits of any.")) == (0, True)
    with pytest.raises(nk.NearkinError, match="at least 2 matched sets"):
        study.effect()


@pytest.mark.parametrize(
    ("labels", "options", "guessed"),
    [
        ((False, True), {}, False),
        (("No", "Yes"), {}, False),
        (("0", "1"), {}, False),
        (("placebo", "aspirin"), {}, False),
        (("other", "Treated"), {}, False),
        (("nonsmoker", "smoker"), {}, False),
        ((1, 2), {}, True),
        (("F", "M"), {}, True),
        (("b", "a"), {}, True),
        ((1, 0), {"treated": 0}, False),
        ((1, 2), {"treated": "2"}, False),
        ((True, False), {"treated": "no"}, False),
    ],
)
def test_which_rows_are_the_cases(labels, options, guessed, recwarn):
    table = patients()
    study = nk.match(table.assign(drug=np.array(labels)[table.drug]), **ROLES, metric="gower", **options)
    assert study.pairs.case_row.tolist() == np.flatnonzero(table.drug).tolist()
    assert any("are taken to be" in str(warning.message) for warning in recwarn) == guessed


def test_rows_without_a_treatment_or_an_outcome():
    table = patients()
    table.loc[:9, "drug"], table.loc[10:59, "cost"] = np.nan, np.nan
    with pytest.warns(nk.NearkinWarning, match="Left out 10 of 600 rows"):
        study = nk.match(table, k=2, **ROLES)
    with pytest.warns(nk.NearkinWarning, match="'cost' is missing in"):
        effect = study.effect()
    differences = study.data.groupby(["set", "drug"]).cost.mean().unstack().diff(axis=1).iloc[:, 1].dropna()
    assert (effect.estimate, effect.sets) == (pytest.approx(differences.mean()), len(differences))
    assert study.data.row.min() >= 10


def test_outcomes_with_two_values_and_several_outcomes():
    table = patients()
    high = table.cost > 15
    table = table.assign(flag=high, word=np.where(high, "Yes", "no"), tick=np.where(high, "x", None), number=1.0 * high)
    study = nk.match(table, treatment="drug", outcome=["number", "flag", "word", "tick", "cost"])
    assert {study.effect(name).estimate for name in ("flag", "word", "tick")} == {study.effect().estimate}
    assert "the share whose 'word' is 'Yes'" in repr(study.effect("word"))
    assert study.effect("age").estimate == pytest.approx(0, abs=0.2)
    assert study.effect(coverage=0.99).low < study.effect().low
    with pytest.raises(nk.NearkinError, match="must be a number or have two values"):
        study.effect("ward")


def test_a_patients_repeated_rows_make_the_error_no_smaller():
    table = patients().assign(patient=range(600))
    once, thrice = (
        nk.match(pd.concat([table] * n), **ROLES, id="patient", metric="gower", replace=True) for n in (1, 3)
    )
    assert thrice.effect().error >= once.effect().error


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_the_data_are_of_the_callers_type_and_keep_a_column_called_weight(frame):
    columns = patients().rename(columns={"bmi": "weight"}).to_dict("list")
    with pytest.warns(nk.NearkinWarning, match="is called 'weight_2'"):
        study = pickle.loads(pickle.dumps(nk.match(frame(columns), **ROLES, metric="gower")))
    assert type(study.data) is (pl.DataFrame if frame is dict else type(frame(columns)))
    data = pa.table(study.data).to_pandas()
    assert list(data) == [*columns, "row", "set", "weight_2"]
    assert data.weight.tolist() == [columns["weight"][row] for row in data.row]


def test_an_array_and_named_covariates():
    table = patients().drop(columns="ward")
    named = nk.match(table, **ROLES, covariates=["age", "bmi"])
    unnamed = nk.match(table.to_numpy(float), treatment=3, outcome=4, covariates=[0, 1])
    assert named.balance.column.tolist() == ["age", "bmi"]
    assert named.effect().estimate == unnamed.effect().estimate


def test_covariates_that_together_separate_get_a_penalised_score():
    table = patients().assign(drug=lambda t: 1 * (t.age + 2 * t.bmi > 110))
    with pytest.warns(nk.NearkinWarning, match="together tell every case"):
        scores = nk.match(table, **ROLES, metric="propensity").scores
    assert ((scores > 0.05) & (scores < 0.95)).mean() > 0.1


def test_the_love_plot_keeps_labels_as_text():
    from matplotlib.figure import Figure

    study = nk.match(patients().rename(columns={"age": r"$\age$"}), **ROLES)
    ax = nk.plot.balance(study, top=3, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()][2:] == [r"\$\age\$"]
    assert [line.get_xdata()[2] for line in ax.lines[1:]] == study.balance.loc[0, ["smd_before", "smd_after"]].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": "ward"}, "must have two values, but it has 3: "),
        ({"treatment": "one"}, "must have two values, but it has 1: "),
        ({"treatment": "drugs"}, "Did you mean 'drug'"),
        ({"treatment": None}, "Give either one table and its treatment"),
        ({"pool": patients()}, "Give either one table and its treatment"),
        ({"treatment": None, "pool": patients()}, "outcome is for one table"),
        ({"outcome": "drug"}, "both the treatment and the outcome"),
        ({"treated": 2}, "has no value 2"),
        ({"covariates": ["age", "cost"]}, "'cost' is the outcome"),
        ({"covariates": None}, "given away by 'dose'"),
        ({"covariates": "dose", "metric": "propensity"}, "given away by 'dose'"),
        ({"exact": "cost"}, "'cost' is the outcome"),
        ({"caliper": {"drug": 1}}, "'drug' is the treatment"),
        ({"metric": "mahalanobi"}, "Did you mean 'mahalanobis'"),
        ({"metric": FrozenEstimator(nk.Gower().fit(patients()))}, "The frozen distance uses .*'cost'"),
        ({"propensity": "forest"}, "takes a classifier"),
    ],
)
def test_mistakes_are_named(options, message):
    table = patients().assign(one=1, dose=lambda t: t.drug * t.bmi)
    with warnings.catch_warnings(action="ignore"), pytest.raises(nk.NearkinError, match=message):
        nk.match(table, **ROLES | {"covariates": ["age"]} | options)


def test_results_have_a_view_for_notebooks_in_which_text_stays_text():
    table = patients().rename(columns={"age": "<b>age", "cost": "<b>cost"})
    study = nk.match(table, treatment="drug", outcome="<b>cost")
    assert "&lt;b&gt;age" in study._repr_html_()
    assert "Effect on &#39;&lt;b&gt;cost&#39;" in study.effect()._repr_html_()
    closest = nk.closest_records(table[:50], table)
    assert closest.verdict[:20] in closest._repr_html_()


def test_the_interval_allows_for_the_imbalance_that_is_left():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 6)), columns=list("abcdef"))
    treated = rng.random(900) < 1 / (1 + np.exp(1.5 - table.a))
    table = table.assign(treated=treated, y=3 * table.a + table.b**2 + rng.normal(size=900))
    with pytest.warns(nk.NearkinWarning, match="After matching"):
        effect = nk.match(table, treatment="treated", outcome="y", metric="mahalanobis").effect()
    assert effect.low < 0 < effect.estimate - 3 * effect.error
    assert effect.bias == pytest.approx(effect.estimate, abs=2 * effect.error)
    assert "widened" in repr(effect)
