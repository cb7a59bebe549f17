"""The distance for clustering."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nearkin.distances.base import Distance
from nearkin.distances.clustering.evidence import links, smooth_rivals, valleys
from nearkin.distances.clustering.mixture import Mixture
from nearkin.distances.clustering.sample import Sample, sampled
from nearkin.distances.clustering.tails import Tails
from nearkin.distances.scales import reciprocal
from nearkin.distances.weights import Weights, given_weights
from nearkin.engine.plan import Term
from nearkin.features.recode import Compress
from nearkin.features.summary import Observed, Rule, observe
from nearkin.rows import Rows
from nearkin.table import Kinds, Name, Schema

_FLOOR = 0.01  # the weight of a column without groups, beside 1 for as much variance between groups as within
_LABEL_FACTOR = 0.7  # a mode fits its rows worse than a mean does, so a split on a category seems to gain more
_VALLEY_FACTOR = 6.0  # makes the area of a valley comparable to a correlation
_LEAST_MISMATCHES = 0.2  # share of the pairs; a rare label is no farther from the others than at this
_RIVAL_FACTOR = 0.1
_FIRST_STEPS, _LAST_STEPS = 8, 3


class ClusterDistance(Distance):
    """A Euclidean distance on mixed columns, weighted by how clearly each shows groups. It is `metric="auto"`.

    Columns of noise get almost no weight, copies of a column share theirs, and long tails are drawn in. All this is
    learned from up to 3,000 rows, whatever their order. Two random rows are about 1 apart.

    Args:
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: Factors for the learned weights, by column; a column with 0 is kept out of the learning too.
            "balanced" makes the weights equal.

    Attributes:
        weights_: Each column's share of the mean squared distance. They add up to 1.
    """

    def __init__(self, *, kinds: Kinds = None, weights: Weights = None) -> None:
        self.kinds = kinds
        self.weights = weights

    def _summarize(self, rows: Rows, schema: Schema, y: Any, groups: Any) -> Sequence[Observed]:
        return observe(schema, rows.take(rows.sample()), None)

    def fit_columns(self, schema: Schema, columns: Sequence[Any]) -> Self:
        """Learn from a sample of what was observed."""
        weights = given_weights(self.weights, schema)
        columns = [column.on_its_scale() for column in columns if weights[column.field.name]]
        sample = sampled(columns)
        learned, steps = _learn(Sample.of(sample))
        rules = []
        for whole, column in zip(columns, sample, strict=True):
            name = column.field.name
            weights[name] *= 1.0 if isinstance(self.weights, str) else learned.get(name, _FLOOR**2)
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


def _learn(sample: Sample) -> tuple[dict[Name, float], dict[Name, Compress | None]]:
    """Return the columns' weights, and the steps that draw in their tails."""
    if not sample.names:
        return {}, {}
    present, labels, count = sample.numbers.present, sample.labels, len(sample.numbers.values)
    tails, linked = Tails(sample.numbers), links(sample)

    cells = tails.cells(tails.forms_alone())
    peaked = np.append(valleys(cells, present), np.zeros(len(labels.present)))
    trust = np.where(smooth_rivals(cells, present, linked), _RIVAL_FACTOR, 1)
    support = np.maximum(trust * linked.support, peaked > 0)
    mixture = Mixture(cells, present, labels, support / linked.copies)
    memberships = mixture.seeded((trust * linked.strength + _VALLEY_FACTOR * peaked) / linked.copies + 1e-6)
    memberships = mixture.improved(memberships, _FIRST_STEPS)

    forms = tails.forms_within(memberships, support[:count])
    mixture = Mixture(tails.cells(forms), present, labels, support / linked.copies)
    weights = (support * mixture.separations(mixture.improved(memberships, _LAST_STEPS)) + _FLOOR) / linked.copies
    weights[count:] *= _LABEL_FACTOR
    rounded = [float(f"{weight:.3g}") for weight in weights]  # the last bits of a matrix product vary by machine
    return dict(zip(sample.names, rounded, strict=True)), dict(zip(sample.names, tails.steps(forms), strict=False))
