"""Distances that are a weighted mean over the columns that two rows can be compared on."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from nearkin.checks import check_positive
from nearkin.distances.base import Distance
from nearkin.distances.scales import Scale, reciprocal, setting_of
from nearkin.distances.weights import Weights
from nearkin.engine.plan import ASYMMETRIC, BETWEEN, REACH, Term
from nearkin.features.summary import ColumnSummary, Rule
from nearkin.messages import check_choice
from nearkin.table import Kinds, Schema, per_column
from nearkin.table.compounds import QUANTITY_KINDS


class Gower(Distance):
    """Gower's (1971) distance: the mean of mismatches and of differences over the range, each at most 1.

    Args:
        ordinal: How levels are compared: by their "codes", their average "rank", or as "podani" (1999) does.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A mapping by column, a sequence, or "balanced".
        scale: What a difference is divided by, for all columns or as a mapping by column.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.Gower().fit(table).condensed(table).round(2)
        array([0.62, 0.5 , 0.88])
    """

    _averaged = True

    def __init__(
        self,
        *,
        ordinal: Literal["codes", "rank", "podani"] = "codes",
        kinds: Kinds = None,
        weights: Weights = None,
        scale: Scale = "range",
    ) -> None:
        self.ordinal = ordinal
        self.kinds = kinds
        self.weights = weights
        self.scale = scale

    def _power(self) -> float:
        check_choice("ordinal form", self.ordinal, ["codes", "rank", "podani"])
        return 1.0

    def _rule(self, column: ColumnSummary) -> Rule:
        kind = column.field.kind
        if column.field.is_category:
            return column.rule(Term(ASYMMETRIC, cap=1.0) if kind == "asymmetric" else Term(cap=1.0))
        if kind == "ordinal" and self.ordinal == "podani":
            return _podani_rule(column)
        return self._scaled_diff(column.ranked() if kind == "ordinal" and self.ordinal == "rank" else column, cap=1.0)


def _podani_rule(column: ColumnSummary) -> Rule:
    codes, counts = column.distinct
    below = np.cumsum(np.bincount(codes.astype(np.int64) + 1, counts, len(column.field.labels) + 1))
    widest = 1.0 + counts[1:-1].sum() if column.range else 0.0
    rule = column.rule(Term(BETWEEN, scale=reciprocal(widest), cap=1.0, extent=len(below)))
    return rule._replace(counts=tuple(below))


class EstabrookRogers(Distance):
    """One minus the similarity of Estabrook and Rogers (1966), which fades over some steps and is 0 beyond them.

    Args:
        step: The size of a step, for all columns or by column. By default, one level or a tenth of the range.
        reach: The most steps that are still similar, for all columns or by column. By default, one less than the
            range has. "paper" is two less; with `step=1` that is the setting of Lumijärvi et al. (2004).
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        weights: A mapping by column, a sequence, or "balanced".

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> nk.EstabrookRogers().fit(table).condensed(table).round(2)
        array([0.82, 0.5 , 0.97])
    """

    _averaged = True
    _spread_kinds = QUANTITY_KINDS

    def __init__(
        self,
        *,
        step: float | Mapping[Any, float] | None = None,
        reach: float | str | Mapping[Any, float | str] | None = None,
        kinds: Kinds = None,
        weights: Weights = None,
    ) -> None:
        self.step = step
        self.reach = reach
        self.kinds = kinds
        self.weights = weights

    def fit_columns(self, schema: Schema, columns: Sequence[ColumnSummary]) -> Self:
        """Fit on what was observed of each used column."""
        for what, setting in (("step", self.step), ("reach", self.reach)):
            if isinstance(setting, Mapping):
                per_column(what, setting, schema.names)
        return super().fit_columns(schema, columns)

    def _rule(self, column: ColumnSummary) -> Rule:
        name = column.field.name
        if column.field.is_category:
            return column.rule(Term(cap=1.0))
        step, reach = setting_of(column, self.step, None), setting_of(column, self.reach, None)
        if step is None:
            step = 1.0 if column.field.kind == "ordinal" else column.range / 10
        else:
            step = check_positive(f"The step of column {name!r}", step)
        per_step = reciprocal(step) if column.range else 0.0
        if isinstance(reach, str):
            check_choice("reach", reach, ["paper"])
        if reach is None or reach == "paper":
            reach = max(column.range * per_step - (1 if reach is None else 2), 0.0)
        reach = check_positive(f"The reach of column {name!r}", reach, zero=True)
        return column.rule(Term(REACH, scale=per_step, cap=1.0, extent=reach))
