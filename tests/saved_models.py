"""A fitted model of every kind, and what is asked of each. Run this file to write the files of a new format."""

import datetime as dt
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from random_tables import KINDS, compound_table
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.storage.archive import FORMAT

FOLDER = Path(__file__).parent / "saved"


def made_up_table(rows=40):
    table, rng = compound_table(0, rows, 0.04), np.random.default_rng(0)
    return table.assign(
        seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D"),
        woke=[dt.time(hour, 30) for hour in rng.integers(24, size=rows)],
        size=pd.Categorical(rng.choice(["S", "M", "L"], rows), ["S", "M", "L"], ordered=True),
        band=pd.arrays.IntervalArray.from_breaks(np.arange(rows + 1.0) ** 2),
        dose=np.where(np.arange(rows) == 0, np.nan, rng.lognormal(size=rows).round(1) * (rng.random(rows) < 0.4)),
        mass=rng.lognormal(size=rows).round(2) + 0.01,
        heavy=np.where(np.arange(rows) % 2, "yes", "no"),
        cause=np.where(np.arange(rows) % 2, rng.choice(["diet", "genes"], rows), None),
    )


def fitted_models():
    table = made_up_table()
    plain, classes, numbers = table[["age", "sex", "size", "dose", "fruit"]], table["mass"] > 1, table["mass"]
    gower = nk.Gower(kinds=KINDS | {"mass": "logratio"}, ordinal="podani")
    search = nk.NearestNeighbors(3, metric=gower, exact="sex", caliper={"seen": dt.timedelta(60)}, group="size")
    return {
        "search": search.fit(table[:30]).add(table[30:]).remove([3]),
        "graph": nk.KNeighborsTransformer(metric=FrozenEstimator(nk.HEOM(scale="rank").fit(plain))).fit(plain),
        "classifier": nk.KNeighborsClassifier(class_weight="balanced").fit(plain, classes),
        "regressor": nk.KNeighborsRegressor(5, metric="gower").fit(plain, numbers),
        "imputer": nk.KNNImputer(columns=["age", "sex", "dose"]).fit(plain.drop(columns="fruit")),
        "imputer_of_one": nk.KNNImputer().fit(plain[["dose"]]),
        "imputer_with_rule": nk.KNNImputer(metric="gower").fit(table[["heavy", "cause"]]),
        "kmeans": nk.KMeans(2, random_state=np.random.RandomState(0)).fit(plain),
        "kmedoids": nk.KMedoids(2, metric=nk.IchinoYaguchi(gamma=0.2), random_state=0).fit(plain),
        "gas": nk.NeuralGas(2, metric="estabrook-rogers", random_state=0).fit(table[["age", "sex"]]),
        "hdbscan": nk.HDBSCAN(3, metric="gower").fit(plain),
        "hierarchy": nk.AgglomerativeClustering(metric="gower").fit(plain),
        "outliers": nk.OutlierDetector().fit(plain),
        "embedding": nk.Embedding().fit(plain),
        "hvdm": nk.HVDM(1).fit(plain, classes),
        "dvdm": nk.DVDM().fit(plain, classes),
        "ivdm": nk.IVDM().fit(plain, classes),
        "wvdm": nk.WVDM().fit(plain, classes),
        "minkowski": nk.Minkowski(3, weights=pd.Series({"mass": 2})).fit(table[["mass"]]),
        "coded": nk.CodedEuclidean(kinds={"size": "nominal"}).fit(table[["mass", "size"]]),
    }


def answers(model, queries):
    """Return what a model says of some rows, as JSON would have it."""
    queries = queries[list(model.feature_names_in_)]
    methods = "similar", "pairwise", "predict_proba", "predict_set", "predict_interval", "score_samples", "transform"
    results = {name: getattr(model, name)(queries) for name in methods if hasattr(model, name)}
    results |= {name: getattr(model, name) for name in ("labels_", "cluster_centers_") if hasattr(model, name)}
    tables = {name: pd.DataFrame(own.toarray() if hasattr(own, "toarray") else own) for name, own in results.items()}
    return {
        name: [own if isinstance(own, float) else str(own) for own in table.to_numpy(object, na_value=np.nan).ravel()]
        for name, table in tables.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", nk.NearkinWarning)
    (folder := FOLDER / f"format-{FORMAT}").mkdir(parents=True)
    (queries := made_up_table()[:6]).to_parquet(folder / "queries.parquet")
    for name, model in fitted_models().items():
        nk.save(model, folder / f"{name}.nk")
    expected = {name: answers(model, queries) for name, model in fitted_models().items()}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
