"""From neighbours to predictions. Neighbours come sorted, with NaN and -1 where there was nothing to compare."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nearkin.distances import Distance
from nearkin.engine.plan import Flags, Floats, Ints
from nearkin.messages import NearkinError, check_choice

Weighting: TypeAlias = str | Callable[[Floats], Floats]


def resolve_weighting(weights: Weighting, distance: Distance) -> Weighting:
    """Check the `weights` of an estimator, and replace "auto" by what suits the distance."""
    if not callable(weights):
        check_choice("weights", weights, ["auto", "uniform", "distance", "softmax"])
    return distance.weighting if weights == "auto" else weights


def vote_shares(distances: Floats, weighting: Weighting) -> Floats:
    """Return each neighbour's share of the vote. A row adds up to 1, or to 0 if no neighbour votes."""
    if weighting == "uniform" and not np.isnan(distances[:, -1]).any():
        return np.full(distances.shape, 1 / distances.shape[1])
    votes = ~np.isnan(distances)
    nearest = distances[:, :1]
    with np.errstate(divide="ignore", invalid="ignore"):
        if callable(weighting):
            weights = _checked(weighting(distances.copy()), votes)
        elif weighting == "distance":  # exact matches, if there are any, share the whole vote
            weights = np.where(distances == nearest, 1.0, nearest / distances)
        elif weighting == "softmax":
            weights = np.where(distances == nearest, 1.0, np.exp(nearest - distances))
        else:
            weights = np.ones(distances.shape)
    weights = np.where(votes, weights, 0.0)
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1.0))


def _checked(returned: Floats, votes: Flags) -> Floats:
    weights = np.asarray(returned, np.float64)
    if weights.shape != votes.shape or not (weights[votes] >= 0).all():
        raise NearkinError(
            "The `weights` function must return a weight that is not negative for each distance it gets."
        )
    infinite = np.isinf(weights) & votes
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)


def class_probabilities(shares: Floats, positions: Ints, codes: Ints, classes: int) -> Floats:
    """Add up the shares by class, given the class `codes` of the fitted rows."""
    return count_votes(shares, codes[positions], classes, lambda: (np.bincount(codes, minlength=classes), codes))


def count_votes(shares: Floats, voters: Ints, classes: int, census: Callable[[], tuple[Ints, Ints]]) -> Floats:
    """Add up the shares by the voters' classes.

    Without any vote, the classes get their shares of the fitted rows, for which `census` gives each class's size, and
    the classes in the order of the rows. A tie goes to the class with the nearest member, which gets the next float up
    so that it is the argmax.
    """
    cells = (np.arange(len(shares))[:, None] * classes + voters).ravel()
    result = (
        np.bincount(cells, shares.ravel(), len(shares) * classes).reshape(-1, classes).astype(np.float64, copy=False)
    )
    silent = np.einsum("ij->i", result) == 0
    if silent.any():
        sizes, codes = census()
        result[silent] = sizes / sizes.sum()
    np.minimum(result, 1.0, out=result)
    by_class = result.T.copy()  # NumPy is slow to reduce many short rows
    tied = np.flatnonzero(np.count_nonzero(by_class == by_class.max(axis=0), axis=0) > 1)
    winners = voters[tied, np.take_along_axis(result[tied], voters[tied], axis=1).argmax(axis=1)]
    if silent.any():
        winners[silent[tied]] = codes[sizes[codes].argmax()]
    result[tied, winners] = np.nextafter(result[tied, winners], 1)
    return result


def weighted_means(shares: Floats, positions: Ints, targets: Floats) -> Floats:
    """Average the neighbours' `targets`. Without any vote, the result is the mean of all."""
    return average_votes(shares, targets[positions], lambda: exact_mean(targets))


def exact_mean(values: Floats) -> float:
    """Return a mean that doesn't depend on the order in which the values are added."""
    return math.fsum(values) / len(values)


def average_votes(shares: Floats, neighbours: Floats, overall: Callable[[], float]) -> Floats:
    """Average the neighbours' numbers. Without any vote, the result is the `overall` one."""
    # Taken from the nearest one's target, so that equal targets give that very value.
    result = neighbours[:, 0] + np.einsum("ij,ij->i", shares, neighbours - neighbours[:, :1])
    if (silent := ~shares.any(axis=1)).any():
        result[silent] = overall()
    return np.asarray(result)
