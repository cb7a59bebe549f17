"""A fitted distance as plain arrays: all that the engine knows about it.

Rows reach the engine as float64 *features*, with NaN for a missing value. A column takes one feature, or one for each
class if it is a class profile. Each feature has a term, `weight * diff ** p`. The terms are added (at p = inf, the
largest counts) and finished: by the p-th root, or by dividing by the weight that was comparable.

A *joint* term has one diff for all its features, such as the arc between two points. Joint terms come last. Each of
their features also has a `Term` with a part of the weight, and these add up to a lower bound of the joint term. So a
bound that goes feature by feature needs to know nothing of them.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np

from nearkin.arrays import Floats, Floats1D, Layout, Records

# The forms of the diff between features a and b. None falls as b moves away from a, which is what bounds rely on.
SCALED = 0  # min(|a - b| * scale, cap); on category codes, with a scale and cap of 1, this is a mismatch
ASYMMETRIC = 1  # the same, but 0 and 0 are not comparable
REACH = 2  # Estabrook and Rogers' curve over |a - b| * scale steps, and 1 beyond `extent` steps
BETWEEN = 3  # Podani's count of the fitted rows between two levels, from the `extent` counts at `offset`
SUMMED = 4  # the sum of |a - b| over the `extent` features from here on
ADDEND = 5  # a later feature of such a sum

# The forms of joint terms. The first of their features has their number as its `extent`.
CYCLIC = 6  # the shorter way round a circle whose period is the `parameter`; values are from 0 up to that
JACCARD = 7  # of two sets, each given as its size and then as words of bits
SET_DIFFERENCE = 8  # the `parameter` for each member that is in only one of two such sets
WORD = 9  # a later feature of a set: 2 ** WORD_BITS, plus a bit for each member
ARC = 10  # the angle between two points (x, y, z) of the unit sphere
INTERVAL = 11  # twice Ichino and Yaguchi's phi between two intervals (low, high), whose gamma is the `parameter`

WORD_BITS = 52


class Term(NamedTuple):
    """How one feature enters a distance."""

    form: int = SCALED
    scale: float = 1.0
    cap: float = math.inf
    weight: float = 1.0
    missing: float = 0.0  # the diff when either feature is missing; averaged plans skip the term instead
    extent: float = 0.0
    offset: int = 0
    parameter: float = 0.0


def joint_terms(term: Term, words: int = 0) -> tuple[Term, ...]:
    """Return a `Term` for each feature of a joint term. A set has so many words."""
    if term.form in (JACCARD, SET_DIFFERENCE):
        return term._replace(scale=0.0, extent=1 + words), *[Term(WORD, scale=0.0, weight=0.0)] * words
    shares = {CYCLIC: [1.0], INTERVAL: [0.5, 0.5], ARC: [0.5, 0.25, 0.25]}[term.form]
    return tuple(term._replace(weight=term.weight * share, extent=len(shares)) for share in shares)


_TERM = np.dtype([(name, np.int64 if kind is int else np.float64) for name, kind in Term.__annotations__.items()])

# Sums of powers are trusted between these; beyond them, terms may have overflowed or underflowed.
TINY, HUGE = 1e-200, 1e200
SLACK = 1 + 2.0**-30  # far more than rounding can move a sum, so that no bound is too tight

_SIMPLE_POWERS = 0.5, 1, 2, math.inf  # which need no `pow`
_FLOAT32_WEIGHTS = 1e-9, 1e9


class Plan(NamedTuple):
    """The terms of a distance, and how they are combined.

    What the engine may assume of a distance is declared here alone. A new form of term has to be checked against
    these properties, and nowhere else.
    """

    terms: Annotated[Records, Layout(_TERM, 1)]
    counts: Floats1D  # for the BETWEEN terms: running counts of the fitted rows by level
    mismatches: int  # the first features are categories with whole codes, whose diff is 0 or the cap
    singles: int  # the number of features before those of the joint terms
    p: float
    averaged: bool  # a weighted mean of the comparable diffs (p = 1, none above 1), not a norm
    weight: float  # of all terms together
    has_missing: bool  # false is a promise that every pair of values is comparable, which saves time
    all_scaled: bool  # every term but the joint ones has the form SCALED
    unweighted: bool  # besides, no term is joint or weighted, p is 1 or 2, mismatches cost 1, and no square has a cap
    fits_float32: bool  # the search's float32 prefilter has every term's form, and the range for its weight
    packed: bool = False  # each byte of a mismatch's feature is a label; only for matrices

    @classmethod
    def of(
        cls, terms: Sequence[Term], p: float, averaged: bool = False, counts: Sequence[float] = (), mismatches: int = 0
    ) -> Self:
        """Make a plan from its terms, which must have positive weights."""
        singles = sum(term.form < CYCLIC for term in terms)
        joints = _joint_weights(terms, singles)
        forms, weights = {term.form for term in terms[:singles]}, [term.weight for term in terms[:singles]] + joints
        all_scaled, caps = forms <= {SCALED}, [term.cap for term in terms]
        unit = set(weights) == {1} and set(caps[:mismatches]) <= {1} and not joints
        unweighted = all_scaled and unit and (p == 1 or (p == 2 and set(caps[mismatches:]) <= {math.inf}))
        in_range = _FLOAT32_WEIGHTS[0] < min(weights) <= max(weights) < _FLOAT32_WEIGHTS[1]
        fits_float32 = in_range and p in _SIMPLE_POWERS and (all_scaled or (p == 1 and forms <= {SCALED, REACH}))
        fits_float32 &= not (joints and p == math.inf)
        weight = functools.reduce(operator.add, map(float, weights))  # in the kernels' order, so with their rounding
        table, sums = np.array([tuple(term) for term in terms], _TERM), np.array(counts, np.float64)
        _check_extents(terms, len(counts), mismatches, singles)
        properties = True, all_scaled, unweighted, bool(fits_float32)
        return cls(table, sums, mismatches, singles, float(p), averaged, weight, *properties)

    @property
    def term_list(self) -> list[Term]:
        """The terms that the plan was made of."""
        return [Term(*term) for term in self.terms.tolist()]

    @property
    def has_joints(self) -> bool:
        """Whether any term has several features, or goes round a circle."""
        return self.singles < len(self.terms)

    def with_missing(self, has_missing: bool) -> Self:
        """Return the plan for rows that do or don't have missing values. The distances are the same."""
        has_missing = has_missing or (not self.all_scaled and ASYMMETRIC in self.terms["form"])
        return self if has_missing == self.has_missing else self._replace(has_missing=has_missing)

    def symmetric(self) -> Self:
        """Return the plan in which two noes agree in an asymmetric feature, and are not skipped."""
        if self.all_scaled:
            return self
        terms = [term._replace(form=SCALED) if term.form == ASYMMETRIC else term for term in self.term_list]
        return self.of(terms, self.p, self.averaged, self.counts.tolist(), self.mismatches)

    def check_rows(self, *tables: Floats) -> None:
        """Raise a ValueError unless the rows have a feature for each term. Kernels would read past their ends."""
        for rows in tables:
            if rows.ndim != 2 or rows.shape[1] != len(self.terms):
                raise ValueError(
                    f"The plan needs rows of {len(self.terms)} features, not an array of shape {rows.shape}."
                )

    def for_rows(self, *tables: Floats) -> Self:
        """Check some rows, and return the plan for them."""
        self.check_rows(*tables)
        return self.with_missing(any(map(any_missing, tables)))

    @property
    def obeys_triangle(self) -> bool:
        """Whether moving a row changes no distance by more than the move (below p = 1, in their p-th powers)."""
        return self.all_scaled and not self.has_joints

    @property
    def is_capped_euclidean(self) -> bool:
        """Whether the distance is Euclid's on scaled features, but for the caps on their diffs."""
        return self.p == 2 and self.obeys_triangle and not self.has_missing

    @property
    def is_euclidean(self) -> bool:
        """Whether the distance is Euclid's on scaled features."""
        return self.is_capped_euclidean and bool(np.isinf(self.terms["cap"]).all())

    @property
    def has_exact_bounds(self) -> bool:
        """Whether a box's lower bound is never above the distance to a row in it, not even by rounding."""
        exact = self.p in _SIMPLE_POWERS and (self.all_scaled or SUMMED not in self.terms["form"])
        exact = exact and not (self.has_joints and self.terms["form"].max() >= ARC)
        return exact and not (self.averaged and self.has_missing)


def _joint_weights(terms: Sequence[Term], singles: int) -> list[float]:
    """Return the whole weight of each joint term. Raise a ValueError unless each has all its features."""
    weights, at = [], singles
    while at < len(terms):
        first, count = terms[at], int(terms[at].extent)
        forms = [term.form for term in terms[at : at + count]]
        if first.form < CYCLIC or first.form == WORD or forms != [term.form for term in joint_terms(first, count - 1)]:
            raise ValueError("Joint terms must come last, each with all its features.")
        weights.append(first.weight * (2 if first.form >= ARC else 1))
        at += count
    return weights


def _check_extents(terms: Sequence[Term], counts: int, mismatches: int, singles: int) -> None:
    """Raise a ValueError if a kernel would read beyond the features or the counts."""
    fits = 0 <= mismatches <= singles
    for at, term in enumerate(terms):
        if term.form == SUMMED:
            fits &= at + term.extent <= singles
        elif term.form == BETWEEN:
            fits &= 0 <= term.offset <= term.offset + term.extent - 1 < counts
    if not fits:
        raise ValueError("A term of the plan reaches beyond its features or counts.")


def any_missing(rows: Floats) -> bool:
    """Tell whether any feature is missing."""
    return bool(rows.size) and math.isnan(rows.min())
