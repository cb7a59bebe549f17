"""Prediction with default settings on tables that no constant was chosen on, beside CatBoost and ridge regression"""

import time

import catboost
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks.harness import verdict
from benchmarks.prediction_tables import UNSEEN, load

LARGE = 10_000


def make(method, task, X):
    if method == "ridge":
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=labels)
        return make_pipeline(columns, RidgeCV(np.logspace(-2, 4, 13)))
    if method == "CatBoost":
        labels = list(X.select_dtypes(exclude="number"))
        return getattr(catboost, f"CatBoost{task}")(
            cat_features=labels, thread_count=1, verbose=0, allow_writing_files=False
        )
    return getattr(nk, f"KNeighbors{task}")(adjust="auto" if method == "nearkin" else False, n_jobs=1)


def coverage(model, X, y):
    if hasattr(model, "classes_"):
        return (model.predict_set(X) & (y[:, None] == model.classes_)).any(axis=1).mean()
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def cross_validate(name, method):
    """Return the mean scores of a method over three folds that all methods share: the first alone, on a large table."""
    X, y = load(name)
    classes = y.dtype.kind != "f"
    if method in ("CatBoost", "ridge"):  # they get levels as numbers, and a label for a missing one
        X = X.apply(lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c)
        X = X.apply(lambda c: c if c.dtype.kind in "if" else c.astype(object).fillna("missing").astype(str))
    scores, folds = [], list((StratifiedKFold if classes else KFold)(3, shuffle=True, random_state=0).split(X, y))
    for train, test in folds[: 0 if classes and method == "ridge" else 1 if len(X) > LARGE else 3]:
        start, truth = time.process_time(), y[test].to_numpy()
        model = make(method, "Classifier" if classes else "Regressor", X).fit(X.iloc[train], y[train])
        predicted = (model.predict_proba if classes else model.predict)(X.iloc[test])
        score = {"seconds": time.process_time() - start}
        if classes:
            score["accuracy"] = 100 * np.mean(model.classes_[predicted.argmax(axis=1)] == truth)
            score["Brier"] = np.square(predicted - (truth[:, None] == model.classes_)).sum(axis=1).mean()
        else:
            score["R²"] = metrics.r2_score(truth, predicted)
        scores.append(score | ({"coverage": coverage(model, X.iloc[test], truth)} if method == "nearkin" else {}))
    return {"table": name, "rows": len(X), "method": method, **pd.DataFrame(scores).mean()}


def run():
    nk.KNeighborsClassifier().fit(*load("cmc"))
    with threadpool_limits(1):
        methods = "nearkin", "plain vote", "CatBoost", "ridge"
        scores = pd.DataFrame([cross_validate(name, method) for name in UNSEEN for method in methods])
    wide, sizes = scores.pivot(index="table", columns="method"), scores.groupby("table")["rows"].first()
    times, covered = wide["seconds"]["CatBoost"] / wide["seconds"]["nearkin"], wide["coverage"]["nearkin"]
    for score, digits in [("accuracy", 1), ("R²", 3)]:
        for name, row in wide[score].dropna(how="all").iterrows():
            shown = {method: f"{row[method]:.{digits}f}" for method in methods if pd.notna(row[method])}
            yield {
                score: f"{name} ({sizes[name]:,})",
                **shown,
                "covered": f"{covered[name]:.0%}",
                "speed": f"{times[name]:.1f}x",
            }

    leads = {
        score: (wide[score]["nearkin"] - wide[score]["CatBoost"]).dropna() for score in ("accuracy", "Brier", "R²")
    }
    behind = (wide["R²"][["CatBoost", "ridge"]].max(axis=1) - wide["R²"]["nearkin"]).max()
    for figure, value, target in [
        ("mean accuracy over CatBoost's", leads["accuracy"].mean(), {"at_least": 1.5}),
        ("mean Brier score over CatBoost's", leads["Brier"].mean(), {"at_most": -0.02}),
        ("mean R² over CatBoost's", leads["R²"].mean(), {"at_least": 0.025}),
        ("most R² behind CatBoost or ridge", behind, {"at_most": 0.02}),
        ("large tables: accuracy over CatBoost's", leads["accuracy"][sizes > LARGE].mean(), {"at_least": 0}),
        ("large tables: R² over CatBoost's", leads["R²"][sizes > LARGE].mean(), {"at_least": 0}),
        ("speed over CatBoost's, geometric mean", np.exp(np.log(times).mean()), {"at_least": 5}),
        ("mean coverage at 90%", covered.mean(), {"at_least": 0.88}),
        ("mean coverage at 90%", covered.mean(), {"at_most": 0.93}),
    ]:
        yield {"figure": figure, "value": f"{value:.3f}", "target": verdict(value, unit="", **target)}
