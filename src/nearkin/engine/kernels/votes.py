"""Share out and add up the votes of neighbours. All sums run from the nearest slot on, so they are reproducible."""

import math

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints, Ints2D
from nearkin.engine.compile.decorators import inlined, kernel
from nearkin.engine.kernels.power import exp2
from nearkin.engine.kernels.simd.f64 import load_run, store_run, vmax, where
from nearkin.engine.kernels.simd.scalar import nonneg
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.votes import INVERSE, NEARLY, SOFTMAX, Ballot

_LEAST_EXPONENT = -900.0  # votes below 2 to this power are dropped, before they become slow subnormal floats
_NEXT_UP = 1 + 2.0**-52


@inlined
def _size(sizes: Ints, query: int, slot: int) -> int:
    return sizes[query, slot] if len(sizes) else 1


@inlined
def _voters(distances: Floats, sizes: Ints, query: int, k: int) -> tuple[int, int, int]:
    """Return the number of slots that vote, of the rows before the last distance among them, and of the rows at it."""
    row, stop, nearer, tied, last = distances[query], 0, 0, 0, math.nan
    while stop < len(row) and (row[stop] == last or (nearer + tied < k and not math.isnan(row[stop]))):
        nearer, tied = (nearer, tied) if row[stop] == last else (nearer + tied, 0)
        tied, last, stop = tied + _size(sizes, query, stop), row[stop], nonneg(stop + 1)
    return stop, nearer, tied


@kernel
def find_kth_distances(distances: Floats2D, sizes: Ints2D, k: int, out: Floats1D) -> None:
    """Write the distance of each query's k-th row, or NaN."""
    for query in range(len(distances)):
        rows, slot = 0, -1
        while rows < k and slot + 1 < distances.shape[1]:
            slot += 1
            rows += _size(sizes, query, nonneg(slot))
        out[query] = distances[query, slot] if rows >= k else math.nan


@kernel
def share_votes(ballot: Ballot, k: int, weighting: int, weights: Floats1D) -> None:
    """Fill in a ballot. `weights` is room for one list and a vector."""
    for query in range(len(ballot.distances)):
        distances, shares = ballot.distances[query], ballot.shares[query]
        stop, nearer, tied = _voters(ballot.distances, ballot.sizes, query, k)
        _weigh(distances[:stop], weighting, weights)
        part, total = min(1.0, (k - nearer) / tied), 0.0
        for slot in range(stop):
            votes = _size(ballot.sizes, query, slot) * (part if distances[slot] == distances[nonneg(stop - 1)] else 1.0)
            weights[slot] *= votes
            total += weights[slot]
        for slot in range(len(shares)):
            shares[slot] = weights[slot] / total if slot < stop else 0.0
        ballot.lengths[query] = stop


@inlined
def _weigh(distances: Floats, weighting: int, weights: Floats) -> None:
    """Write the weight of a vote at each distance, relative to the nearest. Exact matches take all of 1 / distance."""
    for slot in range(len(distances)):
        if weighting == SOFTMAX:
            weights[slot] = 0.0 if distances[slot] == distances[0] else (distances[0] - distances[slot]) / math.log(2)
        else:
            weights[slot] = (
                distances[0] / distances[slot] if weighting == INVERSE and distances[slot] > distances[0] else 1.0
            )
    for start in range(0, len(distances) if weighting == SOFTMAX else 0, WIDTH):
        exponents = load_run(weights, start)
        store_run(weights, start, where(exponents > _LEAST_EXPONENT, exp2(vmax(exponents, _LEAST_EXPONENT)), 0.0))


@kernel
def average_votes(ballot: Ballot, values: Floats2D, default: float, out: Floats1D) -> None:
    """Write each weighted mean. It is taken relative to the nearest value, so the mean of equal values is exact."""
    for query in range(len(values)):
        change = 0.0
        for slot in range(ballot.lengths[query]):
            change += ballot.shares[query, slot] * (values[query, slot] - values[query, 0])
        out[query] = values[query, 0] + change if ballot.lengths[query] else default


@kernel
def find_base_shares(ballot: Ballot, smoothing: float, out: Floats1D) -> None:
    """Write smoothing / (smoothing + n), for Kish's effective number of voters n; or 1 if nobody votes."""
    for query in range(len(out)):
        concentration = 0.0
        for slot in range(ballot.lengths[query] if smoothing else 0):
            concentration += ballot.shares[query, slot] ** 2 / _size(ballot.sizes, query, slot)
        out[query] = smoothing * concentration / (1 + smoothing * concentration) if ballot.lengths[query] else 1.0


@kernel
def tally_classes(ballot: Ballot, codes: Ints2D, base: Floats1D, base_shares: Floats1D, out: Floats2D) -> None:
    """Write each class's share of each vote. The winner of a tie gets a float just above the others."""
    for query in range(len(codes)):
        totals, most, leaders = out[query], 0.0, 0
        for code in range(len(totals)):
            totals[code] = 0.0
        _add_shares(ballot, codes, query, totals)
        for code in range(len(totals)):
            totals[code] = min((1 - base_shares[query]) * totals[code] + base_shares[query] * base[code], 1.0)
            most = max(most, totals[code])
        for code in range(len(totals)):
            leaders += totals[code] >= NEARLY * most
        winner = _winner(ballot, codes, query, totals, most, base) if leaders > 1 else -1
        if winner >= 0:
            totals[winner] = most * _NEXT_UP


@kernel
def find_modes(
    ballot: Ballot, codes: Ints2D, frequencies: Floats1D, default: float, totals: Floats1D, out: Floats1D
) -> None:
    """Write each query's winning code. `totals` has a zero for each code, and is left so."""
    for query in range(len(codes)):
        most, voters = 0.0, codes[query, : ballot.lengths[query]]
        _add_shares(ballot, codes, query, totals)
        for code in voters:
            most = max(most, totals[code])
        out[query] = _winner(ballot, codes, query, totals, most, frequencies) if len(voters) else default
        for code in voters:
            totals[code] = 0.0


@inlined
def _add_shares(ballot: Ballot, codes: Ints, query: int, totals: Floats) -> None:
    for slot in range(ballot.lengths[query]):
        totals[nonneg(codes[query, slot])] += ballot.shares[query, slot]


@inlined
def _winner(ballot: Ballot, codes: Ints, query: int, totals: Floats, most: float, frequencies: Floats) -> int:
    """Of the codes with about the most votes, return the one with the nearest row, the commoner, or the first."""
    winner, nearest = -1, math.inf
    for slot in range(ballot.lengths[query]):
        code, distance = codes[query, slot], ballot.distances[query, slot]
        if distance > nearest:
            break
        if ballot.shares[query, slot] > 0 and totals[code] >= NEARLY * most:
            nearest, lead = distance, frequencies[code] - frequencies[winner]
            winner = code if winner < 0 or lead > 0 or (lead == 0 and code < winner) else winner
    return winner
