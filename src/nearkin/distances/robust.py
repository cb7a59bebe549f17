"""A distance whose scales no wild value can stretch."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.base import Distance
from nearkin.distances.weights import Weights
from nearkin.engine.plan import Term
from nearkin.features.recode import Compress
from nearkin.features.summary import ColumnSummary, Rule
from nearkin.table import Kinds
from nearkin.table.compounds import QUANTITY_KINDS

_WIDTH = 2.0  # spreads from the median, beyond which a value counts by its logarithm
_MISSING = 0.5  # of a mismatch


class RobustDistance(Distance):
    """A Euclidean distance on mixed columns, with scales that outliers don't change. It is `metric="robust"`.

    Args:
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A weight for some columns, or "balanced". The others have 1.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.RobustDistance().fit(table).condensed(table).round(2)
        array([1.01, 0.65, 1.11])
    """

    _missing_diff = _MISSING
    _spread_kinds = QUANTITY_KINDS

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None) -> None:
        self.kinds = kinds
        self.weights = weights

    def _rule(self, column: ColumnSummary) -> Rule:
        if column.field.is_category:
            return column.rule(Term(cap=1.0, missing=_MISSING))
        median, spread = median_and_spread(*column.distinct)
        return column.rule(Term(missing=_MISSING), last=Compress(median, _WIDTH * spread))


def median_and_spread(values: Floats, counts: Ints) -> tuple[float, float]:
    """Return the median of some distinct values, and the distance from it within which 3 in 4 of the others are."""
    if len(values) < 2:
        return float(values.sum()), abs(float(values.sum())) or 1.0
    median = np.quantile(values, 0.5, weights=counts, method="inverted_cdf")
    others = values != median  # or a column that is mostly 0 would have no spread
    spread = np.quantile(abs(values[others] - median), 0.75, weights=counts[others], method="inverted_cdf")
    return float(median), float(spread)
