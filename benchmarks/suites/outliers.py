"""Outliers: planted in real tables

The area under the ROC curve, as a mean over the tables. PyOD's detectors have their default settings, and get
standardised numbers and one-hot categories, with medians and modes for missing values.
"""

import warnings

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from sklearn.metrics import roc_auc_score

import nearkin as nk
from benchmarks import outlier_tables
from benchmarks.harness import verdict
from benchmarks.suites.clustering import one_hot

PEERS = {"isolation forest": lambda: IForest(random_state=0), "ECOD": ECOD, "kNN": KNN, "LOF": LOF}


def area(planted, scores):
    return roc_auc_score(np.isin(np.arange(len(planted.table)), planted.rows), scores)


def peers(planted):
    features = one_hot(planted.table, "std")
    with warnings.catch_warnings(action="ignore"):
        return {name: area(planted, make().fit(features).decision_scores_) for name, make in PEERS.items()}


def ours(planted):
    """Return the area, and each planted cell's place among the first two that are blamed, or else 2."""
    model = nk.OutlierDetector().fit(planted.table)
    blamed = model.explain(planted.table.iloc[planted.rows], top=2).groupby("row")["column"].agg(list)
    places = [min([*blamed.get(at, []), None, None, name].index(name), 2) for at, name in enumerate(planted.columns)]
    return area(planted, model.outlier_scores_), places


def run(which=1):
    """Half 1 played no part in the choice of constants."""
    areas, places = {}, {kind: [] for kind in outlier_tables.KINDS}
    for name, kind, planted in outlier_tables.half(which):
        own, found = ours(planted)
        areas[kind, name] = {"nearkin": own} | peers(planted)
        places[kind] += found
    areas = pd.DataFrame(areas).T
    groups = {kind: areas.loc[kind] for kind in places} | {"all": areas}
    places["all"] = np.concatenate(list(places.values()))
    for kind, own in groups.items():
        first, two = (f"{np.less(places[kind], top).mean():.0%}" if len(places[kind]) else "" for top in (1, 2))
        means = {method: f"{mean:.3f}" for method, mean in own.mean().items()}
        yield {"planted": kind} | means | {"cells": len(places[kind]), "blamed first": first, "first or second": two}
    lead, right = areas["nearkin"].mean() - areas[list(PEERS)].mean().max(), (places["all"] == 0).mean()
    yield {"figure": "lead over the best peer", "value": f"{lead:.3f}", "target": verdict(lead, 0.03, unit="")}
    yield {"figure": "planted cell blamed first", "value": f"{right:.2f}", "target": verdict(right, 0.9, unit="")}
