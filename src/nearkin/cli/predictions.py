"""What `predict` does alike on one machine and on a cluster, where results come a block at a time."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from nearkin.arrays import Floats
from nearkin.cli.fitting import make_distance, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.source import Source
from nearkin.files import Document
from nearkin.messages import NearkinError
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.table.series import read_column
from nearkin.table.targets import holds_numbers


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


class Predictions:
    """Puts a model's results beside the queries' own cells, and keeps score where the true targets are at hand."""

    def __init__(self, job: Job, model: Any, fitted: Document, each_class: bool) -> None:
        self.job, self.model, self.fitted, self.each_class = job, model, fitted, each_class
        self.name, self.is_classifier = str(job.options.target), hasattr(model, "classes_")
        self.method = model.predict_proba if self.is_classifier else model.predict
        self.rows, self.scored, self.total = 0, 0, 0.0

    def beside(self, asked: Source, results: Any) -> Iterator[pl.DataFrame]:
        """Yield blocks of queries with the columns that are made of what `method` gave for them."""
        for block, result in asked.blocks(results):
            truth = block.values.get_column(self.name, default=pl.Series(dtype=pl.Null))
            added = (self._classes if self.is_classifier else self._numbers)(result, truth)
            self.rows += len(block)
            if self.rows == len(asked):
                self._tell()
            yield self.job.with_columns(block, *added)

    def _count(self, scores: pl.Series) -> None:
        self.scored, self.total = self.scored + len(scores), self.total + float(scores.sum())

    def _numbers(self, result: Floats, truth: pl.Series) -> list[pl.Series]:
        predicted = pl.Series("predicted", result)
        if truth.dtype.is_numeric():
            self._count((predicted - truth).drop_nulls().drop_nans().abs())
        return [predicted]

    def _classes(self, result: Floats, truth: pl.Series) -> list[pl.Series]:
        classes = pl.Series(self.name, self.model.classes_.tolist()).cast(self.fitted.values[self.name].dtype)
        winners = result.argmax(axis=1)
        if truth.count():
            self._count((classes[winners].cast(truth.dtype, strict=False) == truth).filter(truth.is_not_null()))
        labels = self.fitted.spelled(classes, typed=False).to_list() if self.each_class else []
        return [
            self.fitted.spelled(classes, self.job.typed)[winners].alias("predicted"),
            pl.Series("probability", result.max(axis=1)),
            *(pl.Series(f"probability_{label}", shares) for label, shares in zip(labels, result.T, strict=False)),
        ]

    def _tell(self) -> None:
        """Say what was predicted, and how well."""
        say(f"Predicted {counted(self.rows, 'row')} from the {self.model.n_neighbors_:,} nearest.")
        if self.scored:
            mean, rows = self.total / self.scored, f"on the {counted(self.scored, 'row')} with a target"
            say(f"Accuracy {rows}: {mean:.1%}" if self.is_classifier else f"Mean absolute error {rows}: {mean:.4g}")
