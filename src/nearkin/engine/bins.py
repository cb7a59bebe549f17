"""Store each cell of each row as one of a few bins, for the sieve to look up.

A *strip* is one byte for each row, with one of sixteen bins. A cell has one strip, unless the bound must be tighter.
Then it has several, each for a part of its values, in which bin 0 stands for all the others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import WIDTH, bits, count_bits, lesser, load, natural
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Ints, Plan
from nearkin.engine.threads import run_blocks, slices

Bytes = NDArray[np.uint8]

BLOCK = 64  # rows
_SAMPLE = 1024
_ABOVE_ALL = float(np.finfo(np.float64).max)  # gaps are binned as infinity, which is above even this


class Bins(NamedTuple):
    """The bins of a tree's rows, in the tree's order."""

    codes: Bytes  # (block of rows, strip * BLOCK + row in the block)
    cells: Ints  # of each strip
    lows: Floats  # (strip, bin): its least and greatest value; NaN for the gaps; low above high for no value
    highs: Floats
    stops: Ints  # where each group of strips ends. The sieve adds up a group in one byte


_NO_BINS = Bins(
    np.empty((0, 0), np.uint8), np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64)
)


def _precision(plan: Plan) -> tuple[int, int]:
    """Return the most strips for a cell, and the number of groups. These come from experiments.

    The more cells and the lower p, the more alike are all distances, and the less a bound may fall short of them.
    """
    width = len(plan.terms)
    if plan.p == math.inf:
        return 1, 1
    if plan.p < 1:
        return round(min(0.7 / plan.p + 0.3, 4)), math.ceil(width / 10)
    return min(math.ceil(math.sqrt(width) / 7), 4), 1 if width <= 24 else math.ceil(width / 16)


def sample_of(columns: Floats, count: int) -> Floats:
    """Return evenly spaced rows among the first `count` of a table that is stored by column."""
    return columns[:, : count : -(-count // _SAMPLE)]


def bin_rows(plan: Plan, columns: Floats, count: int, n_jobs: int | None) -> Bins:
    """Bin the first `count` rows of a table that is stored by column."""
    if not count:
        return _NO_BINS
    sample, (most, groups) = np.sort(sample_of(columns, count)), _precision(plan)
    strips = np.minimum((sample[:, 1:] > sample[:, :-1]).sum(axis=1) // (WIDTH - 1) + 1, most)
    members = [np.arange(group, len(columns), groups) for group in range(groups)]  # neighbours are often alike
    order = np.concatenate(members)
    cells, stops = np.repeat(order, strips[order]), np.cumsum([strips[group].sum() for group in members])
    codes, shape = aligned((-(-count // BLOCK), len(cells) * BLOCK), np.uint8), (len(cells), WIDTH)
    bins = Bins(codes, cells, np.full(shape, math.inf), np.full(shape, -math.inf), stops)
    starts = np.append(0, np.cumsum(strips[order]))

    def work(block: slice) -> None:
        _bin_cells(bins, columns, count, sample, starts[block.start : block.stop + 1], np.empty((1, most * WIDTH + 1)))

    run_blocks(work, slices(len(columns), (1 << 18) // count), n_jobs)
    return bins


@kernel
def _bin_cells(bins: Bins, columns: Floats, count: int, sample: Floats, starts: Ints, edges: Floats) -> None:
    """Fill the strips of some cells, given the strip with which each cell and the next one start."""
    for at in range(len(starts) - 1):
        first, strips, cell = starts[at], starts[at + 1] - starts[at], bins.cells[starts[at]]
        gaps = 0
        for start in range(0, count, WIDTH):
            gaps |= ~bits(load(columns, cell, start) < math.inf) & 0xFFFF
        edges[0, 0] = -math.inf
        _choose_edges(sample[cell], gaps != 0, edges[0, 1 : 1 + max(WIDTH, strips * (WIDTH - 1))])
        for strip in range(first, first + strips):
            _fill_strip(bins, strip, columns, count, edges, 1 if strips == 1 else (strip - first) * (WIDTH - 1))
            for code in range(WIDTH):
                if strips > 1 and code == 0:
                    bins.lows[strip, code], bins.highs[strip, code] = math.inf, -math.inf
                elif bins.highs[strip, code] == math.inf:
                    bins.lows[strip, code] = bins.highs[strip, code] = math.nan


@inlined
def _fill_strip(bins: Bins, strip: int, columns: Floats, count: int, edges: Floats, first_edge: int) -> None:
    cell, lows, highs, upper = (
        natural(bins.cells[strip]),
        bins.lows[strip],
        bins.highs[strip],
        load(edges, 0, first_edge),
    )
    for start in range(0, count, WIDTH):
        codes = bins.codes[natural(start) // BLOCK, natural(strip * BLOCK + start % BLOCK) :]
        values = lesser(load(columns, cell, start), math.inf)
        alike = bits(values == columns[cell, natural(start)]) == 0xFFFF  # as in most cells of a real table's tile
        for lane in range(1 if alike else min(WIDTH, count - start)):
            value = columns[cell, natural(start + lane)]
            value = value if value < math.inf else math.inf
            code = codes[lane] = natural(count_bits(bits(upper < value))) % WIDTH
            if value < lows[code] or value > highs[code]:
                lows[code], highs[code] = min(lows[code], value), max(highs[code], value)
        if alike:
            for lane in range(WIDTH):
                codes[lane] = code


@step
def _choose_edges(sample: Floats, gaps: bool, edges: Floats) -> None:
    """Find upper edges that share a sorted sample evenly among the bins. A common value gets one to itself."""
    count, bins, start = len(sample), len(edges) - gaps, 0
    while count and math.isnan(sample[count - 1]):
        count -= 1
    for at in range(len(edges)):
        edges[at] = _ABOVE_ALL if at < bins else math.inf
        if start < count and at < bins - 1:
            last = start + max(0, (count - start) // (bins - at) - 1)
            if last + 1 < count and sample[last + 1] == sample[last] != sample[start]:
                while sample[last] == sample[last + 1]:
                    last -= 1
            edges[at] = sample[last]
            while start < count and sample[start] <= edges[at]:
                start += 1
