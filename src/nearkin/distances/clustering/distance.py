"""The distance for clustering."""

import math
from collections.abc import Sequence
from typing import Any, Self

from nearkin.distances.base import Distance
from nearkin.distances.clustering.sample import Sample, sampled
from nearkin.distances.scales import reciprocal
from nearkin.distances.weights import Weights, given_weights
from nearkin.engine.plan import Term
from nearkin.features.summary import Observed, Rule, observe
from nearkin.rows import Rows
from nearkin.table import Kinds, Schema
from nearkin.table.compounds import COMPOUND_KINDS

_LEAST_MISMATCHES = 0.2  # share of the pairs; a rare label is no farther from the others than at this


class ClusterDistance(Distance):
    """A Euclidean distance on mixed columns, weighted by how clearly each shows groups. It is `metric="auto"`.

    Columns of noise get almost no weight, copies of a column share theirs, and long tails are compressed. All this is
    learned from up to 3,000 rows, whatever their order. Two random rows are about 1 apart.

    Args:
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: Factors for the learned weights, by column; a column with 0 is kept out of the learning too.
            "balanced" makes the weights equal.

    Attributes:
        weights_: Each column's share of the mean squared distance. They add up to 1.

    Examples:
        >>> birds = nk.datasets.load_penguins().drop("species", "island", "sex", "year")
        >>> weights = nk.ClusterDistance().fit(birds).weights_
        >>> max(weights, key=weights.get)
        'flipper_length_mm'
    """

    _spread_kinds = COMPOUND_KINDS

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None) -> None:
        self.kinds = kinds
        self.weights = weights

    def _summarize(self, rows: Rows, schema: Schema, y: Any, groups: Any) -> Sequence[Observed]:
        return observe(schema, rows.take(rows.sample()), None)

    def fit_columns(self, schema: Schema, columns: Sequence[Any]) -> Self:
        """Learn from a sample of what was observed."""
        # Imported here, as it loads SciPy, which the other distances do without.
        from nearkin.distances.clustering.weights import FLOOR, learn_weights

        weights = given_weights(self.weights, schema)
        columns = [column.on_its_scale() for column in columns if weights[column.field.name]]
        sample = sampled(columns)
        learned, steps = learn_weights(Sample.of(sample))
        rules = []
        for whole, column in zip(columns, sample, strict=True):
            name = column.field.name
            weights[name] *= 1.0 if isinstance(self.weights, str) else learned.get(name, FLOOR**2)
            rules.append(_rule(column.recoded(step) if (step := steps.get(name)) else column, whole))
        total = sum(weights.values())
        return self._freeze(schema, rules, {name: weight / total for name, weight in weights.items()})


def _rule(column: Observed, whole: Observed) -> Rule:
    """Give the column a mean term of 1. A missing value is as far from a value as two random values are."""
    if not column.field.is_category:
        return column.rule(Term(scale=reciprocal(math.sqrt(2) * column.std or whole.range), missing=1.0))
    mismatches = 1 - float(((column.distinct[1] / max(len(column.present), 1)) ** 2).sum())
    size = 1 / math.sqrt(max(mismatches, _LEAST_MISMATCHES))
    return column.rule(Term(scale=size, cap=size, missing=size * math.sqrt(mismatches)))
