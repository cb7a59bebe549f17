"""Store each cell of each row as one of a few bins, for the sieve to look up.

A *strip* is one byte for each row, with one of sixteen codes. Usually that is the bin of one cell. Cells of few values
share a strip, as the digits of its code. Where the bound must be tighter, a cell has several strips, each for a range
of its values, in which code 0 stands for all the others. A *part* is what one strip holds of one cell.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.engine.emit import WIDTH
from nearkin.engine.jit import inlined, kernel, step
from nearkin.engine.lanes import Lanes, bits, count_bits, load, natural
from nearkin.engine.layout import CELLS_PER_BLOCK
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Flags, Floats, Ints, Plan
from nearkin.engine.threads import run_blocks, slices

Bytes = NDArray[np.uint8]

BLOCK = 64  # rows
_SAMPLE = 1024
_ABOVE_ALL = float(np.finfo(np.float64).max)  # gaps are binned as infinity, which is above even this


class _Part(NamedTuple):
    strip: int
    cell: int
    bins: int  # of the whole cell
    first: int  # the bin that has code 0, or -1 before the first of several strips
    digit: int  # what the next bin adds to the code


_PARTS = np.dtype([(name, np.int64) for name in _Part._fields])


class Bins(NamedTuple):
    """The bins of a tree's rows, in the tree's order."""

    codes: Bytes  # (block of rows, strip * BLOCK + row in the block), and a spare block
    parts: NDArray[np.void]  # in the order of their strips
    lows: Floats  # (part, code): the cell's least and greatest value; NaN for the gaps; low above high for no value
    highs: Floats
    stops: Ints  # where each group of strips ends. The sieve adds up a group in one byte

    @classmethod
    def empty(cls, count: int, parts: list[_Part], stops: list[int]) -> Self:
        """Allocate the memory."""
        codes, shape = aligned((count // BLOCK + 2, stops[-1] * BLOCK), np.uint8), (len(parts), WIDTH)
        return cls(
            codes,
            np.array(list(map(tuple, parts)), _PARTS),
            np.full(shape, math.inf),
            np.full(shape, -math.inf),
            np.array(stops),
        )


def _precision(plan: Plan) -> tuple[int, int]:
    """Return the most strips for a cell, and the most cells for a group. These come from experiments.

    The more cells and the lower p, the more alike are all distances, and the less a bound may fall short of them.
    """
    width = len(plan.terms)
    if plan.p == math.inf:
        return 1, width
    if plan.p < 1:
        return round(min(0.7 / plan.p + 0.3, 4)), 10  # two strips at p = 0.5, three at 0.3
    return min(math.ceil(math.sqrt(width) / 7), 4), 24 if width <= 24 else 16  # two strips from 50 cells on


def _bundles(values: list[int], most_strips: int) -> list[list[tuple[int, int]]]:
    """Return cells, each with its number of bins, in bundles: several that share a strip, or one that has its own."""
    bundles, room = list[list[tuple[int, int]]](), 0
    for cell in sorted(range(len(values)), key=values.__getitem__):
        if values[cell] > room:
            bundles.append([])
            room = WIDTH
        strips = min(-(-values[cell] // (WIDTH - 1)), most_strips)
        bins = values[cell] if values[cell] <= WIDTH else max(WIDTH, strips * (WIDTH - 1))
        bundles[-1].append((cell, bins))
        room //= bins
    return bundles


def _lay_out(plan: Plan, values: list[int]) -> tuple[list[_Part], list[int]]:
    """Return the parts and the ends of the groups, given how many values each cell has."""
    most_strips, group_size = _precision(plan)
    bundles = _bundles(values, most_strips)
    parts, stops, strip, groups = list[_Part](), [], 0, math.ceil(len(bundles) / group_size)
    for group in range(groups):
        for bundle in bundles[group::groups]:  # so that all groups are much alike
            digit = 1
            for cell, bins in bundle:
                firsts = range(-1, bins - 1, WIDTH - 1) if bins > WIDTH else [0]
                parts += [_Part(strip + at, cell, bins, first, digit) for at, first in enumerate(firsts)]
                digit *= bins
            strip = parts[-1].strip + 1
        stops.append(strip)
    return parts, stops


def sample_of(columns: Floats, count: int) -> Floats:
    """Return evenly spaced rows among the first `count` of a table that is stored by column."""
    return columns[:, : count : -(-count // _SAMPLE)]


def bin_rows(plan: Plan, columns: Floats, gaps: Flags, count: int, n_jobs: int | None) -> Bins:
    """Bin the first `count` rows of a table that is stored by column, given which cells have gaps."""
    if not count:
        return Bins.empty(0, [], [0])
    sample = np.sort(sample_of(columns, count))
    values = np.maximum((sample[:, 1:] > sample[:, :-1]).sum(axis=1) + 1, 2) + gaps
    bins = Bins.empty(count, *_lay_out(plan, values.tolist()))

    def work(strips: slice) -> None:
        first, stop = np.searchsorted(bins.parts["strip"], [strips.start, strips.stop]).tolist()
        scratch = np.empty((1, bins.parts["bins"].max() + WIDTH))
        _bin_parts(bins, count, columns, gaps, sample, first, stop, scratch)

    run_blocks(work, slices(bins.stops[-1], CELLS_PER_BLOCK // count), n_jobs)
    return bins


@kernel
def _bin_parts(
    bins: Bins, count: int, columns: Floats, gaps: Flags, sample: Floats, first: int, stop: int, edges: Floats
) -> None:
    for at in range(first, stop):
        part, lows, highs = bins.parts[at], bins.lows[at], bins.highs[at]
        edges[0, 0] = -math.inf
        _choose_edges(sample[part.cell], part.bins - gaps[part.cell], edges[0, 1:])
        _add_digits(bins, at, columns, count, load(edges, 0, part.first + 1))
        for code in range(WIDTH - 1, -1, -1):
            own = code // part.digit % part.bins
            lows[code], highs[code] = (math.nan, math.nan) if highs[own] == math.inf else (lows[own], highs[own])
        if part.bins > WIDTH:
            lows[0], highs[0] = math.inf, -math.inf


@inlined
def _add_digits(bins: Bins, at: int, columns: Floats, count: int, upper: Lanes) -> None:
    """Add a part's bins to the codes, and note the least and greatest value in each bin."""
    part, lows, highs = bins.parts[at], bins.lows[at], bins.highs[at]
    cell, strip, digit = natural(part.cell), part.strip, part.digit
    for start in range(0, count, WIDTH):
        codes = bins.codes[natural(start) // BLOCK, natural(strip * BLOCK + start % BLOCK) :]
        alike = bits(load(columns, cell, start) == columns[cell, natural(start)]) == 0xFFFF  # as is usual in a tile
        own = 0
        for lane in range(1 if alike else min(WIDTH, count - start)):
            value = columns[cell, natural(start + lane)]
            value = value if value < math.inf else math.inf
            own = natural(count_bits(bits(upper < value))) % WIDTH
            codes[lane] += own * digit
            if value < lows[own] or value > highs[own]:
                lows[own], highs[own] = min(lows[own], value), max(highs[own], value)
        for lane in range(1, WIDTH if alike else 0):
            codes[lane] += own * digit


@step
def _choose_edges(sample: Floats, bins: int, edges: Floats) -> None:
    """Find upper edges that share a sorted sample evenly among the bins. A common value gets one to itself."""
    count, start, values = 0, 0, 0
    while count < len(sample) and not math.isnan(sample[count]):
        values += count == 0 or sample[count] > sample[count - 1]
        count += 1
    for at in range(len(edges)):
        edges[at] = _ABOVE_ALL if at < bins else math.inf
        if start < count and at < bins - 1:
            last = start + (max(0, (count - start) // (bins - at) - 1) if values > bins else 0)
            if last + 1 < count and sample[last + 1] == sample[last] != sample[start]:
                while sample[last] == sample[last + 1]:
                    last -= 1
            edges[at] = sample[last]
            while start < count and sample[start] <= edges[at]:
                start += 1
