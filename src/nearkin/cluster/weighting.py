"""The columns' weights: in words, and for use under another norm."""

import numpy as np

from nearkin.cluster.traits import percent
from nearkin.distances import ClusterDistance, Distance
from nearkin.messages import listing
from nearkin.table import Kinds, Name, TableLike


def weights_in_words(distance: Distance) -> str:
    """Return a line with the columns' shares of the weight, from the largest down."""
    total, by_weight = sum(distance.weights_.values()), sorted(distance.weights_.items(), key=lambda item: -item[1])
    return f"Weights: {listing((f'{name} {percent(weight / total)}' for name, weight in by_weight), str)}"


def cluster_weights(X: TableLike, *, kinds: Kinds = None) -> dict[Name, float]:
    """Return `weights` for `HEOM(scale="std")` that make columns count as in `ClusterDistance`. They average 1.

    Args:
        X: The table to be clustered, without its classes.
        kinds: The kind, or the list of levels, of some columns. Give the distance the same.

    Examples:
        >>> birds = nk.datasets.load_penguins().drop("species", "island", "sex", "year")
        >>> weights = nk.cluster_weights(birds)
        >>> model = nk.KMeans(3, metric=nk.HEOM(1, scale="std", weights=weights)).fit(birds)
    """
    distance = ClusterDistance(kinds=kinds).fit(X)
    # A mismatch is 1 in HEOM, and two standardised numbers have a mean squared difference of 2.
    owners = distance.schema_.owners
    factors = {
        owners[rule.field.name]: rule.terms[0].cap ** 2 if rule.field.is_category else 0.5 for rule in distance.rules_
    }
    weights = np.array([weight * factors[name] for name, weight in distance.weights_.items()])
    return dict(zip(distance.weights_, (weights / weights.mean()).tolist(), strict=True))
