"""Distances that are a norm of the columns' differences, and need no classes."""

from nearkin.checks import check_positive
from nearkin.distances.base import Distance
from nearkin.distances.scales import Scale
from nearkin.distances.weights import Weights
from nearkin.engine.plan import Term
from nearkin.features.recode import AfterKnown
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
    """

    def __init__(self, p: float = 2, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "range") -> None:
        super().__init__(p, kinds, weights, scale)

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            return column.rule(Term(cap=1.0, missing=1.0))
        return self._scaled_diff(column, missing=1.0)


class IchinoYaguchi(_Norm):
    """The generalised Minkowski metric of Ichino and Yaguchi (1994), on single values. Takes the options of `HEOM`.

    A difference is divided by the size of the column's domain: its number of categories, the number of levels that it
    spans, or its range.
    """

    _published_scale = "domain"

    def __init__(self, p: float = 2, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "domain") -> None:
        super().__init__(p, kinds, weights, scale)

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            return column.rule(Term(cap=1 / max(1, len(column.field.labels)), missing=1.0))
        return self._scaled_diff(column, missing=1.0)


class Minkowski(_Norm):
    """The p-norm of numeric differences, fractional p included. Takes the options of `HEOM`, but no missing values."""

    takes_missing = False
    _published_scale = None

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
    """

    takes_missing = False
    _published_scale = "4std"

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None, scale: Scale = "4std") -> None:
        self.kinds = kinds
        self.weights = weights
        self.scale = scale

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            column = column.as_own_numbers() or column.recoded(AfterKnown(len(column.field.labels)))
        return self._scaled_diff(column)
