"""The schedules by which the estimators run on Dask. `nearkin.dispatch` hands their methods over to these.

Nothing here is a formula. A task calls the code that one machine runs, on one partition and one thread, and the
partial results are merged. All data comes from tasks and none is scattered, so Dask can make again whatever is lost
with a worker.
"""

from nearkin.distributed.clusterers import fit_clusters, predict_clusters, score_clusters, transform_clusters
from nearkin.distributed.distance import fit_distance
from nearkin.distributed.impute import fit_imputer, impute
from nearkin.distributed.predict import explain, fit_predictor, predict_classes, predict_numbers, predict_proba, score
from nearkin.distributed.search import fit_search, kneighbors, radius_neighbors

__all__ = [
    "explain",
    "fit_clusters",
    "fit_distance",
    "fit_imputer",
    "fit_predictor",
    "fit_search",
    "impute",
    "kneighbors",
    "predict_classes",
    "predict_clusters",
    "predict_numbers",
    "predict_proba",
    "radius_neighbors",
    "score",
    "score_clusters",
    "transform_clusters",
]
