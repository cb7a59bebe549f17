"""`compare` gives what cross-validating each distance on its own gives, and says what it did."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from sklearn import metrics as sk
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin as nk
from nearkin.datasets import make_mixed
from nearkin.distances import METRICS
from nearkin.evaluation import statistics
from nearkin.evaluation.problem import read_problem

X, y = make_mixed(150, n_classes=3, n_categories=4, library="pandas", random_state=0)
INCOMPLETE = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
AMOUNT = X.num0.to_numpy() + np.random.default_rng(1).normal(size=150)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
ONE_HOT = "one-hot euclidean"


def quick(table=X, target=y, **options):
    return nk.compare(table, target, **{"metrics": ["gower"], "cv": 5, "n_neighbors": 3} | options)


def by_fold(result, metric, score="accuracy", k=3):
    return result.scores.query("metric == @metric and k == @k")[score].to_numpy()


def mean_of(result, metric, score="accuracy"):
    return result.summary.set_index("metric")[score][metric]


def noted(result, text):
    return any(text in note for note in result.notes)


@pytest.mark.parametrize("metric", ["gower", "hvdm", "learned"])
def test_each_k_and_score_is_that_of_its_own_cross_validation(metric):
    labels = np.array(["ant", "bee", "cow"])[y]
    median = sk.make_scorer(lambda truth, guess: np.median(sk.recall_score(truth, guess, average=None)))
    scorers = {name: name for name in ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr")}
    result = quick(INCOMPLETE, labels, metrics=metric, n_neighbors=[4, 1], scoring=[*scorers, "median_tpr"])
    for k in (1, 4):
        model = nk.KNeighborsClassifier(k, metric=metric)
        fitted = [(model.__sklearn_clone__().fit(INCOMPLETE.iloc[a], labels[a]), b) for a, b in FOLDS.split(X, y)]
        for name, scorer in (scorers | {"median_tpr": median}).items():
            expected = [sk.get_scorer(scorer)(each, INCOMPLETE.iloc[rows], labels[rows]) for each, rows in fitted]
            assert_allclose(by_fold(result, metric, name, k), expected)
    assert result.k == 4
    assert noted(result, "ranked at k = 4")


def test_recall_by_class():
    guesses = cross_val_predict(nk.KNeighborsClassifier(3, metric="gower"), X, y, cv=FOLDS)
    recalls = quick(scoring="recall_by_class").recalls.query("metric == 'gower'")
    assert_allclose(recalls.recall, sk.recall_score(y, guesses, average=None))
    assert recalls[["class", "rows"]].to_numpy().tolist() == [[0, 50], [1, 50], [2, 50]]


def test_numeric_targets():
    folds, model = KFold(5, shuffle=True, random_state=0), nk.KNeighborsRegressor(3, metric="gower")
    result = quick(X, AMOUNT, metrics=["gower", "hvdm"], scoring=["mean_error", "r2"])
    assert_allclose(by_fold(result, "gower", "r2"), cross_val_score(model, X, AMOUNT, cv=folds))
    errors = -cross_val_score(model, X, AMOUNT, cv=folds, scoring="neg_mean_absolute_error")
    assert_allclose(by_fold(result, "gower", "mean_error"), errors)
    assert result.summary.mean_error[:2].is_monotonic_increasing
    assert result.summary.metric.iloc[-1] == "mean target"
    assert "need classes" in result.skipped["hvdm"]


def test_whole_numbers_are_classes_or_a_quantity():
    many = (10 * AMOUNT).round()
    assert (quick().score, quick(X, many).score) == ("accuracy", "r2")
    assert noted(quick(X, many), "read as a quantity")
    assert "hvdm" in quick(X, many, metrics="hvdm").skipped
    assert quick(X, many, task="classification").score == "accuracy"
    assert quick(task="regression").score == quick(scoring="r2").score == "r2"


def test_the_baselines_are_scikit_learns():
    encode = make_column_transformer((OneHotEncoder(), ["cat0", "cat1", "cat2"]), remainder=StandardScaler())
    two, result = y == 0, quick(X, y == 0)
    assert_allclose(
        by_fold(result, ONE_HOT), cross_val_score(make_pipeline(encode, KNeighborsClassifier(3)), X, two, cv=FOLDS)
    )
    assert mean_of(result, "majority class") == approx(2 / 3)


def test_by_default_every_distance_is_ranked_or_has_a_reason():
    result = nk.compare(INCOMPLETE, y, cv=3)
    assert set(result.skipped) == {"euclidean", "manhattan", "chebyshev"}
    assert "'cat0' is nominal" in result.skipped["manhattan"]
    assert {*result.summary.metric, *result.skipped} == {*METRICS, ONE_HOT, "majority class"} - {
        "minkowski",
        "auto",
        "robust",
    }
    assert (result.k, result.by_k.k.unique().tolist()) == (3, [1, 3, 5, 9, 15])
    assert result.weights.query("metric == 'learned'").weight.nunique() > 1


def test_missing_values_are_filled_from_the_training_rows():
    result, expected = quick(INCOMPLETE, metrics=["coded-euclidean", "gower"]), []
    for train, test in FOLDS.split(X, y):
        known = INCOMPLETE.iloc[train]
        typical = known.mode().iloc[0].to_dict() | known.quantile(numeric_only=True, interpolation="lower").to_dict()
        model = nk.KNeighborsClassifier(3, metric="coded-euclidean").fit(known.fillna(typical), y[train])
        expected.append(model.score(INCOMPLETE.iloc[test].fillna(typical), y[test]))
    assert_allclose(by_fold(result, "coded-euclidean"), expected)
    assert noted(result, f"training rows for 'coded-euclidean', '{ONE_HOT}'.")


def test_columns_that_are_empty_in_a_fold():
    lone = pd.Series([pd.Timestamp("2024-01-01")] + [None] * 149)
    result = quick(X.assign(blank=np.nan, once=[1.5] + [None] * 149, when=lone), metrics=["coded-euclidean", "heom"])
    assert not result.skipped
    assert_allclose(by_fold(result, ONE_HOT), by_fold(quick(), ONE_HOT))


def test_nothing_leaks_from_the_test_rows():
    noise, classes = make_mixed(
        300, numeric=0, nominal=0, noise_nominal=8, n_categories=100, library="pandas", random_state=0
    )
    leaky = FrozenEstimator(nk.HVDM().fit(noise, classes))
    result = quick(noise, classes, metrics={"fair": "hvdm", "leaky": leaky})
    assert mean_of(result, "fair") < 0.6 < 0.8 < mean_of(result, "leaky")
    assert noted(result, "flattered if fitted on these rows: 'leaky'")


def test_the_target_is_no_column():
    table = X.assign(label=y)
    result = quick(table, table.label)
    assert_allclose(by_fold(result, "gower"), by_fold(quick(), "gower"))
    assert noted(result, "'label' is the target itself")


def test_kinds_are_the_same_in_every_fold():
    table = X.assign(id=range(150))[:22]  # a fold has too few rows to show an identifier
    with pytest.warns(nk.NearkinWarning, match="identifiers") as warned:
        result = quick(
            table, y[:22], metrics={"a": "gower", "b": nk.Gower(kinds={"num1": "ignore"})}, kinds={"num0": "ignore"}
        )
    assert len(warned) == 1
    used = result.weights.groupby("metric")["column"].agg(set)
    assert used["a"] == used[ONE_HOT] == used["b"] | {"num1"} == set(X) - {"num0"} != used["b"]


def test_pipelines_are_fitted_within_folds():
    numbers, classes = make_mixed(100, nominal=0, noise_numeric=30, library="pandas", random_state=0)
    selecting = make_pipeline(SelectKBest(k=5), nk.KNeighborsClassifier(5, metric="manhattan", weights="distance"))
    for pipeline in (selecting, selecting.__sklearn_clone__().set_output(transform="pandas")):
        result = quick(numbers, classes, metrics="manhattan", estimator=pipeline, n_neighbors=None)
        assert_allclose(by_fold(result, "manhattan", k=5), cross_val_score(pipeline, numbers, classes, cv=FOLDS))


def test_each_distance_can_choose_its_own_k():
    model = nk.KNeighborsClassifier("auto", metric="gower")
    for result in (quick(n_neighbors="auto"), quick(estimator=model, n_neighbors=None)):
        assert result.k is None
        assert_allclose(result.scores.query("metric == 'gower'").accuracy, cross_val_score(model, X, y, cv=FOLDS))


def test_clusterers_are_scored_against_the_classes():
    model = nk.KMedoids(3, metric="gower", random_state=0)
    result = quick(estimator=model, n_neighbors=None)
    expected = cross_val_score(model, X, y, cv=FOLDS, scoring="adjusted_rand_score")
    assert_allclose(result.scores.query("metric == 'gower'").adjusted_rand_score, expected)
    assert mean_of(result, "one cluster", "adjusted_rand_score") == 0
    assert "Recall" not in result.to_html()


def test_groups_stay_together():
    twice, classes, groups = pd.concat([X, X]), np.tile(np.random.default_rng(0).permutation(y), 2), [*range(150)] * 2
    assert mean_of(quick(twice, classes, n_neighbors=1, groups=groups), "gower") < 0.5
    apart = quick(twice, classes, n_neighbors=1, groups=groups, cv=FOLDS)
    assert mean_of(apart, "gower") > 0.8
    assert noted(apart, "both sides of a fold")
    assert noted(quick(groups=np.arange(150) % 3), "only 3 groups")


@pytest.mark.parametrize("cv", [5, FOLDS, ShuffleSplit(5, random_state=0)])
def test_repeats_shuffle_anew(cv):
    first, second = by_fold(quick(cv=cv, repeats=2), "gower").reshape(2, 5)
    assert_allclose(first, by_fold(quick(cv=cv), "gower"))
    assert not np.allclose(first, second)


def test_rows_without_a_target_are_left_out():
    kept, assigned = np.arange(150) % 7 > 0, np.arange(150) % 4
    target, expected = np.where(kept, y, np.nan), quick(X[kept], y[kept], cv=PredefinedSplit(assigned[kept]))
    for cv in (PredefinedSplit(assigned), PredefinedSplit(assigned).split()):
        result = quick(X, target, cv=cv)
        pd.testing.assert_frame_equal(result.scores, expected.scores)
    assert noted(result, "left out: 22 of 150")


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("cv", [FOLDS, LeaveOneOut()])
def test_a_rare_class_counts_in_full(cv):
    table, classes = X[:40], np.array([3, 4, 4, *y[3:40]])
    guesses = cross_val_predict(nk.KNeighborsClassifier(3, metric="gower"), table, classes, cv=cv)
    result = quick(table, classes, cv=cv)
    assert mean_of(result, "gower", "balanced_accuracy") == approx(sk.balanced_accuracy_score(classes, guesses))
    assert noted(result, "Some folds lack a class")
    assert noted(result, "fewer rows than the 5 folds: 3, 4") == (cv is FOLDS)


def test_r2_of_tiny_folds_is_that_of_all_predictions():
    guesses = cross_val_predict(nk.KNeighborsRegressor(3, metric="gower"), X[:30], AMOUNT[:30], cv=LeaveOneOut())
    assert mean_of(quick(X[:30], AMOUNT[:30], cv=LeaveOneOut()), "gower", "r2") == approx(
        sk.r2_score(AMOUNT[:30], guesses)
    )


def test_a_target_that_varies_in_one_row():
    target = np.append(1.5, np.zeros(149))
    guesses = cross_val_predict(nk.KNeighborsRegressor(3, metric="gower"), X, target, cv=KFold())
    assert mean_of(quick(X, target, cv=KFold()), "gower", "r2") == approx(sk.r2_score(target, guesses))


@pytest.mark.filterwarnings("error")
def test_folds_without_a_score_are_left_out():
    result = quick(X, np.arange(150) < 3, scoring="roc_auc")
    assert noted(result, "undefined on 2 folds")
    assert mean_of(result, "gower", "roc_auc") == approx(np.nanmean(by_fold(result, "gower", "roc_auc")))


def test_a_tiny_table():
    result = nk.compare([[0, "a"], [1, "a"], [8, "b"], [9, "b"]], ["p", "p", "q", "q"], metrics="gower")
    assert result.by_k.filter(metric="gower").select("k", "accuracy").rows() == [(1, 1.0), (3, 0.0)]
    assert noted(result, "only 4 rows")


def test_one_table_gets_the_corrected_t():
    result = quick(metrics=["gower", "heom"], correction="bonferroni", scoring="accuracy")
    assert len(result.tests) == 6
    for test in result.tests.itertuples():
        diffs = by_fold(result, test.first) - by_fold(result, test.second)
        t = diffs.mean() / np.sqrt((1 / 5 + 1 / 4) * diffs.var(ddof=1))
        assert (test.statistic, test.p) == approx((t, 2 * stats.t.sf(abs(t), 4)))
        assert test.p_adjusted == approx(min(1, 3 * test.p))
    assert "No two distances differ significantly" in result.verdict
    assert "beats the majority class baseline (0.333)" in result.verdict


def test_verdicts():
    table, classes = make_mixed(900, numeric=0, nominal=5, noise_nominal=10, n_categories=12, random_state=0)
    clear = quick(table, classes, metrics=["gower", "hvdm"], cv=10)
    assert clear.best == "hvdm"
    assert "significantly better than every other distance" in clear.verdict
    assert "but not than dvdm" in quick(table, classes, metrics=["gower", "hvdm", "dvdm"], cv=10).verdict
    assert "no better than the majority class" in quick(X, np.arange(150) % 10 == 0, n_neighbors=1).verdict
    assert "too few to test" in quick(cv=ShuffleSplit(1, random_state=0)).verdict
    assert "No other distance applies" in quick(metrics="euclidean").verdict


def test_several_tables_get_wilcoxon_and_friedman():
    tables = {
        f"t{seed}": make_mixed(120, nominal=6 * (seed > 0), library="pandas", random_state=seed) for seed in range(9)
    }
    result = quick(tables, None, metrics=["gower", "hvdm", "euclidean"], kinds={"t1": {"num0": "ignore"}})
    wide = result.by_table.pivot(index="table", columns="metric", values="accuracy")
    assert wide.hvdm["t2"] == approx(mean_of(quick(*tables["t2"], metrics="hvdm"), "hvdm"))
    for test in result.tests.query("score == 'accuracy'").itertuples():
        assert (test.statistic, test.p) == statistics.wilcoxon(wide[test.first] - wide[test.second])
    assert result.friedman.p == statistics.friedman(wide[["gower", "hvdm", ONE_HOT]]).p
    assert result.summary.mean_rank[:3].is_monotonic_increasing
    assert result.columns.query("kind == 'ignore'")[["table", "column"]].to_numpy().tolist() == [["t1", "num0"]]
    assert result.skipped["euclidean"].startswith("On 't1'")
    assert wide.euclidean.count() == 1
    assert "2 tables are too few" in quick({name: tables[name] for name in ("t1", "t2")}, None).verdict


@pytest.mark.parametrize(
    ("convert", "frame"),
    [
        (pl.from_pandas, pl.DataFrame),
        (pa.Table.from_pandas, pa.Table),
        (pd.DataFrame.to_numpy, pl.DataFrame),
        (lambda table: table.to_dict("list"), pl.DataFrame),
    ],
)
def test_results_come_in_the_callers_frame(convert, frame):
    options = {"scoring": ["accuracy", "f1_macro"], "n_neighbors": [1, 3]}
    result = pickle.loads(pickle.dumps(quick(convert(INCOMPLETE), y.tolist(), **options)))
    for name in ("scores", "summary", "tests", "by_table", "by_k", "recalls", "columns", "weights"):
        assert isinstance(getattr(result, name), frame)
    assert_allclose(np.asarray(result.scores["f1_macro"]), quick(INCOMPLETE, **options).scores.f1_macro)
    assert result.to_html().count("<img") == 4


def test_folds_run_on_a_dask_cluster():
    pickle.dumps(read_problem(INCOMPLETE, y, None, "auto", []))  # joblib would wait forever for what Dask can't send
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        with joblib.parallel_config(backend="dask"):
            result = quick(INCOMPLETE)
        assert client.cluster.scheduler.n_tasks > 0
    pd.testing.assert_frame_equal(result.scores, quick(INCOMPLETE, n_jobs=1).scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["gowr"]}, "Did you mean 'gower'"),
        ({"metrics": ["gower", "Gower"]}, "Name them in a mapping"),
        ({"metrics": []}, "is empty"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"scoring": ["accuracy", "r2"]}, "is for regression"),
        ({"scoring": lambda model, rows, truth: model.predict(rows[:2])}, "the very table"),
        ({"scoring": {"mean_rank": "accuracy"}}, "is taken"),
        ({"n_neighbors": 121}, "more than the 120 rows"),
        ({"n_neighbors": [3, 0]}, "at least 1"),
        ({"cv": 1}, "at least 2 folds"),
        ({"cv": 0.2}, "cv must be a number of folds"),
        ({"cv": [([0, 1, 2, 3], [3])]}, "other rows to predict"),
        ({"cv": KFold(), "repeats": 2}, "can't be repeated"),
        ({"repeats": 10**9}, "5,000 folds"),
        ({"alpha": 5}, "level of significance"),
        ({"groups": [1] * 150}, "one group"),
        ({"target": None}, "Give a table and its target"),
        ({"target": y[1:]}, "150 rows, but y has 149"),
        ({"target": ["a"] * 150}, "nothing to predict"),
        ({"target": [None] * 150}, "nothing to predict"),
        ({"target": [f"row {n}" for n in range(150)]}, "identifier"),
        ({"table": {"a": (X, y), "b": (X, y[1:])}, "target": None}, "Table 'b': Found inconsistent"),
        ({"table": {"a": (X, y), "b": (X, AMOUNT)}, "target": None}, "a quantity only in 'b'"),
        ({"estimator": KNeighborsClassifier()}, "not sklearn"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick(**options)
