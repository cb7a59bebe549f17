"""Prediction with default settings, beside forests and one-hot kNN"""

import time

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics, neighbors
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin as nk
from benchmarks.harness import race, verdict
from benchmarks.prediction_tables import TUNING, UNSEEN, load

METHODS = "nearkin", "forest", "boosting", "one-hot kNN"


def one_hot(numbers):
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=categories)


def make(method, task):
    if method == "nearkin":
        return getattr(nk, f"KNeighbors{task}")()
    if method == "forest":
        return make_pipeline(one_hot("passthrough"), getattr(ensemble, f"RandomForest{task}")(random_state=0))
    if method == "boosting":
        return getattr(ensemble, f"HistGradientBoosting{task}")(random_state=0)
    return make_pipeline(one_hot(make_pipeline(SimpleImputer(strategy="median"), StandardScaler())), TunedNeighbors())


class TunedNeighbors(neighbors.KNeighborsClassifier):
    """scikit-learn's kNN with the k of the best leave-one-out accuracy."""

    def fit(self, X, y):
        super().fit(X, y)
        codes = np.searchsorted(self.classes_, y)
        votes = np.eye(len(self.classes_))[codes[self.kneighbors(n_neighbors=51)[1]]].cumsum(axis=1)
        self.n_neighbors = 1 + int((votes.argmax(axis=2) == codes[:, None]).mean(axis=0).argmax())
        return self


def cross_validate(name, method):
    """Return the mean scores of a method over five folds that all methods share: the first alone, on a large table."""
    X, y = load(name)
    classes = y.dtype.kind != "f"
    if method != "nearkin":  # the peers get levels as numbers, and categories marked as such
        X = X.apply(lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    if method == "one-hot kNN" and not classes:
        return {"table": name, "rows": len(X), "method": method}
    scores, folds = [], list((StratifiedKFold if classes else KFold)(5, shuffle=True, random_state=0).split(X, y))
    for train, test in folds[: 1 if len(X) > 20_000 else 5]:
        start = time.perf_counter()
        model = make(method, "Classifier" if classes else "Regressor").fit(X.iloc[train], y[train])
        predicted = (model.predict_proba if classes else model.predict)(X.iloc[test])
        score = {"seconds": time.perf_counter() - start}
        if classes:
            score["accuracy"] = 100 * np.mean(model.classes_[predicted.argmax(axis=1)] == y[test])
            score["log loss"] = metrics.log_loss(y[test], predicted.clip(0, 1), labels=model.classes_)
        else:
            score["R²"] = metrics.r2_score(y[test], predicted)
        scores.append(score)
    return {"table": name, "rows": len(X), "method": method, **pd.DataFrame(scores).mean()}


def run():
    nk.KNeighborsClassifier().fit(*load("cmc"))
    scores = pd.DataFrame([cross_validate(name, method) for name in TUNING | UNSEEN for method in METHODS])
    wide = scores.pivot(index="table", columns="method")
    by_method = {score: wide[score].dropna(how="all") for score in scores.columns[3:]}
    for score, digits in [("accuracy", 1), ("R²", 3)]:
        for name, row in by_method[score].iterrows():
            shown = {method: f"{row[method]:.{digits}f}" for method in METHODS if pd.notna(row[method])}
            yield {score: name + " (tuning)" * (name in TUNING), **shown}

    for score, peer, target in [
        ("accuracy", "forest", {"at_least": 0.5}),
        ("accuracy", "boosting", {"at_least": 0.5}),
        ("accuracy", "one-hot kNN", {"at_least": 2.5}),
        ("log loss", "forest", {"at_most": 0}),
        ("R²", "forest", {"at_least": -0.01}),
    ]:
        lead = by_method[score]["nearkin"] - by_method[score][peer]
        unseen = lead[lead.index.isin(UNSEEN)].mean()
        yield {
            "mean lead": f"{score} over {peer}",
            "all tables": f"{lead.mean():+.3f}",
            "target": verdict(lead.mean(), unit="", **target),
            "unseen tables": f"{unseen:+.3f}",
            "target there": verdict(unseen, unit="", **target),
        }

    for name, rows in scores.groupby("table")["rows"].first().items():
        if rows >= 5000:
            times = by_method["seconds"].loc[name]
            yield race(f"fit and predict, {name} ({rows:,} rows)", times["nearkin"], {"forest": times["forest"]}, 1)
