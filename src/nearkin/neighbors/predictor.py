"""What the classifier and the regressor share: fitting, voting, and changing the rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count, check_overlap, check_share
from nearkin.distances import Distance, LearnedDistance, Metric
from nearkin.distances.conventions import all_or_nothing, check_fitted
from nearkin.engine.runtime.layout import by_row
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import limited_to
from nearkin.features.summary import observe
from nearkin.messages import NearkinError, NearkinTypeError, Option, listing
from nearkin.neighbors.conformal import Calibration, calibrate
from nearkin.neighbors.elections import Election
from nearkin.neighbors.explanations import Explanation, named_causes
from nearkin.neighbors.search import Searcher
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.trend import MOST_CLASSES, Trend
from nearkin.neighbors.tuning import Validation, tune
from nearkin.neighbors.voters import Voters, payload_of
from nearkin.neighbors.votes import Voting, Weighting, resolve_weighting
from nearkin.rows import Parts, Rows, Targets, concatenated
from nearkin.rows.local import LocalIndex
from nearkin.rows.targets import base_of, positions_among
from nearkin.sources import in_memory, rows_of
from nearkin.table import Frame, Table, TableLike, Target, as_table, build_table
from nearkin.table.fields import require_rows


class Predictor(Searcher):
    """Indexes rows with their targets, chooses how they vote, and lets them."""

    _holds: ClassVar[str]
    _trend: Trend | None
    _calibration: Calibration | None

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        weights: Weighting = "auto",
        metric: Metric = "learned",
        adjust: bool | Literal["auto"] = "auto",
        min_overlap: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.adjust = adjust
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: TableLike, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the distance, index the rows, and choose how they vote.

        Rows of one group, such as a patient's visits, never predict each other during learning or tuning.
        Without `groups`, they are found from an identifier that repeats, or from the values that such rows repeat.
        A row's vote is multiplied by its `sample_weight`, and a row of weight 0 is left out.
        """
        given, rows = self._given_k(), rows_of(X)
        check_overlap(self.min_overlap)
        targets = Targets(rows, y, groups, self._holds, sample_weight)
        if targets.classes is not None:
            self.classes_ = targets.classes
        require_rows(len(rows))
        base = targets.base()
        with limited_to(self.n_jobs):
            self._fit_metric(rows, targets)
            voting = Voting.untuned(given or 1, self.weights, self.metric_, base, self._class_weights(base))
            self._fit_votes(rows, targets, voting)
        self.n_neighbors_, self.n_samples_fit_ = self._adjusted.k, len(rows)
        return self

    def _fit_votes(self, rows: Rows, targets: Targets, voting: Voting) -> None:
        distance, given = self.metric_, self._given_k()
        validation, payload, self._trend, trends = None, targets.payload, None, list[Floats]()
        if self._adjusts(targets.count):
            validation, table = self._validation(targets), targets.sample(distance.schema_)[0]
            self._trend, trends = validation.trends(_field_values(distance, table))
        build = partial(Voters, distance.plan_, not targets.count, self._trend)
        if self._trend:
            payload, (values, *trends) = rows.map(partial(_payload, distance), payload), trends
            build = partial(build, trend_values=values if rows.in_memory and len(values) == len(rows) else None)
        self._index = rows.index(distance.encode, build, payload)
        self._adjusted, self._plain, self._calibration, self._is_tuned = voting, voting, None, False
        if given and not validation and self._shard and not targets.has_groups(distance.schema_):
            return  # there is nothing to choose, and the shard has all that a later calibration needs
        whole = self._shard if self._shard and self._shard.row_weights is None else None
        validation = validation or self._validation(targets, whole)
        tuned = tune(validation, voting, [given] if given else validation.candidates(), trends, whole)
        self._adjusted, self._plain, self._is_tuned = tuned.voting, tuned.plain, True
        self._calibration = calibrate(tuned.voting, tuned.held_out, validation.target)

    @all_or_nothing
    def add(self, X: TableLike, y: Any, sample_weight: Any = None) -> Self:
        """Let further rows vote. They get the next positions. The distance, k and the adjustment stay as fitted."""
        index, table = self._local_index("add"), as_table(X)
        y, sample_weight = ([own] if np.isscalar(own) and len(table) == 1 else own for own in (y, sample_weight))
        if not len(features := self._encoder()(table)):
            return self
        targets = Targets(rows_of(table), y, None, self._holds, sample_weight)
        payload = np.array(targets.payload.take(None))
        if targets.classes is not None:
            classes, codes = targets.among(self.classes_)
            index, self.classes_ = self._with_classes(index, classes), classes
            payload = _recoded(payload, codes)
        elif self._trend:
            values, (low, high) = targets.values.take(None), self._adjusted.bounds
            self._adjusted = self._adjusted._replace(bounds=(min(low, values.min()), max(high, values.max())))
        self._index = index.with_rows(features, _payload(self.metric_, table, payload) if self._trend else payload)
        self.n_samples_fit_ += len(table)
        return self._with_new_base()

    @all_or_nothing
    def remove(self, positions: Any) -> Self:
        """Take the votes of the rows at these positions away. All other rows keep their positions."""
        self._remove(positions)
        return self._with_new_base()

    def _with_classes(self, index: LocalIndex, classes: NDArray[Any]) -> LocalIndex:
        if classes is self.classes_:
            return index
        if self._trend:
            new = listing(label for label in classes.tolist() if label not in self.classes_.tolist())
            raise NearkinError(f"The adjustment was learned without the class {new}. Fit again with all rows.")
        shard: Voters = self._shard
        assert shard.payload is not None
        payload = _recoded(shard.payload, positions_among(classes, self.classes_))
        return LocalIndex([shard.like(0, shard.features, payload, shard.alive)])

    def _with_new_base(self) -> Self:
        classes, shards = len(getattr(self, "classes_", ())), cast(list[Voters], self._index.gathered().shards)
        if not (totals := np.sum([shard.totals(classes) for shard in shards], axis=0))[-1]:
            raise NearkinError("That would leave no row with a vote.")
        changes: dict[str, Any] = {
            "base": (base := base_of(totals, classes)),
            "class_weights": self._class_weights(base),
        }
        self._adjusted, self._plain = self._adjusted._replace(**changes), self._plain._replace(**changes)
        known = self._calibration if self._is_tuned else None
        self._calibration = known and known._replace(voting=self._adjusted._replace(k=known.voting.k))
        return self

    def _class_weights(self, base: Floats) -> Floats | None:
        return None

    def _adjusts(self, classes: int) -> bool:
        if self.adjust not in ("auto", True, False):
            raise NearkinError(f"adjust must be 'auto', True or False, not {self.adjust!r}.")
        possible = isinstance(self.metric_, LearnedDistance) and classes <= MOST_CLASSES
        if self.adjust is True and not possible:
            raise NearkinError(
                Option("adjust", True), f" needs the learned distance, and at most {MOST_CLASSES} classes."
            )
        return bool(possible and self.adjust and classes != 1)

    def _validation(self, targets: Targets, whole: Voters | None = None) -> Validation:
        distance = self.metric_
        table, target = targets.sample(distance.schema_)
        has_learned = distance.needs_y and not isinstance(self.metric, FrozenEstimator)
        columns = observe(distance.schema_, table, target) if has_learned else None
        features = whole.features if whole else distance.encode(table)
        return Validation(distance, features, target, columns, self.min_overlap)

    @property
    def _shard(self) -> Any:
        return self._index.shard if isinstance(self._index, LocalIndex) else None

    @property
    def n_neighbors_(self) -> int:
        """The number of rows that vote: as chosen by `fit`, unless `n_neighbors` has been set since."""
        parameter, k = self._k
        if self.n_neighbors != parameter and not (k := self._given_k()):
            raise NearkinError(Option("n_neighbors", "auto"), " chooses the number while fitting. Call fit again.")
        return k

    @n_neighbors_.setter
    def n_neighbors_(self, k: int) -> None:
        self._k: tuple[Any, Any] = self.n_neighbors, k

    @property
    def targets_(self) -> NDArray[Any]:
        """The target of the row at each position."""
        targets = np.concatenate([shard.targets for shard in cast(list[Voters], self._index.gathered().shards)])
        return self.classes_[targets] if hasattr(self, "classes_") else targets

    @property
    def baseline_(self) -> Floats:
        """What would be predicted without looking at a row: each class's share of the fitted rows, or their mean."""
        return self._plain.base

    @property
    def weighting_(self) -> Weighting:
        """`weights`, with "auto" resolved."""
        return resolve_weighting(self.weights, self.metric_)

    def _default_k(self) -> int:
        check_fitted(self, "_index")
        return check_count("n_neighbors_", self.n_neighbors_)

    def _voting(self, X: TableLike | None, k: int | None = None) -> Voting:
        """Return how to vote on some queries. The trend knows the fitted rows' targets, so those get the plain vote."""
        k, weighting = self._checked_k(X, k), self.weighting_
        voting = self._plain if X is None or not self.adjust else self._adjusted
        smoothed = voting.adjustment or self.weights == "auto"
        return voting._replace(k=k, weighting=weighting, smoothing=voting.smoothing if smoothed else 0.0)

    def _elect(
        self, X: TableLike | None, voting: Voting, count: Callable[[Neighbors], Any], default: Any, spread: bool = False
    ) -> Parts[Any]:
        if X is not None and (X := rows_of(X)).in_memory:
            require_memory(2 * len(X) * default.nbytes, f"The results for {len(X):,} rows", "Ask for fewer at a time.")
        return self._search(X, Election(*self._poll(voting), voting.base.size, count, default, spread))

    def _poll(self, voting: Voting) -> tuple[Any, float, int, Trend | None]:
        """Return the first arguments of every `Poll`."""
        encoder, min_overlap = self._common()
        if not voting.adjustment:
            return encoder, min_overlap, voting.k, None
        return partial(_inputs, encoder, self.metric_), min_overlap, voting.k, self._trend

    def _outcomes(self, X: TableLike | None) -> Any:
        voting = self._voting(X)
        return self._elect(X, voting, voting.outcomes, voting.unaided).joined(np.empty((0, *voting.base.shape)))

    def outcomes_by_k(self, X: TableLike, ks: Sequence[int]) -> Floats:
        """Return the predicted numbers or probabilities by (query, k), for several k from one search."""
        votings, widest = [self._voting(X, k) for k in ks], self._voting(X, max(ks))
        default = np.array([widest.unaided] * len(ks))
        return self._elect(X, widest, partial(_outcomes_of_each, votings), default).reduce(concatenated)

    def _covering(self, X: TableLike, coverage: float) -> Any:
        """Return the intervals or the sets of classes."""
        check_share("coverage", coverage)
        if X is None:
            raise NearkinTypeError("Intervals and sets are for new rows. Pass a table, not None.")
        calibration = self._calibrated(voting := self._voting(X))
        limits = calibration.limits(coverage)
        default = calibration.around(limits, voting.unaided[None], np.sqrt([calibration.mean_square]))
        found = self._elect(X, voting, partial(calibration.predict, limits), default[0], spread=True)
        return found.joined(default[:0])

    def _calibrated(self, voting: Voting) -> Calibration:
        if self._calibration is None:
            shard: Voters = self._shard
            kept = (shard.slots >= 0) & (True if shard.alive is None else shard.alive)
            weights = None if shard.row_weights is None else shard.row_weights[kept]
            target = Target(shard.targets[kept], voting.base.size * voting.base.ndim, None, weights)
            validation = Validation(self.metric_, shard.features[kept], target, None, self.min_overlap)
            with limited_to(self.n_jobs):
                self._calibration = calibrate(voting, list(validation.neighbors(voting.k)), target)
        then = self._calibration.voting
        if (then.k, then.weighting, then.adjustment) != (voting.k, voting.weighting, voting.adjustment):
            raise NearkinError("The errors were measured under other parameters than are set now. Call fit again.")
        return self._calibration

    def explain(self, rows: TableLike) -> Frame:
        """Return the votes behind each prediction, as a table with one line for each neighbour or set of equal ones.

        Its columns are `query` and `neighbor` (positions), `rank`, `distance`, `target`, `share` of the vote, and the
        `count` of equal rows. Lines with the neighbour -1 are the share that the fitted rows have as a whole.

        If neighbours are adjusted, a number also has its `adjusted` target, and a class the `adjustment` by which its
        share was multiplied. `adjusted_for` names the columns that did most to it.
        """
        voting, queries = self._voting(rows), rows_of(rows)
        if not queries.in_memory:
            raise NearkinTypeError("explain builds its table in memory, so it takes no Dask table. compute() it first.")
        search = Explanation(*self._poll(voting), voting)
        lengths, lines = self._search(queries, search).reduce(concatenated)
        columns = {
            "query": np.repeat(np.arange(len(lengths)), lengths),
            "rank": np.arange(len(lines)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1,
        }
        columns |= {name: lines[name].copy() for name in ("neighbor", "distance", "target", "share", "count")}
        if voting.base.ndim:
            columns["target"] = self.classes_[columns["target"].astype(np.int64)]
        if voting.adjustment and self._trend:
            columns["adjustment" if voting.base.ndim else "adjusted"] = lines["adjusted"].copy()
            columns["adjusted_for"] = named_causes(lines["causes"], [field.name for field in self._trend.basis.fields])
        return build_table(columns, queries.head.frame_library)

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the classifier, or the R² of the regressor."""
        from sklearn.metrics import accuracy_score, r2_score  # slow to import

        predicted, y, sample_weight = map(in_memory, (self.predict(X), y, sample_weight))
        return float((accuracy_score if self._plain.base.ndim else r2_score)(y, predicted, sample_weight=sample_weight))


def _field_values(distance: Any, table: Table) -> Floats:
    """Return the values of the columns that a distance was learned from. One that got no weight may be absent."""
    by_name = table.matches_by_name(distance.schema_.names)
    fields = [field for field in distance.fields_ if not by_name or field.columns[0].name in table.names]
    values = dict(zip((field.name for field in fields), distance.schema_.values(table, fields), strict=True))
    return by_row([values.get(field.name, np.full(len(table), np.nan)) for field in distance.fields_])


def _inputs(encode: Callable[[Table], Floats], distance: Distance, table: Table) -> Floats:
    return np.hstack([encode(table), _field_values(distance, table)])


def _payload(distance: Distance, table: Table, targets: NDArray[Any]) -> Floats:
    return payload_of(targets, _field_values(distance, table))


def _recoded(payload: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """Give the classes in a payload other numbers."""
    if payload.ndim == 1:
        return codes[payload]
    return np.column_stack([codes[payload[:, 0].astype(np.int64)], payload[:, 1:]])


def _outcomes_of_each(votings: Sequence[Voting], found: Neighbors) -> Floats:
    return np.stack([voting.outcomes(found) for voting in votings], axis=1)
