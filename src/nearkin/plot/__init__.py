"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from nearkin.plot.clusters import confusion, k_choice, profiles, silhouettes
from nearkin.plot.comparison import critical_difference, ranking, recall_by_class, score_by_k
from nearkin.plot.maps import dendrogram, map
from nearkin.plot.matching import balance
from nearkin.plot.norms import unit_circles

__all__ = [
    "balance",
    "confusion",
    "critical_difference",
    "dendrogram",
    "k_choice",
    "map",
    "profiles",
    "ranking",
    "recall_by_class",
    "score_by_k",
    "silhouettes",
    "unit_circles",
]
