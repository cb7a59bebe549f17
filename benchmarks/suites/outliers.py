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
    """Return the area, and for each planted cell whether it is the first to be blamed."""
    model = nk.OutlierDetector().fit(planted.table)
    blamed = model.explain(planted.table.iloc[planted.rows], top=1).set_index("row")["column"]
    return area(planted, model.outlier_scores_), [blamed.get(at) == name for at, name in enumerate(planted.columns)]


def run(which=1):
    """Half 1 played no part in the choice of constants."""
    areas, blames = {}, {kind: [] for kind in outlier_tables.KINDS}
    for name, kind, planted in outlier_tables.half(which):
        own, right = ours(planted)
        areas[kind, name] = {"nearkin": own} | peers(planted)
        blames[kind] += right
    areas = pd.DataFrame(areas).T
    groups = {kind: areas.loc[kind] for kind in blames} | {"all": areas}
    blames["all"] = np.concatenate(list(blames.values()))
    for kind, own in groups.items():
        blamed = f"{np.mean(blames[kind]):.0%} of {len(blames[kind])}" if len(blames[kind]) else ""
        means = {method: f"{mean:.3f}" for method, mean in own.mean().items()}
        yield {"planted": kind, "tables": len(own)} | means | {"right cell first": blamed}
    lead, right = areas["nearkin"].mean() - areas[list(PEERS)].mean().max(), blames["all"].mean()
    yield {"figure": "lead over the best peer", "value": f"{lead:.3f}", "target": verdict(lead, 0.03, unit="")}
    yield {"figure": "right cell first", "value": f"{right:.3f}", "target": verdict(right, 0.9, unit="")}
