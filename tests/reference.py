"""Slow, obvious versions of the distances and of search, written from the published formulas.

They share no code with the package. A table is a dict of lists, with None for a missing value. `kinds` has an entry for
every column: a kind's name, or a list of levels.
"""

import math
import statistics
from collections import Counter
from itertools import pairwise

import numpy as np


def interpolate(x, points):
    """Linear between sorted (x, y) points, and flat beyond them."""
    if x <= points[0][0]:
        return points[0][1]
    for (x0, y0), (x1, y1) in pairwise(points):
        if x <= x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return points[-1][1]


def ratio(diff, divisor):
    return diff / divisor if divisor else 0.0


class Column:
    def __init__(self, values, kind, classes):
        self.levels = kind if isinstance(kind, list) else None
        self.kind = "ordinal" if self.levels else kind
        self.is_category = self.kind in ("nominal", "asymmetric")
        self.raw = [v for v in values if v is not None]
        self.all = [self.value(v) for v in values]
        self.values = [v for v in self.all if v is not None]
        self.classes = classes
        if not self.is_category:
            self.low, self.high = min(self.values, default=0), max(self.values, default=0)
            self.range = self.high - self.low
            self.std = statistics.stdev(map(float, self.values)) if self.range else 0

    def value(self, v):
        if v is None:
            return None
        if self.kind == "ordinal":
            return self.levels.index(v)
        if self.kind == "logratio":
            return math.log(v)
        if self.kind == "ordratio":
            return interpolate(v, [(x, rank) for rank, x in enumerate(sorted(set(self.raw)))])
        return v

    def rank(self, v):
        ranks = [
            (x, sum(u < x for u in self.values) + (self.values.count(x) + 1) / 2) for x in sorted(set(self.values))
        ]
        return interpolate(v, ranks)

    def profile(self, belongs):
        counts = Counter(c for v, c in zip(self.all, self.classes, strict=True) if belongs(v))
        return np.array([ratio(counts[c], counts.total()) for c in sorted(set(self.classes))])


def gower(column, a, b, ordinal="codes"):
    if a is None or b is None or (column.kind == "asymmetric" and not a and not b):
        return None
    if column.is_category:
        return float(a != b)
    if column.kind == "ordinal" and ordinal == "rank":
        return ratio(abs(column.rank(a) - column.rank(b)), column.rank(column.high) - column.rank(column.low))
    if column.kind == "ordinal" and ordinal == "podani":
        if a == b or not column.range:
            return 0.0
        between = sum(min(a, b) < v < max(a, b) for v in column.values)
        return min(1, (1 + between) / (1 + sum(column.low < v < column.high for v in column.values)))
    return min(1, ratio(abs(a - b), column.range))


def estabrook_rogers(column, a, b, paper=False):
    if a is None or b is None:
        return None
    if column.is_category:
        return float(a != b)
    if not column.range:
        return 0.0
    step = 1 if paper or column.kind == "ordinal" else column.range / 10
    d, k = abs(a - b) / step, max(column.range / step - (2 if paper else 1), 0)
    return 1 - (2 * (k + 1 - d) / (2 * k + 2 + d * k) if d <= k * (1 + 1e-9) else 0)


def heom(column, a, b):
    if a is None or b is None:
        return 1.0
    return float(a != b) if column.is_category else ratio(abs(a - b), column.range)


def ichino_yaguchi(column, a, b):
    if a is None or b is None:
        return 1.0
    if column.is_category:
        return (a != b) / (2 if column.kind == "asymmetric" else len(set(column.values)))
    return ratio(abs(a - b), column.range and column.range + (column.kind == "ordinal"))


def hvdm(column, a, b, norm=2):
    if a is None or b is None:
        return 1.0
    if not column.is_category:
        return ratio(abs(a - b), 4 * column.std)
    e = column.profile(lambda v: v == a) - column.profile(lambda v: v == b)
    return {1: sum(abs(e)), 2: math.sqrt(sum(e**2)), 3: math.sqrt(len(e) * sum(e**2))}[norm]


def _vdm_profile(column, x, form):
    if x is None or column.is_category or column.kind == "ordinal":
        return column.profile(lambda v: v == x)
    if not column.range:
        return column.profile(lambda v: v is not None)
    count = max(5, len(set(column.classes)))
    w = column.range / count

    def bin_of(v):
        inside = v is not None and column.low <= v <= column.high
        return min(math.floor((v - column.low) / w + 1e-9), count - 1) if inside else None

    def in_bin(u):
        return column.profile(lambda v: u is not None and bin_of(v) == u)

    def in_window(centre):
        return column.profile(lambda v: v is not None and -0.5 <= (v - centre) / w + 1e-9 < 0.5)

    if form == "dvdm":
        return in_bin(bin_of(x))
    if form == "ivdm":
        points = [(column.low + (u + 0.5) * w, in_bin(u)) for u in range(count)]
    else:
        points = [(v, in_window(v)) for v in sorted(set(column.values))]
    return interpolate(x, [(column.low - w / 2, in_bin(None)), *points, (column.high + w / 2, in_bin(None))])


def vdm(column, a, b, form):
    known = vars(column).setdefault("profiles", {})
    for x in (a, b):
        if x not in known:
            known[x] = _vdm_profile(column, x, form)
    return math.sqrt(sum((known[a] - known[b]) ** 2))


def coded_euclidean(column, a, b):
    if column.kind != "nominal":
        return ratio(abs(a - b), 4 * statistics.stdev(map(float, column.values)))
    code = sorted(set(column.values)).index if isinstance(a, str) else float
    return ratio(abs(code(a) - code(b)), 4 * statistics.stdev(map(code, column.values)))


def minkowski(column, a, b):
    return abs(a - b)


def matrix(term, fitted, queries, kinds, *, p=None, classes=None, weights=None, **options):
    """The distances from the queries to the fitted rows: a p-norm of the terms, or without p their mean."""
    diffs = []
    for name, kind in kinds.items():
        column = Column(fitted[name], kind, classes)
        asked = [column.value(v) for v in queries[name]]
        table = {(a, b): term(column, a, b, **options) for a in set(asked) for b in set(column.all)}
        diffs.append([[table[a, b] for b in column.all] for a in asked])
    diffs = np.array(diffs, dtype=float)
    w = np.array([(weights or {}).get(name, 1.0) for name in kinds])[:, None, None]
    if p is None:
        with np.errstate(invalid="ignore"):
            return np.nansum(w * diffs, axis=0) / (w * ~np.isnan(diffs)).sum(axis=0)
    return (w * diffs).max(axis=0) if p == math.inf else (w * diffs**p).sum(axis=0) ** (1 / p)


def without_thin_overlaps(distances, fitted, queries, weights, min_overlap):
    """NaN where a row has under `min_overlap` of the query's observed weight."""
    w = np.array([(weights or {}).get(name, 1.0) for name in fitted])
    asked, has = (np.array([[v is not None for v in table[name]] for name in fitted]).T for table in (queries, fitted))
    return np.where((asked * w) @ has.T < min_overlap * (asked @ w)[:, None] - 1e-12, np.nan, distances)


def ranking(distances, leave_self_out=False):
    """Each row of a matrix, stably sorted with NaN last: the distances and their positions."""
    order = np.argsort(distances, axis=1, kind="stable")
    if leave_self_out:
        order = order[order != np.arange(len(order))[:, None]].reshape(len(order), -1)
    return np.take_along_axis(distances, order, axis=1), order


def cyclic(period):
    return lambda a, b: min((a - b) % period, (b - a) % period) / (period / 2)


def great_circle(north, east, other_north, other_east):
    """Vincenty's formula for a sphere, in km."""
    a, b, turn = map(math.radians, (north, other_north, other_east - east))
    across = math.hypot(
        math.cos(b) * math.sin(turn), math.cos(a) * math.sin(b) - math.sin(a) * math.cos(b) * math.cos(turn)
    )
    return 6371.0088 * math.atan2(across, math.sin(a) * math.sin(b) + math.cos(a) * math.cos(b) * math.cos(turn))


def interval(gamma):
    def phi(low, high, other_low, other_high):
        join, meet = max(high, other_high) - min(low, other_low), max(0, min(high, other_high) - max(low, other_low))
        return join - meet + gamma * (2 * meet - (high - low) - (other_high - other_low))

    return phi


def jaccard(a, b):
    return len(a ^ b) / len(a | b) if a or b else 0


def trigrams(*texts):
    padded = [f"  {' '.join(text.casefold().split())}  " for text in texts]
    return jaccard(*({text[at : at + 3] for at in range(len(text) - 2)} for text in padded))
