"""A distance that is learned from a target."""

from nearkin.distances.learned.distance import LearnedDistance

__all__ = ["LearnedDistance"]
