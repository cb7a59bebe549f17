"""The distances of Wilson and Martinez (1997) that compare values by their class profiles.

A value's profile gives, for each class, the share of the fitted rows with that value that are in the class.
"""

import math
from typing import Literal

import numpy as np

from nearkin.arrays import Floats
from nearkin.distances.base import Distance
from nearkin.distances.scales import Scale
from nearkin.distances.weights import Weights
from nearkin.engine.plan import ADDEND, SUMMED, Term
from nearkin.features.recode import EDGE_TOLERANCE, Curve, Curves, EqualBins, Lookup
from nearkin.features.summary import ColumnSummary, Rule
from nearkin.messages import check_choice
from nearkin.table import Kinds
from nearkin.table.compounds import COMPOUND_KINDS


def _profiles(counts: Floats, rotated: bool = True) -> Floats:
    """Turn counts by (class, value) into shares. A value without rows has the zero profile.

    Two shares are `rotated` into their difference and their sum. That only stretches Euclid's distance between
    profiles, and a search can pass over the sum, which is nearly always 1.
    """
    rows = counts.sum(axis=0)
    features = np.array([counts[0] - counts[1], rows]) if rotated and len(counts) == 2 else counts
    return np.asarray(features / np.maximum(rows, 1))


def _rotated_term(classes: int, factor: float = 1.0) -> Term:
    """Return the term for each rotated feature, so that their squares add up to factor times the shares'."""
    return Term(scale=math.sqrt(factor / 2 if classes == 2 else factor))


def _lookup(column: ColumnSummary, codes: int, rotated: bool = True) -> Lookup:
    return Lookup(np.insert(_profiles(column.class_counts(codes), rotated), codes, 0.0, axis=1))


class HVDM(Distance):
    """The heterogeneous value difference metric: profiles for categories, and differences over 4 standard deviations.

    Args:
        norm: How two profiles are compared: the paper's N1, N2 or N3.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A mapping by column, a sequence, or "balanced".
        scale: What a difference is divided by, for all columns or as a mapping by column.

    Examples:
        >>> table, ill = {"age": [20, 30, 55, 60], "ward": ["a", "b", "b", "c"]}, ["no", "no", "yes", "yes"]
        >>> nk.HVDM().fit(table, ill).condensed(table).round(2)
        array([0.72, 0.84, 1.51, 0.32, 0.81, 0.71])
    """

    needs_y = True
    _published_scale = "4std"

    def __init__(
        self, norm: Literal[1, 2, 3] = 2, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "4std"
    ) -> None:
        self.norm = norm
        self.kinds = kinds
        self.weights = weights
        self.scale = scale

    def _power(self) -> float:
        check_choice("norm", self.norm, [1, 2, 3])
        return 2.0

    def _rule(self, column: ColumnSummary) -> Rule:
        if not column.field.is_category:
            return self._scaled_diff(column, missing=1.0)
        lookup = _lookup(column, len(column.field.labels), rotated=self.norm > 1)
        lookup.profiles[:, -1] = math.nan
        classes = len(lookup.profiles)
        if self.norm == 1:
            first, other = Term(SUMMED, extent=classes), Term(ADDEND)
        else:
            first = other = _rotated_term(classes, classes if self.norm == 3 else 1.0)
        return column.rule(first._replace(missing=1.0), *[other] * (classes - 1), last=lookup)


class _ProfilesThroughout(Distance):
    """Every value has a profile, missing ones too. A subclass says how quantities get theirs."""

    needs_y = True
    _spread_kinds = COMPOUND_KINDS

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None) -> None:
        self.kinds = kinds
        self.weights = weights

    def _rule(self, column: ColumnSummary) -> Rule:
        assert column.target is not None
        terms = [_rotated_term(column.target.classes)] * column.target.classes
        if not column.field.is_quantity:
            return column.rule(*terms, last=_lookup(column, len(column.field.labels)))
        bins = EqualBins(column.low, column.high, max(5, column.target.classes))
        if not (bins.width and (known := self._known_profiles(column, bins))):
            binned = column.recoded(bins)
            return binned.rule(*terms, last=_lookup(binned, bins.count))
        points, profiles = known
        x = np.concatenate([[bins.low - bins.width / 2], points, [bins.high + bins.width / 2]])
        return column.rule(*terms, last=Curves(x, np.pad(profiles[:, :-1], ((0, 0), (1, 1))), profiles[:, -1]))

    def _known_profiles(self, column: ColumnSummary, bins: EqualBins) -> tuple[Floats, Floats] | None:
        """Return the knots of the interpolation, and their profiles followed by that of a missing value."""
        return None


class DVDM(_ProfilesThroughout):
    """The discretised value difference metric: a quantity has its bin's profile. Takes `kinds` and `weights`.

    Examples:
        >>> table, ill = {"age": [20, 30, 55, 60], "ward": ["a", "b", "b", "c"]}, ["no", "no", "yes", "yes"]
        >>> nk.DVDM().fit(table, ill).condensed(table).round(2)
        array([0.71, 1.58, 2.  , 1.41, 1.58, 0.71])
    """


class IVDM(_ProfilesThroughout):
    """The interpolated value difference metric: profiles between bin centres. Takes `kinds` and `weights`.

    Examples:
        >>> table, ill = {"age": [20, 30, 55, 60], "ward": ["a", "b", "b", "c"]}, ["no", "no", "yes", "yes"]
        >>> nk.IVDM().fit(table, ill).condensed(table).round(2)
        array([0.87, 1.23, 1.58, 1.33, 1.32, 0.8 ])
    """

    def _known_profiles(self, column: ColumnSummary, bins: EqualBins) -> tuple[Floats, Floats]:
        centres = bins.low + (np.arange(bins.count) + 0.5) * bins.width
        return centres, _profiles(column.recoded(bins).class_counts(bins.count))


class WVDM(_ProfilesThroughout):
    """The windowed value difference metric: profiles of a window round each value. Takes `kinds` and `weights`.

    Examples:
        >>> table, ill = {"age": [20, 30, 55, 60], "ward": ["a", "b", "b", "c"]}, ["no", "no", "yes", "yes"]
        >>> nk.WVDM().fit(table, ill).condensed(table).round(2)
        array([0.71, 1.58, 2.  , 1.41, 1.58, 0.71])
    """

    def _known_profiles(self, column: ColumnSummary, bins: EqualBins) -> tuple[Floats, Floats]:
        values = column.distinct[0]
        counts = column.recoded(Curve(values, np.arange(len(values), dtype=np.float64))).class_counts(len(values))
        below = np.pad(np.cumsum(counts[:, :-1], axis=1), ((0, 0), (1, 0)))
        start, stop = (np.searchsorted(values, values + (side - EDGE_TOLERANCE) * bins.width) for side in (-0.5, 0.5))
        return values, _profiles(np.column_stack([below[:, stop] - below[:, start], counts[:, -1]]))
