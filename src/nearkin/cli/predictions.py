"""What `predict` does alike on one machine and on a cluster, where results come a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearkin.arrays import Flags, Floats
from nearkin.cli.fitting import make_distance, measured_by, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.cli.options import Texts
from nearkin.cli.parsing import is_number
from nearkin.cli.scoreboard import Scoreboard
from nearkin.cli.source import Source, finished, nan_as_null
from nearkin.files import Document
from nearkin.messages import NearkinError, counted, listing
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.table.series import read_column
from nearkin.table.targets import holds_numbers
from nearkin.waiting import working

_OUTCOMES_AT_ONCE = 1 << 23


def is_regression(values: pl.Series, rows: int, task: str) -> bool:
    """Tell whether the target of so many rows is a quantity, by the task or by the values that it takes."""
    if values.dtype.is_temporal():
        raise NearkinError(f"Column {values.name!r} holds dates or times. A target is a class or a number.")
    if task != "auto" or not values.dtype.is_numeric():
        return task == "regression"
    quantity = holds_numbers(read_column(values), rows)
    if not quantity and (classes := values.n_unique()) > 2:
        say(f"The {classes} numbers in {values.name!r} are read as classes. For a quantity, use --task regression.")
    return quantity


def make_predictor(job: Job, document: Document, regression: bool, k: int | None, rows: int) -> Any:
    """Return the unfitted model that the options ask for."""
    model = (KNeighborsRegressor if regression else KNeighborsClassifier)()
    model.set_params(metric=make_distance(job, document, str(model.metric)))
    return model.set_params(n_neighbors=neighbour_count(k, rows)) if k else model


def class_weights(job: Job, known: Source, texts: Texts, regression: bool) -> dict[Any, float] | str:
    """Read --class-weight, whose classes are spelled as in the file."""
    if regression:
        raise NearkinError("--class-weight is for classes, but the target is a quantity. Use --sample-weight.")
    if texts == ("balanced",):
        return "balanced"
    classes = known.distinct(str(job.options.target)).drop_nulls()
    by_spelling = dict(zip(known.spelled(classes, typed=False).cast(pl.String), classes, strict=True))
    weights = {}
    for label, _, number in (text.rpartition("=") for text in texts):
        if label not in by_spelling or not is_number(number):
            raise NearkinError(
                f"--class-weight takes CLASS=NUMBER or balanced. The classes are {listing(sorted(by_spelling))}."
            )
        weights[by_spelling[label]] = float(number)
    return weights


class Predictions:
    """Puts a model's results beside the queries' own cells, and keeps score where the true targets are at hand."""

    def __init__(self, job: Job, model: Any, fitted: Document, each_class: bool, coverage: float | None) -> None:
        self.job, self.model, self.fitted, self.each_class, self.coverage = job, model, fitted, each_class, coverage
        self.name, self.is_classifier = str(job.options.target), hasattr(model, "classes_")
        self.scoreboard = Scoreboard(model.baseline_)

    def _results(self, queries: Any) -> Iterator[Any]:
        """Yield the numbers or probabilities, and if they were asked for, the intervals or sets."""
        yield (self.model.predict_proba if self.is_classifier else self.model.predict)(queries)
        if self.coverage:
            yield (self.model.predict_set if self.is_classifier else self.model.predict_interval)(
                queries, self.coverage
            )

    def _blocks(self, asked: Source, measured: bool) -> Iterator[tuple[Any, ...]]:
        for part in asked.parts(_OUTCOMES_AT_ONCE // self.model.baseline_.size):
            with working("Predicting", measured=measured):
                results = finished(*self._results(measured_by(self.model.metric_, part)))
            yield from part.blocks(*results)

    def beside(self, asked: Source, measured: bool) -> Iterator[pl.DataFrame]:
        """Yield blocks of queries with the columns that are made of their results."""
        rows = 0
        for block, *own in self._blocks(asked, measured):
            truth = nan_as_null(block.values.get_column(self.name, default=pl.Series([None] * len(block))))
            added = (self._classes if self.is_classifier else self._numbers)(truth, *own)
            if (rows := rows + len(block)) == len(asked):
                say(f"Predicted {counted(rows, 'row')} from the {self.model.n_neighbors_:,} nearest.")
                for line in self.scoreboard.lines():
                    say(line)
            yield self.job.with_columns(block, *added)

    def _numbers(self, truth: pl.Series, predicted: Floats, intervals: Floats | None = None) -> list[pl.Series]:
        if truth.dtype.is_numeric():
            known, values = truth.is_not_null().to_numpy(), truth.drop_nulls().cast(pl.Float64).to_numpy()
            self.scoreboard.add_numbers(values, predicted[known], None if intervals is None else intervals[known])
        ends = [] if intervals is None else [pl.Series("low", intervals[:, 0]), pl.Series("high", intervals[:, 1])]
        return [pl.Series("predicted", predicted), *ends]

    def _classes(self, truth: pl.Series, shares: Floats, sets: Flags | None = None) -> list[pl.Series]:
        classes = pl.Series(self.name, self.model.classes_.tolist()).cast(self.fitted.values[self.name].dtype)
        if truth.count():
            known = truth.is_not_null().to_numpy()
            codes = {label: code for code, label in enumerate(classes.cast(truth.dtype, strict=False))}
            own = np.array([codes.get(label, -1) for label in truth.drop_nulls()])
            self.scoreboard.add_classes(own, shares[known], None if sets is None else sets[known])
        labels = self.fitted.spelled(classes, typed=False).cast(pl.String).to_numpy()
        added = [
            self.fitted.spelled(classes, self.job.typed)[shares.argmax(axis=1)].alias("predicted"),
            pl.Series("probability", shares.max(axis=1)),
        ]
        if sets is not None:
            added.append(pl.Series("possible", ["; ".join(labels[row]) for row in sets], pl.String))
        if self.each_class:
            added += [pl.Series(f"probability_{label}", own) for label, own in zip(labels, shares.T, strict=True)]
        return added
