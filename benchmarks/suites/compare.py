"""Comparing distances: the paper's six and both baselines over 10 folds, against one one-hot 3-NN in scikit-learn"""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, timed

SIX = {
    "GEM": "ichino-yaguchi",
    "ER": nk.EstabrookRogers(step=1, reach="paper"),
    "EUCL": "coded-euclidean",
    "GOW": "gower",
    "HEOM": "heom",
    "HVDM": "hvdm",
}
FOLDS = KFold(10, shuffle=True, random_state=0)


def one_hot_knn(X):
    numeric = X.select_dtypes("number").columns
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
            X.columns.difference(numeric),
        ),
        sparse_threshold=0,  # dense is several times quicker to search
    )
    return make_pipeline(encode, KNeighborsClassifier(3))


def race_on(name, X, y, target):
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), "str"))  # both sides take levels as plain categories

    def ours():
        result = nk.compare(X, y, metrics=SIX, n_neighbors=3, cv=FOLDS, progress=False)
        return result.summary.set_index("metric"), result.tests

    ours_time, (summary, _) = timed(ours, budget=6)
    peer_time, accuracies = timed(lambda: cross_val_score(one_hot_knn(X), X, y, cv=FOLDS), budget=6)
    # The baseline is the peer's model. They differ in how they break ties.
    assert len(summary) == len(SIX) + 2
    assert np.isclose(summary.accuracy["one-hot euclidean"], accuracies.mean(), atol=0.01)
    return race(f"{name}, {len(X):,} rows", ours_time, {"scikit-learn": peer_time}, target)


def run():
    yield race_on("adult", *tables.mixed("adult"), target=1)
    diamonds = tables.diamonds()
    yield race_on("diamonds", diamonds.drop(columns="cut"), diamonds["cut"], target=1)
    for name in ("credit_data", "credit_g", "penguins"):
        yield race_on(name, *tables.mixed(name), target=1)
