"""The learned distance."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, draw_seed
from nearkin.distances.base import Distance
from nearkin.distances.learned.profiles import CodeAndProfile, outcomes
from nearkin.distances.weights import Weights, given_weights
from nearkin.engine import pairwise
from nearkin.features.summary import Observed, Rule, observe
from nearkin.messages import check_choice
from nearkin.rows import Rows, Targets
from nearkin.table import Kinds, Schema
from nearkin.table.compounds import COMPOUND_KINDS

_SAMPLE = 20_000
_NEGLIGIBLE = 0.1  # a column whose term can't be more hardly moves a vote, and is left out


class LearnedDistance(Distance):
    """A sum of terms by column, under which rows' targets are best predicted by votes of exp(-distance).

    Numbers and levels are put on a rising curve that stretches them where the target changes. Categories are
    compared as a mismatch and by the mean targets of their rows. Weights and curves come from up to 20,000 rows.

    Args:
        target: Whether y holds "classes" or "numbers". "auto" takes fractions, or many distinct whole numbers,
            for numbers. The classifier and regressor know which they have.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: Factors for the learned weights, by column; a column with 0 is kept out of the learning too.
            "balanced" keeps the curves and profiles, and makes the weights equal.
        n_steps: The number of steps of the descent.
        random_state: The seed for the sample and the descent.

    Attributes:
        weights_: The learned weight of each column: what it adds to the distance between two fitted rows, on average.
        fields_: The columns that it was learned from, including those whose weight came out as 0.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> weights = nk.LearnedDistance().fit(X, y).weights_
        >>> max(weights, key=weights.get)
        'island'
    """

    needs_y = True
    weighting = "softmax"
    _spread_kinds = COMPOUND_KINDS

    def __init__(
        self,
        *,
        target: Literal["auto", "classes", "numbers"] = "auto",
        kinds: Kinds = None,
        weights: Weights = None,
        n_steps: int = 70,
        random_state: Any = 0,
    ) -> None:
        self.target = target
        self.kinds = kinds
        self.weights = weights
        self.n_steps = n_steps
        self.random_state = random_state

    def _power(self) -> float:
        return 1.0

    def _summarize(self, rows: Rows, schema: Schema, y: Any, groups: Any) -> Sequence[Observed]:
        check_choice("target", self.target, ["auto", "classes", "numbers"])
        targets = y if isinstance(y, Targets) else Targets(rows, y, groups, self.target)
        return observe(schema, *targets.sample(schema))

    def fit_columns(self, schema: Schema, columns: Sequence[Any]) -> Self:
        """Learn from a sample of what was observed."""
        from nearkin.distances.learned.rules import learn_rules  # loads SciPy, which the other distances do without

        weights, target = given_weights(self.weights, schema), columns[0].target
        assert target is not None
        columns = [column for column in columns if weights[column.field.name]]
        rng = np.random.default_rng(draw_seed(self.random_state))
        rows = rng.permutation(len(target.values))[:_SAMPLE]
        rules = learn_rules(
            [column.on_its_scale() for column in columns], target, rows, check_count("n_steps", self.n_steps), rng
        )

        largest_terms = [sum(term.scale for term in rule.terms) for rule in rules]
        balanced = isinstance(self.weights, str)
        for at, (rule, column) in enumerate(zip(rules, columns, strict=True)):
            mean = self._sampled_mean_term(rule, column.values[rows])
            if largest_terms[at] < min(_NEGLIGIBLE, max(largest_terms)) and not balanced:
                weights[rule.field.name] = 0.0
            else:
                weights[rule.field.name] *= 1.0 if balanced else mean
                rules[at] = rule._replace(terms=tuple(term._replace(weight=1 / mean) for term in rule.terms))
        self.fields_ = [column.field for column in columns]
        return self._freeze(schema, rules, weights)

    def _sampled_mean_term(self, rule: Rule, shuffled: Floats) -> float:
        features = rule.features(shuffled).T.astype(np.float64, order="C")
        terms = pairwise.paired(self._plan([rule], {}), features, np.roll(features, 1, axis=0))
        return max(float(terms.mean()), 1e-9)

    def unaware_of(self, rows: Ints, columns: Sequence[Observed]) -> Self:
        """Return the distance with profiles that leave these rows out. The few weights barely know any one row."""
        values, target = {column.field.name: column.values for column in columns}, columns[0].target
        assert target is not None
        others, fair = np.delete(np.arange(len(target.values)), rows), copy.copy(self)
        results, fair.rules_ = outcomes(target)[:, others], list(self.rules_)
        for at, rule in enumerate(self.rules_):
            if isinstance(step := rule.steps[-1], CodeAndProfile) and len(rule.terms) > 1:
                step = CodeAndProfile.of(step.profiler, values[rule.field.name][others], results)
                fair.rules_[at] = rule._replace(steps=(step,))
        return self if all(a is b for a, b in zip(fair.rules_, self.rules_, strict=True)) else fair
