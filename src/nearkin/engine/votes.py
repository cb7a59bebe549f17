"""Count the votes of neighbours. Their lists are by (query, rank), sorted by distance, and end in NaN if short.

A slot may stand for several equal rows. If c rows are nearer than the k-th distance and t rows are at it, each of those
t has (k - c) / t of a vote, which is the mean over all orders of the table.
"""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Floats2D, Ints, Ints1D, Ints2D
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.runtime.library import kernels

UNIFORM, INVERSE, SOFTMAX = range(3)
NEARLY = 1 - 1e-9  # shares that differ by less are tied, as their last bits depend on the order of the rows
SINGLE_ROWS = np.empty((0, 0), np.int64)  # in place of sizes, if each slot stands for one row


class Ballot(NamedTuple):
    """Each slot's share of its query's vote. A query's shares add up to 1, or to 0 if nobody votes."""

    distances: Floats2D
    sizes: Ints2D  # the number of rows in each slot, or `SINGLE_ROWS`
    shares: Floats2D
    lengths: Ints1D  # no later slot has a share


def kth_distances(distances: Floats, sizes: Ints, k: int) -> Floats:
    """Return the distance of each query's k-th row, or NaN if it has fewer."""
    kernels.find_kth_distances(distances, sizes, k, found := np.empty(len(distances)))
    return found


def cast_votes(distances: Floats, sizes: Ints, k: int, weighting: int) -> Ballot:
    """Share out each query's vote among its k nearest rows and their ties."""
    ballot = Ballot(distances, sizes, np.empty(distances.shape), np.empty(len(distances), np.int64))
    kernels.share_votes(ballot, k, weighting, np.zeros(distances.shape[1] + WIDTH))
    return ballot


def weighted_means(ballot: Ballot, values: Floats, default: float) -> Floats:
    """Average the values that vote."""
    kernels.average_votes(ballot, values, default, means := np.empty(len(values)))
    return means


def class_shares(ballot: Ballot, codes: Ints, base: Floats, smoothing: float) -> Floats:
    """Add up the shares by class, with `smoothing` votes that go by the base. A tie's winner is made the argmax."""
    if codes.view(np.uint64).max(initial=0) >= len(base):
        raise ValueError("A neighbour has a class that the model doesn't know.")
    kernels.tally_classes(
        ballot, codes, base, base_shares(ballot, smoothing), totals := np.empty((len(codes), len(base)))
    )
    return totals


def base_shares(ballot: Ballot, smoothing: float) -> Floats:
    """Return the share of each vote that the base gets. It fades with the effective number of voters."""
    kernels.find_base_shares(ballot, smoothing, shares := np.empty(len(ballot.lengths)))
    return shares


def modes(ballot: Ballot, codes: Ints, frequencies: Floats, default: float) -> Floats:
    """Return the code with most of the vote: of several, the one with the nearest row, the commoner, or the first."""
    kernels.find_modes(ballot, codes, frequencies, default, np.zeros(len(frequencies)), found := np.empty(len(codes)))
    return found
