"""Distances that are a norm of the columns' differences, and need no classes."""

from nearkin.checks import check_positive
from nearkin.distances.base import Distance
from nearkin.distances.joint import check_gamma, interval_terms
from nearkin.distances.scales import Scale
from nearkin.distances.weights import Weights
from nearkin.engine.plan import SET_DIFFERENCE, Term
from nearkin.features.recode import AfterKnown, UnitInterval
from nearkin.features.summary import ColumnSummary, Rule
from nearkin.messages import NearkinError, Option
from nearkin.table import Kinds


class _Norm(Distance):
    def __init__(self, p: float, kinds: Kinds, weights: Weights, scale: Scale) -> None:
        self.p = p
        self.kinds = kinds
        self.weights = weights
        self.scale = scale

    def _power(self) -> float:
        return check_positive("p", self.p, infinity=True)


class HEOM(_Norm):
    """The heterogeneous Euclidean-overlap metric of Wilson and Martinez (1997). A missing value's difference is 1.

    Args:
        p: The power: any positive number, or infinity.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A mapping by column, a sequence, or "balanced".
        scale: What a difference is divided by, for all columns or as a mapping by column.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.HEOM().fit(table).condensed(table).round(2)
        array([1.03, 1.  , 1.25])
    """

    def __init__(self, p: float = 2, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "range") -> None:
        super().__init__(p, kinds, weights, scale)

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            return column.rule(Term(cap=1.0, missing=1.0))
        return self._scaled_diff(column, missing=1.0)


class IchinoYaguchi(_Norm):
    """The generalised Minkowski metric of Ichino and Yaguchi (1994), on single values, intervals and sets.

    A difference is divided by the size of the column's domain: its number of categories, the number of levels that it
    spans, or its range.

    Args:
        p: The power: any positive number, or infinity.
        gamma: From 0 to 0.5: how much of the two cells' own sizes is taken off their difference.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A mapping by column, a sequence, or "balanced".
        scale: What a difference is divided by, for all columns or as a mapping by column.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.IchinoYaguchi().fit(table).condensed(table).round(2)
        array([0.56, 1.  , 0.9 ])
    """

    _published_scale = "domain"

    def __init__(
        self, p: float = 2, *, gamma: float = 0.5, kinds: Kinds = None, weights: Weights = None, scale: Scale = "domain"
    ) -> None:
        super().__init__(p, kinds, weights, scale)
        self.gamma = gamma

    def _unshared(self, column: ColumnSummary) -> float:
        """Return what a label adds that only one of two cells has."""
        return (1 - check_gamma(self.gamma)) / max(1, len(column.field.labels))

    def _joint_rule(self, column: ColumnSummary) -> Rule:
        rule = super()._joint_rule(column)
        if column.field.kind != "set":
            return rule
        size = rule.terms[0]._replace(form=SET_DIFFERENCE, parameter=self._unshared(column))
        return column.rule(size, *rule.terms[1:])

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            mismatch = 2 * self._unshared(column)
            return column.rule(Term(scale=max(1.0, mismatch), cap=mismatch, missing=1.0))
        rule = self._scaled_diff(column, missing=1.0)
        if check_gamma(self.gamma) == 0.5 or column.field.kind != "ordinal":
            return rule
        terms = interval_terms(rule.terms[0], rule.terms[0].scale, self.gamma)  # a level has a size of 1
        return rule._replace(steps=(*rule.steps, UnitInterval()), terms=terms)


class Minkowski(_Norm):
    """The p-norm of numeric differences, fractional p included. Takes the options of `HEOM`, but no missing values.

    Examples:
        >>> points = [[0, 0], [3, 4]]
        >>> nk.Minkowski(p=1).fit(points).condensed(points)
        array([7.])
    """

    takes_missing = False
    _published_scale = None
    _infers_compounds = False

    def __init__(self, p: float = 2, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = None) -> None:
        super().__init__(p, kinds, weights, scale)

    def _rule(self, column: ColumnSummary) -> Rule:
        field = column.field
        if field.kind == "nominal" and not all(isinstance(label, bool) for label in field.labels):
            raise NearkinError(
                f"Minkowski takes numbers, but column {field.name!r} is nominal, with values such as "
                f"{field.labels[0]!r}. Use ",
                Option("metric", "heom"),
                " for a mixed table, or leave the column out with ",
                Option("kinds", {field.name: "ignore"}),
                ".",
            )
        return self._scaled_diff((field.is_category and column.as_own_numbers()) or column)


class CodedEuclidean(Distance):
    """The baseline of Lumijärvi et al. (2004): Euclid's distance, with categories read as their codes.

    The codes are a column's own numbers, or else the positions of its sorted labels. Takes `kinds`, `weights` and
    `scale` as `HEOM` does, but no missing values.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.CodedEuclidean().fit(table).condensed(table).round(2)
        array([0.45, 0.48, 0.56])
    """

    takes_missing = False
    _published_scale = "4std"
    _infers_compounds = False

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "4std") -> None:
        self.kinds = kinds
        self.weights = weights
        self.scale = scale

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            column = column.as_own_numbers() or column.recoded(AfterKnown(len(column.field.labels)))
        return self._scaled_diff(column)
