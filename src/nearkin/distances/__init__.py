"""Distances between rows. Fitting one yields a plan for the engine."""

from nearkin.distances.base import Distance
from nearkin.distances.clustering import ClusterDistance
from nearkin.distances.learned import LearnedDistance
from nearkin.distances.means import EstabrookRogers, Gower
from nearkin.distances.names import METRICS, Metric, fit_metric, frozen_distance, make_metric
from nearkin.distances.norms import HEOM, CodedEuclidean, IchinoYaguchi, Minkowski
from nearkin.distances.robust import RobustDistance
from nearkin.distances.value_difference import DVDM, HVDM, IVDM, WVDM

__all__ = [
    "DVDM",
    "HEOM",
    "HVDM",
    "IVDM",
    "METRICS",
    "WVDM",
    "ClusterDistance",
    "CodedEuclidean",
    "Distance",
    "EstabrookRogers",
    "Gower",
    "IchinoYaguchi",
    "LearnedDistance",
    "Metric",
    "Minkowski",
    "RobustDistance",
    "fit_metric",
    "frozen_distance",
    "make_metric",
]
