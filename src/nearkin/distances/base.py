"""What all distances share: fitting, encoding rows, and the ways to ask for distances."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from contextvars import copy_context
from itertools import starmap, takewhile
from typing import Any, ClassVar, Literal, Self

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.distances.joint import joint_rule, mean_joint_term
from nearkin.distances.parameters import Parameters
from nearkin.distances.scales import Scale, check_scale, scaled, setting_of
from nearkin.distances.weights import Weights, balanced_weights, by_column, given_weights, mean_term
from nearkin.engine import pairwise
from nearkin.engine.plan import CYCLIC, SCALED, Plan, Term
from nearkin.engine.runtime.layout import all_within, as_rows, by_row
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import limited_to, run_blocks
from nearkin.features.summary import ColumnSummary, Observed, Rule
from nearkin.messages import NearkinError, Option
from nearkin.rows import Rows, Targets
from nearkin.sources import rows_of
from nearkin.table import Field, Frame, Kinds, Name, Schema, TableLike, as_table, build_table
from nearkin.table.compounds import QUANTITY_KINDS, Compound
from nearkin.table.fields import LARGEST
from nearkin.table.targets import ContinuousTargetError

MOST_CLASSES = 1000
_LONG_TABLE = 20_000
_CHUNK_DISTANCES = 1 << 23


def _is_mismatch(rule: Rule) -> bool:
    term, *others = rule.terms
    return rule.field.is_category and not (rule.steps or others) and term.form == SCALED and term.scale >= term.cap


def _paired(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    if len(left) != len(right):
        raise NearkinError(
            f"Paired tables need the same number of rows, not {len(left)} and {len(right)}. "
            "For every row against every row, use pairwise."
        )
    return left, right


class Distance(Parameters):
    """A term for each column, combined by sum or maximum, then finished. A subclass gives each column's `_rule`.

    Attributes:
        kinds_: The kind of each column, by name or position. A location or an interval stands for its two columns.
        weights_: The weight of each column that is not ignored.
        schema_: The fitted columns.
        rules_: How each column of positive weight becomes features, in the order of the features.
        plan_: What the engine runs on those features.

    Examples:
        >>> table = {"age": [20, 30, 60], "ward": ["a", "b", "a"]}
        >>> distance = nk.Gower().fit(table)
        >>> distance.pairwise({"age": [40], "ward": ["a"]}, table)
        array([[0.25 , 0.625, 0.25 ]])
    """

    needs_y: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = True
    weighting: ClassVar[Literal["uniform", "softmax"]] = "uniform"  # of the neighbours' votes, unless the user chooses
    _averaged: ClassVar[bool] = False
    _published_scale: ClassVar[str | None] = "range"
    _missing_diff: ClassVar[float] = 1.0  # of a joint term
    _spread_kinds: ClassVar[frozenset[str]] = frozenset()  # which are compared part by part, not by a joint term
    _infers_compounds: ClassVar[bool] = True

    kinds: Kinds
    weights: Weights
    scale: Scale

    def _power(self) -> float:
        """Check the parameters, and return the power to which differences are raised."""
        return 1.0 if self._averaged else 2.0

    def _rule(self, column: ColumnSummary) -> Rule:
        """Learn how a column is compared."""
        raise NotImplementedError

    def _joint_rule(self, column: ColumnSummary) -> Rule:
        """Learn how a cycle, a location, an interval, a set or a text is compared."""
        like = Term(cap=1.0) if self._averaged else Term(missing=self._missing_diff)
        scale = setting_of(column, getattr(self, "scale", self._published_scale), self._published_scale)
        return joint_rule(column, scale, like, getattr(self, "gamma", 0.5))

    def _scaled_diff(self, column: ColumnSummary, cap: float = math.inf, missing: float = 0.0) -> Rule:
        column, factor = scaled(column, self.scale, self._published_scale)
        return column.rule(Term(scale=factor, cap=cap, missing=missing))

    @all_or_nothing
    def fit(self, X: TableLike, y: Any = None, groups: Any = None) -> Self:
        """Learn the kinds, ranges, labels and weights of a table, and freeze them.

        Some distances need a target y. Only the learned one uses `groups`, to keep rows from learning from their own.
        """
        self._power()
        rows = rows_of(X)
        return self._fit_schema(rows, self._suited(rows.fit_schema(self.kinds)), y, groups)

    def for_centres(self, X: TableLike, y: Any = None) -> Self:
        """Return the distance, or if it has inferred kinds that no mean exists for, one with plain columns instead."""
        inferred = [own for own in self.schema_.compounds if own.is_inferred and not own.spread]
        return self.unfitted()._fit_schema(rows_of(X), self.schema_.without(inferred), y, None) if inferred else self

    def _suited(self, schema: Schema) -> Schema:
        """Say how each compound is compared. An inferred one gives way to options that name one of its columns."""
        if not schema.compounds:
            return schema
        inferred = [own for own in schema.compounds if own.is_inferred]
        if not self._infers_compounds:
            return schema.without(inferred, cuts=False)
        if "text" in self._spread_kinds and (texts := [own.name for own in schema.compounds if own.kind == "text"]):
            raise NearkinError(
                f"{type(self).__name__} can't compare the text in column {texts[0]!r}. Use ",
                Option("metric", "gower"),
                ", or make it a category with ",
                Option("kinds", {texts[0]: "nominal"}),
                ".",
            )
        options = [self.weights, getattr(self, "scale", None)]
        listed: list[Any] = [given for given in options if np.iterable(given) and not isinstance(given, str)]
        named = {name for given in listed for name in (given.keys() if hasattr(given, "keys") else schema.names)}
        apart = QUANTITY_KINDS & self._spread_kinds
        plain = [own for own in inferred if own.kind in apart or named.intersection(own.names) - {own.name}]
        return schema.without(plain).spreading(self._spread_kinds)

    def _fit_schema(self, rows: Rows, schema: Schema, y: Any, groups: Any) -> Self:
        if self.needs_y and y is None:
            raise NearkinError(
                f"{type(self).__name__} requires y to be passed, but the target y is None: use fit(X, y)."
            )
        return self.fit_columns(schema, self._summarize(rows, schema, y, groups))

    def _summarize(self, rows: Rows, schema: Schema, y: Any, groups: Any) -> Sequence[ColumnSummary]:
        """Return what the distance learns from."""
        if not self.needs_y:
            return rows.summarize(schema)
        try:
            targets = y if isinstance(y, Targets) else Targets(rows, y, None, "classes")
        except ContinuousTargetError:
            targets = None
        if targets is None or not 0 < targets.count <= MOST_CLASSES:
            found = f"{targets.count:,}" if targets is not None and targets.count else "numbers"
            raise NearkinError(
                f"{type(self).__name__} needs y to hold up to {MOST_CLASSES:,} classes, not {found}. "
                "For a numeric target, use ",
                Option("metric", "learned"),
                ".",
            )
        return rows.summarize(schema, targets.values, targets.count)

    def unaware_of(self, rows: Ints, columns: Sequence[Observed]) -> Self:
        """Return the distance as it would be without some rows of the fitted columns, to judge it on them fairly."""
        others = np.delete(np.arange(columns[0].rows), rows)
        target = columns[0].target and columns[0].target.take(others)
        rest = [Observed(column.field, column.values[others], target) for column in columns]
        return self.unfitted().fit_columns(self.schema_, rest)

    def fit_columns(self, schema: Schema, columns: Sequence[ColumnSummary]) -> Self:
        """Fit on what was observed of each used column."""
        self._power()
        self._check_scales(schema)
        weights = given_weights(self.weights, schema)
        for column in columns:
            checked = weights[column.field.name] and not self.takes_missing
            if checked and (isinstance(column.field, Compound) or column.has_missing):
                self._check_missing(column.field.name, column.values)
        rules = [
            self._joint_rule(column) if isinstance(column.field, Compound) else self._rule(column.on_its_scale())
            for column in columns
            if weights[column.field.name]
        ]
        if isinstance(self.weights, str):
            weights = balanced_weights(
                {rule.field.name: self._mean_term(rule, column) for rule, column in zip(rules, columns, strict=True)}
            )
        return self._freeze(schema, rules, weights)

    def _freeze(self, schema: Schema, rules: Sequence[Rule], weights: dict[Name, float]) -> Self:
        # Mismatches come first, so that their sum is exact whichever columns they are in.
        rules = [rule for rule in rules if weights[rule.field.name]]
        self.rules_ = sorted(rules, key=lambda rule: (rule.terms[0].form >= CYCLIC, not rule.field.is_category))
        self.plan_ = self._plan(self.rules_, weights)
        self.schema_, self.kinds_, self._weights = schema, schema.kinds(inferred=True), weights
        self.weights_: dict[Name, float] = {}
        for name, weight in weights.items():
            self.weights_[schema.owners[name]] = self.weights_.get(schema.owners[name], 0.0) + weight
        schema.describe_to(self)
        return self

    @property
    def columns_(self) -> list[Field]:
        """The plain fields of the columns that count, in the order of their features."""
        return list({own.name: own for rule in self.rules_ for own in rule.field.columns}.values())

    def _plan(self, rules: Sequence[Rule], weights: Mapping[Name, float]) -> Plan:
        terms, counts = list[Term](), list[float]()
        for rule in rules:
            weight = weights.get(rule.field.name, 1.0)
            terms += [term._replace(weight=term.weight * weight, offset=len(counts)) for term in rule.terms]
            counts += rule.counts
        return Plan.of(terms, self._power(), self._averaged, counts, len(list(takewhile(_is_mismatch, rules))))

    def _check_scales(self, schema: Schema) -> None:
        scale = getattr(self, "scale", None)
        if not isinstance(scale, Mapping):
            return check_scale("scale", scale)
        for name, chosen in by_column("scale", scale, schema).items():
            check_scale(f"scale for column {name!r}:", chosen)

    def _check_missing(self, name: Name, values: Floats) -> None:
        if not self.takes_missing and np.isnan(values).any():
            raise NearkinError(
                f"Column {name!r} has a missing value (NaN) in row {np.isnan(values).nonzero()[0][0]}, for which "
                f"{type(self).__name__} is undefined. Use ",
                Option("metric", "gower"),
                ", or fill them with ",
                Option("KNNImputer"),
                ".",
            )

    def _mean_term(self, rule: Rule, column: ColumnSummary) -> float:
        if isinstance(column.field, Compound):
            return mean_joint_term(self._plan([rule], {}), column.values)
        if rule.field != column.field:
            column = column.as_own_numbers() or column
        values, counts = column.distinct
        return mean_term(self._plan([rule], {}), rule, values, counts, column.rows)

    def encode(self, X: TableLike, *, owner: str | None = None) -> Floats:
        """Return a table as the engine's rows of features. Errors speak of the `owner`, if there is one."""
        return self._encode(X, owner, copy=True)

    def encode_columns(self, columns: Sequence[Observed]) -> Floats:
        """Return the rows of features for columns that have been read already."""
        values = {column.field.name: column.values for column in columns}
        return by_row([feature for rule in self.rules_ for feature in rule.features(values[rule.field.name])])

    def _encode(self, X: TableLike, owner: str | None = None, copy: bool = False) -> Floats:
        """Encode a table. Unless told to copy, the result may be the caller's own array."""
        check_fitted(self, "plan_")
        table, width = as_table(X), len(self.plan_.terms)
        require_memory(16 * len(table) * width, f"{len(table):,} rows of {width:,} features", "Use fewer at a time.")
        if (floats := table.floats) is not None and self._are_features(floats):
            return floats.astype(np.float64, order="C") if copy else as_rows(floats)
        all_values = self.schema_.values(table, [rule.field for rule in self.rules_], owner or type(self).__name__)
        pending = list(zip(self.rules_, all_values, strict=True))

        def features_of(rule: Rule, values: Floats) -> Floats:
            self._check_missing(rule.field.name, values)
            return rule.features(values)

        recoded = len(table) >= _LONG_TABLE and any(rule.steps for rule in self.rules_)
        columns = run_blocks(lambda pair: features_of(*pair), pending) if recoded else starmap(features_of, pending)
        return by_row([values for features in columns for values in features])

    def _are_features(self, floats: Floats) -> bool:
        """Tell whether an array needs no encoding, and has no missing or extreme value that needs checking."""
        return (
            floats.shape[1] == len(self.rules_) == len(self.schema_.fields)
            and all(
                (rule.field.kind, rule.field.unit) == ("quantitative", "number")
                and not (rule.steps or rule.field.cycle)
                for rule in self.rules_
            )
            and all_within(floats, LARGEST)
        )

    def _encode_both(self, a: TableLike, b: TableLike | None, copy: bool = False) -> tuple[Floats, Floats]:
        rows = self._encode(a, copy=copy)
        return rows, rows if b is None or b is a else self._encode(b, copy=copy)

    def pairwise(self, a: TableLike, b: TableLike | None = None, *, n_jobs: int | None = None) -> Floats:
        """Return the matrix of distances from the rows of a to those of b, or of a. NaN is nothing to compare."""
        with limited_to(n_jobs):
            left, right = self._encode_both(a, b)
            return pairwise.matrix(self.plan_, left, right)

    def condensed(self, a: TableLike, *, n_jobs: int | None = None) -> Floats:
        """Return the distance between each two rows, in the order of SciPy's `pdist`."""
        with limited_to(n_jobs):
            rows = self._encode(a)
            return pairwise.condensed(self.plan_, rows)

    def paired(self, a: TableLike, b: TableLike, *, n_jobs: int | None = None) -> Floats:
        """Return the distance from each row of a to the row of b at the same position."""
        with limited_to(n_jobs):
            left, right = _paired(*self._encode_both(a, b))
            return pairwise.paired(self.plan_, left, right)

    def chunks(
        self, a: TableLike, b: TableLike | None = None, *, size: int | None = None, n_jobs: int | None = None
    ) -> Iterator[Floats]:
        """Yield the matrix of `pairwise` from top to bottom, `size` rows at a time (by default, about 64 MB)."""
        with limited_to(n_jobs):
            left, right = self._encode_both(a, b, copy=True)  # the tables may change meanwhile
            context = copy_context()  # so that the limit holds while a chunk is made, and not between chunks
        if size is not None and operator.index(size) < 1:
            raise NearkinError(f"A chunk's size must be at least 1 row, not {size}.")
        size = size or max(1, _CHUNK_DISTANCES // max(1, len(right)))
        chunks = pairwise.chunks(self.plan_, left, right, size)
        return (context.run(next, chunks) for _ in range(0, len(left), size))

    def explain(self, a: TableLike, b: TableLike) -> Frame | Floats:
        """Return each column's part of the distance between paired rows, as a table of a's type.

        Either side may be one row, such as a dict, which is then compared with every row of the other.
        A row adds up to its distance, which is shared out in proportion to the columns' terms. A column that
        couldn't be compared has a part of 0, and a pair with nothing to compare is all NaN.
        """
        tables = as_table(a), as_table(b)
        table = tables[1] if len(tables[0]) == 1 != len(tables[1]) or tables[0].native is not a else tables[0]
        left, right = self._encode_both(*tables)
        parts = self.parts(*(np.broadcast_arrays(left, right) if 1 in map(len, tables) else _paired(left, right)))
        return build_table(parts, table.library, table if len(table) == len(next(iter(parts.values()))) else None)

    def parts(self, left: Floats, right: Floats) -> dict[Name, Floats]:
        """Return the columns of `explain` for paired rows of features."""
        left, right = as_rows(left), as_rows(right)
        distances, p = pairwise.paired(self.plan_, left, right), self.plan_.p
        sizes, at = np.empty((len(self.rules_), len(left))), 0
        for size, rule in zip(sizes, self.rules_, strict=True):
            features = slice(at, at := at + len(rule.terms))
            size[:] = pairwise.paired(self._plan([rule], {}), left[:, features].copy(), right[:, features].copy())
        weights = np.array([[self._weights[rule.field.name]] for rule in self.rules_])
        with np.errstate(invalid="ignore"):
            sizes = np.nan_to_num(sizes / np.fmax.reduce(sizes))  # relative to the largest, so no power overflows
            terms = weights * sizes**p if p < math.inf else (weights * sizes) == (weights * sizes).max(axis=0)
            parts = np.nan_to_num(terms / terms.sum(axis=0)) * distances
        by_name = dict.fromkeys(self.weights_, distances * 0)
        for rule, part in zip(self.rules_, parts, strict=True):
            owner = self.schema_.owners[rule.field.name]
            by_name[owner] = by_name[owner] + part
        return by_name

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=self.takes_missing, string=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=self.needs_y), input_tags=inputs)
