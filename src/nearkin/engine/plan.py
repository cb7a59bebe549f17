"""A fitted distance as plain arrays: all that the engine knows about it.

Rows reach the engine as float64 *cells*, with NaN for a gap. A column takes one cell, or one for each class if it
is a class profile. Each cell has a term, `weight * gap ** p`, and the terms are added (at p = inf, the largest
counts) and finished: by the p-th root, or by dividing by the weight that was comparable.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

# The forms of a gap between cells a and b. None falls as b moves away from a, which is what bounds rely on.
SCALED = 0  # min(|a - b| * scale, cap); on category codes, with a scale and cap of 1, this is a mismatch
ASYMMETRIC = 1  # the same, but 0 and 0 are not comparable
REACH = 2  # Estabrook and Rogers' curve over |a - b| * scale steps, and 1 beyond `extent` steps
BETWEEN = 3  # Podani's count of the fitted rows between two levels, from the `extent` counts at `offset`
SUMMED = 4  # the sum of |a - b| over the `extent` cells from here on
ADDEND = 5  # a later cell of such a sum


class Term(NamedTuple):
    """How one cell enters a distance."""

    form: int = SCALED
    scale: float = 1.0
    cap: float = math.inf
    weight: float = 1.0
    missing: float = 0.0  # the gap when either cell is missing; averaged plans skip the term instead
    extent: float = 0.0
    offset: int = 0


_TERM = np.dtype([(name, np.int64 if kind is int else np.float64) for name, kind in Term.__annotations__.items()])


class Plan(NamedTuple):
    """The terms of a distance, and how they are combined."""

    terms: NDArray[np.void]
    counts: Floats  # for the BETWEEN terms: running counts of the fitted rows by level
    mismatches: int  # the first cells that are categories, with whole codes, so gaps are 0 or their cap
    p: float
    averaged: bool  # a weighted mean of the comparable gaps (p = 1, none above 1), not a norm
    weight: float  # of all terms together
    gappy: bool  # false is a promise that every pair of cells is comparable, which saves time
    plain: bool  # whether all gaps are SCALED
    bare: bool  # whether, besides, no term has a weight, p is 1 or 2, mismatches cost 1, and no square has a cap
    packed: bool = False  # whether each byte of a mismatch's cell is a label; only for matrices

    @classmethod
    def of(
        cls, terms: Sequence[Term], p: float, averaged: bool = False, counts: Sequence[float] = (), mismatches: int = 0
    ) -> Self:
        """Make a plan from its terms, which must have positive weights."""
        table = np.array([tuple(term) for term in terms], _TERM)
        weight = float(np.cumsum(table["weight"])[-1])  # in the kernels' order, so with their rounding
        plain = not table["form"].any()
        caps = table["cap"]
        unit = (table["weight"] == 1).all() and (caps[:mismatches] == 1).all()
        bare = bool(plain and unit and (p == 1 or (p == 2 and np.isinf(caps[mismatches:]).all())))
        return cls(table, np.array(counts, np.float64), mismatches, float(p), averaged, weight, True, plain, bare)

    def given(self, gaps: bool) -> Self:
        """Return the plan for rows that do or don't have gaps. The distances are the same."""
        return writable(self)._replace(gappy=gaps or (not self.plain and ASYMMETRIC in self.terms["form"]))

    @property
    def monotone(self) -> bool:
        """Whether a box's bound is never above the distance to a row in it, not even by rounding."""
        exact = self.p in (0.5, 1, 2, math.inf) and (self.plain or SUMMED not in self.terms["form"])
        return exact and not (self.averaged and self.gappy)


def writable(arrays: Arrays) -> Arrays:
    """Copy the read-only arrays of a named tuple, as joblib hands them to workers, or kernels would compile anew."""
    fields = (a.copy() if isinstance(a, np.ndarray) and not a.flags.writeable else a for a in arrays)
    return type(arrays)(*fields)


def has_gaps(rows: Floats) -> bool:
    """Tell whether any cell is missing."""
    return bool(rows.size) and math.isnan(rows.min())
