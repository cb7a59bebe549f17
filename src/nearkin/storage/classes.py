"""The classes that a saved file may name, by the module that has them now.

A class's name here and the names of its attributes are part of the file format. To rename either, raise `FORMAT`, and
translate the older nodes as they are read. The tests hold files of every format.
"""

import importlib

_BY_MODULE = {
    "sklearn.frozen._frozen": "FrozenEstimator",
    "nearkin.table.kinds": "Cyclic Interval Location",
    "nearkin.table.fields": "Cycle Field",
    "nearkin.table.compounds": "Compound Membership",
    "nearkin.table.schema": "Schema",
    "nearkin.table.records": "Records",
    "nearkin.table.targets": "Target",
    "nearkin.engine.plan": "Term",
    "nearkin.engine.search.index": "Index",
    "nearkin.features.summary": "Rule",
    "nearkin.features.recode": "AfterKnown Compress Curve Curves EqualBins Lookup UnitInterval",
    "nearkin.rows.local": "LocalIndex",
    "nearkin.distances.means": "EstabrookRogers Gower",
    "nearkin.distances.norms": "CodedEuclidean HEOM IchinoYaguchi Minkowski",
    "nearkin.distances.value_difference": "DVDM HVDM IVDM WVDM",
    "nearkin.distances.robust": "RobustDistance",
    "nearkin.distances.clustering.distance": "ClusterDistance",
    "nearkin.distances.learned.distance": "LearnedDistance",
    "nearkin.distances.learned.profiles": "CodeAndProfile Profiler",
    "nearkin.neighbors.nearest": "NearestNeighbors",
    "nearkin.neighbors.search": "KNeighborsTransformer",
    "nearkin.neighbors.predict": "KNeighborsClassifier KNeighborsRegressor",
    "nearkin.neighbors.filters": "Filters",
    "nearkin.neighbors.shard": "IndexedRows",
    "nearkin.neighbors.voters": "Voters",
    "nearkin.neighbors.votes": "Voting",
    "nearkin.neighbors.trend": "Trend",
    "nearkin.neighbors.basis": "Basis _Labels _Ramps",
    "nearkin.neighbors.conformal": "Calibration",
    "nearkin.impute.imputer": "KNNImputer",
    "nearkin.impute.chain": "Chain",
    "nearkin.impute.fillers": "Filler",
    "nearkin.impute.exclusions": "Exclusion",
    "nearkin.impute.column_models": "Settings _Categories _Donors _Hurdle _Marginal _Numbers",
    "nearkin.cluster.kmeans": "KMeans",
    "nearkin.cluster.kmedoids": "KMedoids",
    "nearkin.cluster.neural_gas": "NeuralGas",
    "nearkin.cluster.hdbscan": "HDBSCAN",
    "nearkin.cluster.agglomerative": "AgglomerativeClustering",
    "nearkin.outliers.detector": "OutlierDetector",
    "nearkin.outliers.cells": "Cells _Context",
    "nearkin.outliers.columns": "Labels Quantities",
    "nearkin.outliers.links": "Bins Links",
    "nearkin.embedding": "Embedding",
}
MODULES = {name: module for module, names in _BY_MODULE.items() for name in names.split()}


def name_of(kind: type) -> str | None:
    """Return a class's name in a file, if it may be there."""
    return kind.__name__ if MODULES.get(kind.__name__) == kind.__module__ else None


def class_named(name: str) -> type:
    """Return a class that may be in a file. Raise a KeyError for any other."""
    return getattr(importlib.import_module(MODULES[name]), name)
