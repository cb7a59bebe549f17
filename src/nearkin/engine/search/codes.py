"""Quantise each feature of each row to a 4-bit code, for the fast scan.

A *subquantizer* gives each row one of sixteen codes, stored in a byte. Usually that is the bin of one feature. Features
of few values share one, as the digits of its code. Where the bound must be tighter, a feature has several, each for a
range of its values, in which code 0 stands for all the others. A *part* is what one subquantizer holds of one feature.
"""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np

from nearkin.arrays import Bytes2D, Flags, Floats, Floats2D, Ints1D, Ints2D, Layout, Records
from nearkin.engine.plan import JACCARD, WORD, WORD_BITS, Plan
from nearkin.engine.runtime.layout import VALUES_PER_BLOCK, WIDTH, as_rows
from nearkin.engine.runtime.library import kernels
from nearkin.engine.runtime.memory import aligned
from nearkin.engine.runtime.threads import run_blocks, slices

BLOCK = 64  # rows
SLICED = 4  # blocks whose sets are bounded together
_SAMPLE = 1024


class _Part(NamedTuple):
    subquantizer: int
    feature: int
    bins: int  # of the whole feature
    first: int  # the bin that has code 0, or -1 before the first of several subquantizers
    digit: int  # what the next bin adds to the code


_PARTS = np.dtype([(name, np.int64) for name in _Part._fields])


class Bins(NamedTuple):
    """The bins of a tree's rows, in the tree's order."""

    codes: Bytes2D  # (block of rows, subquantizer * BLOCK + row in the block), and a spare block
    parts: Annotated[Records, Layout(_PARTS, 1)]  # in the order of their subquantizers
    # (part, code): the feature's least and greatest value. NaN in the bin of missing values; low > high in an empty
    # bin.
    lows: Floats2D
    highs: Floats2D
    stops: Ints1D  # where each group of subquantizers ends. The fast scan adds up a group in one byte
    slices: Ints2D  # (member of a set, block of rows): a bit for each row that has it, or has no set

    @classmethod
    def empty(cls, count: int, parts: list[_Part], stops: list[int], members: int = 0) -> Self:
        """Allocate the memory."""
        codes, shape = aligned((count // BLOCK + 2, stops[-1] * BLOCK), np.uint8), (len(parts), WIDTH)
        return cls(
            codes,
            np.array(list(map(tuple, parts)), _PARTS),
            np.full(shape, math.inf),
            np.full(shape, -math.inf),
            np.array(stops),
            np.zeros((members, len(codes) + SLICED), np.int64),
        )


def _precision(plan: Plan) -> tuple[int, int]:
    """Return the most subquantizers for a feature, and the most features for a group. These come from experiments.

    The more features and the lower p, the more alike are all distances, and the less a bound may fall short of them.
    """
    width = int(np.count_nonzero(plan.terms["weight"]))
    if plan.p == math.inf:
        return 1, width
    if plan.p < 1:
        return round(min(0.7 / plan.p + 0.3, 4)), 10  # two at p = 0.5, three at 0.3
    return min(math.ceil(math.sqrt(width) / 7), 4), 24 if width <= 24 else 16  # two from 50 features on


def _bundles(values: list[int], most_subquantizers: int) -> list[list[tuple[int, int]]]:
    """Return bundles of features with their numbers of bins: several that share a subquantizer, or a single one."""
    bundles, room = list[list[tuple[int, int]]](), 0
    for feature in sorted(filter(values.__getitem__, range(len(values))), key=values.__getitem__):
        if values[feature] > room:
            bundles.append([])
            room = WIDTH
        subquantizers = min(-(-values[feature] // (WIDTH - 1)), most_subquantizers)
        bins = values[feature] if values[feature] <= WIDTH else max(WIDTH, subquantizers * (WIDTH - 1))
        bundles[-1].append((feature, bins))
        room //= bins
    return bundles


def _lay_out(plan: Plan, values: list[int]) -> tuple[list[_Part], list[int]]:
    """Return the parts and the ends of the groups, given how many values each feature has, or 0 to leave it out."""
    most_subquantizers, group_size = _precision(plan)
    bundles = _bundles(values, most_subquantizers)
    parts, stops, subquantizer, groups = list[_Part](), [], 0, math.ceil(len(bundles) / group_size)
    for group in range(groups):
        for bundle in bundles[group::groups]:  # so that all groups are much alike
            digit = 1
            for feature, bins in bundle:
                firsts = range(-1, bins - 1, WIDTH - 1) if bins > WIDTH else [0]
                parts += [_Part(subquantizer + at, feature, bins, first, digit) for at, first in enumerate(firsts)]
                digit *= bins
            subquantizer = parts[-1].subquantizer + 1
        stops.append(subquantizer)
    return parts, stops


def sample_of(columns: Floats, count: int) -> Floats:
    """Return evenly spaced rows among the first `count` of a table that is stored by column."""
    return columns[:, : count : -(-count // _SAMPLE)]


def bin_rows(plan: Plan, columns: Floats, has_missing: Flags, count: int) -> Bins:
    """Bin the first `count` rows of a table that is stored by column, given which features have missing values."""
    if not count:
        return Bins.empty(0, [], [0])
    sample = as_rows(np.sort(sample_of(columns, count)))
    values = np.maximum((sample[:, 1:] > sample[:, :-1]).sum(axis=1) + 1, 2) + has_missing
    members = 0
    if (words := plan.terms["form"] == WORD).any():  # the codes only tell whether a set is missing
        values[(plan.terms["form"] >= JACCARD) & (plan.terms["form"] < WORD)], values[words] = 2, 0
        members = (len(plan.terms) - plan.singles) * WORD_BITS * (plan.p < math.inf)
    bins = Bins.empty(count, *_lay_out(plan, values.tolist()), members)

    def work(subquantizers: slice) -> None:
        first, stop = np.searchsorted(bins.parts["subquantizer"], [subquantizers.start, subquantizers.stop]).tolist()
        scratch = np.empty((1, bins.parts["bins"].max() + WIDTH))
        kernels.bin_parts(bins, count, columns, has_missing, sample, first, stop, scratch)

    run_blocks(work, slices(bins.stops[-1], VALUES_PER_BLOCK // count))
    if members:
        run_blocks(
            lambda word: kernels.slice_word(columns[word], count, bins.slices[(word - plan.singles) * WORD_BITS :]),
            np.flatnonzero(words).tolist(),
        )
    return bins
