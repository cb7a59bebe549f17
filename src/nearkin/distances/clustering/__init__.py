"""A distance that is learned from the table alone, for clustering."""

from nearkin.distances.clustering.distance import ClusterDistance

__all__ = ["ClusterDistance"]
