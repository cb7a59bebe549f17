"""Cluster mixed tables, and judge the result."""

from nearkin.cluster.agglomerative import AgglomerativeClustering
from nearkin.cluster.choice import KChoice, choose_k
from nearkin.cluster.hdbscan import HDBSCAN
from nearkin.cluster.kmeans import KMeans
from nearkin.cluster.kmedoids import KMedoids
from nearkin.cluster.neural_gas import NeuralGas
from nearkin.cluster.profiles import Profiles, cluster_profiles
from nearkin.cluster.recovery import Recovery, class_recovery
from nearkin.cluster.silhouette import silhouette_samples, silhouette_score
from nearkin.cluster.weighting import cluster_weights

__all__ = [
    "HDBSCAN",
    "AgglomerativeClustering",
    "KChoice",
    "KMeans",
    "KMedoids",
    "NeuralGas",
    "Profiles",
    "Recovery",
    "choose_k",
    "class_recovery",
    "cluster_profiles",
    "cluster_weights",
    "silhouette_samples",
    "silhouette_score",
]
