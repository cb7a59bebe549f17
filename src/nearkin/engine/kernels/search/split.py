"""Split the nodes of a kd-tree, each at about the median of the feature that adds most to its rows' distances.

Splits keep equal values together, so the categories of a real table are soon separated. Splits are stable.
"""

import math

from nearkin.arrays import Floats, Floats1D, Floats2D, Ints, Ints1D
from nearkin.engine.compile.decorators import inlined, kernel, step
from nearkin.engine.kernels.joint_diffs import MEMBERS
from nearkin.engine.kernels.simd.f64 import load, movemask, reduce_add, reduce_min, splat, transpose, vabs, vmax, where
from nearkin.engine.kernels.simd.scalar import bits_of, from_bits, lowest_bit, nonneg, popcount
from nearkin.engine.kernels.terms import feature_diff
from nearkin.engine.plan import ARC, JACCARD, WORD, WORD_BITS, Plan
from nearkin.engine.runtime.layout import WIDTH
from nearkin.engine.search.split import BY_CELL, SAMPLE, Nodes, SplitScratch

Split = tuple[int, float, int]  # a node's feature, pivot and mask

_MOST_UNEVEN = 11  # one in so many rows must be on either side of a split by a member
_LABELS_FIRST = 4.0  # a split of labels leaves their whole diff between its sides, and one of numbers only a part
_OWN_BRANCH = 8  # this many rows that miss a split's feature get a branch of their own


@kernel
def split_nodes(
    plan: Plan, rows: Floats2D, cells: Floats1D, order: Ints1D, nodes: Nodes, largest: int, scratch: SplitScratch
) -> int:
    """Split the first node down to `largest` rows, depth first to stay in the cache. Return the number of nodes."""
    size, scratch.waiting[0], top = 1, 0, 1
    while top:
        top -= 1
        node = nodes[scratch.waiting[top]]
        members = order[node.start : node.stop]
        node.left = 0
        if len(members) <= largest:
            continue
        low = 0
        if len(cells) and cells[members[0]] < cells[members[-1]]:
            low = _middle_border(cells, members)
            node.feature, node.pivot = BY_CELL, cells[members[low - 1]]
        elif not math.isnan(node.pivot):  # or the parent's rows were all equal already
            node.feature, node.pivot, node.mask = _choose_split(plan, rows, members, scratch)
            low = _partition(rows, members, (nonneg(node.feature), node.pivot, node.mask), scratch.spare)
        if low == 0 or low == len(members):  # equal rows: halve them by position
            low = len(members) // 2
        for side, (start, stop) in enumerate(((node.start, node.start + low), (node.start + low, node.stop))):
            child = nodes[size + side]
            child.start, child.stop, child.depth = start, stop, node.depth + 1
            child.feature, child.pivot, child.mask = 0, node.pivot, -1
            scratch.waiting[top + 1 - side] = size + side
        node.left, size, top = size, size + 2, top + 2
    return size


@step
def _middle_border(cells: Floats, members: Ints) -> int:
    """Return the place nearest to the middle at which sorted rows go from one cell to the next."""
    low, high = len(members) // 2, len(members) // 2 + 1
    while True:
        if cells[members[low - 1]] < cells[members[low]]:
            return low
        if cells[members[high - 1]] < cells[members[high]]:
            return high
        low, high = max(low - 1, 1), min(high + 1, len(members) - 1)


@inlined
def _choose_split(plan: Plan, rows: Floats, members: Ints, scratch: SplitScratch) -> Split:
    """Return the feature with the largest diffs between some pairs of the rows, and a value that halves them."""
    size, features = 2 * WIDTH if len(members) < 2 * SAMPLE else SAMPLE, scratch.features
    vectors, stride = size // WIDTH, len(members) / size
    for vector in range(vectors):
        for lane in range(WIDTH):
            shuffled = nonneg(lane * (6 * vector + 1) + 5 * vector) % WIDTH  # so that pairs in sorted tables vary
            scratch.sample[vector, shuffled] = members[nonneg(int((lane * vectors + vector) * stride))]
        transpose(rows, scratch.sample[vector], features, vector * WIDTH)

    best, widest = 0, 0.0
    for feature in range(len(features)):
        terms = splat(0.0)
        for start in range(0, size, 2 * WIDTH):
            diff = vmax(
                feature_diff(plan, feature, load(features, feature, start), load(features, feature, start + WIDTH)), 0.0
            )
            terms += diff * diff  # whatever p is, large diffs help a bound most
        term = plan.terms[feature]
        spread = reduce_add(terms) * _emphasis(plan, term.weight * (term.extent if term.form >= ARC else 1.0))
        spread *= _LABELS_FIRST if feature < plan.mismatches else 1.0
        best, widest = feature if spread > widest else best, max(widest, spread)
    if plan.singles < len(plan.terms):
        word, member = _best_member(plan, scratch, size, widest)
        if member:
            return word, 2.0**WORD_BITS, member | ~MEMBERS
    pivot = math.inf
    if widest == 0.0:
        best, pivot = _any_split(rows, members)
        if not pivot < math.inf:
            return best, pivot, -1
    present = _count_up_to(features, best, size, math.inf)
    if (size - present) * stride >= _OWN_BRANCH:
        return best, math.inf, -1
    return best, _halving_value(features, best, size, present, pivot), -1


@inlined
def _emphasis(plan: Plan, weight: float) -> float:
    return weight if 1.5 < plan.p < math.inf else weight * weight


@step
def _best_member(plan: Plan, scratch: SplitScratch, size: int, widest: float) -> tuple[int, int]:
    """Return the word and the bit of the member of a set that splits the sample with a wider spread, or no bit."""
    features, tally, best, unit = scratch.features, scratch.tally, (0, 0), 0.0
    for feature in range(plan.singles, len(plan.terms)):
        term = plan.terms[feature]
        if JACCARD <= term.form < WORD:
            members = reduce_add(vmax(load(features, feature, 0), 0.0)) / WIDTH  # of a usual set
            diff = 1.0 / max(members, 1.0) if term.form == JACCARD else term.parameter
            unit = _LABELS_FIRST * diff * diff * _emphasis(plan, term.weight)
        if term.form != WORD or unit * size / 4 <= widest:
            continue
        tally[:] = 0
        for row in range(size):
            bits = bits_of(features[feature, row]) & MEMBERS if features[feature, row] < math.inf else 0
            while bits:
                tally[lowest_bit(bits)] += 1
                bits &= bits - 1
        for bit in range(WORD_BITS):
            spread = unit * tally[bit] * (size - tally[bit]) / size
            if spread > widest and size <= _MOST_UNEVEN * min(tally[bit], size - tally[bit]):
                best, widest = (feature, 1 << bit), spread
    return best


@inlined
def _count_up_to(features: Floats, feature: int, size: int, value: float) -> int:
    count = 0
    for start in range(0, size, WIDTH):
        count += popcount(movemask(load(features, feature, start) <= value))
    return count


@inlined
def _halving_value(features: Floats, feature: int, size: int, present: int, otherwise: float) -> float:
    """Return the value that has the nearest to half of the others at or below it, and some above."""
    best, least_excess = otherwise, math.inf
    for start in range(0, size, WIDTH):
        values, low = load(features, feature, start), splat(0.0)
        for other in range(size):
            low += where(values >= features[nonneg(feature), other], 1.0, 0.0)
        excess = where((low > 0.0) & (low < present), vabs(low + low - present), math.inf)
        if reduce_min(excess) < least_excess:
            least_excess = reduce_min(excess)
            best = features[feature, start + lowest_bit(movemask(excess == least_excess))]
    return best


@step
def _any_split(rows: Floats, members: Ints) -> tuple[int, float]:
    """Find any way to split rows whose sample showed no difference."""
    for member in members:
        for feature in range(rows.shape[1]):
            x, y = rows[members[0], feature], rows[member, feature]
            if math.isnan(x) != math.isnan(y):
                return feature, math.inf
            if x < y or x > y:
                return feature, x if x < y else y
    return 0, math.nan


@step
def _partition(rows: Floats, members: Ints, split: Split, spare: Ints) -> int:
    """Move the members whose feature is at most the pivot to the front, keeping their order, and count them."""
    (feature, pivot, mask), low, high = split, 0, 0
    for i in range(len(members)):
        member = members[nonneg(low)] = spare[nonneg(high)] = members[i]
        is_low = from_bits(bits_of(rows[nonneg(member), nonneg(feature)]) & mask) <= pivot
        low += is_low
        high += not is_low
    for i in range(high):
        members[nonneg(low + i)] = spare[i]
    return low
