"""`nearkin predict`."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.cli.fitting import check_columns, fit_arguments, with_target
from nearkin.cli.job import Job
from nearkin.cli.options import Texts
from nearkin.cli.predictions import Predictions, class_weights, is_regression, make_predictor
from nearkin.cli.source import Source
from nearkin.cli.waiting import working
from nearkin.files import check_output, holds_types, write_table
from nearkin.messages import NearkinError, check_choice


def run(
    job: Job,
    file: str,
    query: str | None,
    k: int | None,
    task: str,
    probabilities: bool,
    coverage: float | None,
    sample_weight: str | None,
    class_weight: Texts,
    no_adjust: bool,
    explain: Path | None,
    scheduler: str | None,
) -> None:
    """Write the queries' cells with their predictions."""
    check_choice("task", task, ["auto", "classification", "regression"])
    job.require_target()
    with job.on_cluster(scheduler):
        fitted, *queries = job.read(file, query, tables=[explain])
        known = with_target(job, fitted)
        if sample_weight:
            job.kinds[job.column(fitted, sample_weight).name] = "ignore"
        asked = queries[0] if queries else _without_target(job, fitted)
        job.expect(len(asked), asked.cells.width + 4)
        regression = is_regression(known.distinct(str(job.options.target)), len(known), task)
        model = make_predictor(job, fitted, regression, k, len(known))
        model.set_params(adjust=not no_adjust and "auto")
        if class_weight:
            model.set_params(class_weight=class_weights(job, known, class_weight, regression))
        with working("Learning", measured=False):
            model.fit(*fit_arguments(job, known), known.series(sample_weight) if sample_weight else None)
        job.tell_kinds(fitted, model.metric_.kinds_)
        check_columns(model.metric_, fitted, asked)
        if explain:
            check_output(explain, len(asked) * model.n_neighbors_, 9)
        predictions = Predictions(job, model, fitted, probabilities, coverage)
        if explain:
            with working("Explaining", measured=not scheduler):
                write_table(_explanations(job, model, known, asked, holds_types(explain)), explain)
        blocks = predictions.beside(asked, measured=not scheduler)
        job.write(blocks, len(asked))
        deque(blocks, maxlen=0)  # a terminal shows only the first block, and the score is that of all


def _without_target(job: Job, fitted: Source) -> Source:
    if not len(unknown := fitted.having(str(job.options.target), present=False)):
        raise NearkinError(
            f"Every row of {fitted.name} has a target. Name the rows to predict with --query, "
            "or test the predictions with `nearkin compare`."
        )
    return unknown


def _explanations(job: Job, model: Any, known: Source, asked: Source, typed: bool) -> Iterator[pl.DataFrame]:
    """Yield the votes behind each prediction, under the rows' labels and with targets as the file spells them."""
    job.labels(known)  # which must be there
    target = str(job.options.target)
    names, cells = known.look_up(job.options.id, typed), known.look_up(target, typed)
    for (block,) in asked.blocks():
        lines = model.explain(block.values)
        found, is_row = lines["neighbor"].clip(0).to_numpy(), lines["neighbor"] >= 0
        if hasattr(model, "classes_"):
            targets: Any = known.spelled(lines["target"].cast(known.values[target].dtype).alias(target), typed)
        else:  # equal rows show their mean
            targets = lines["target"] if typed else pl.when(count=1).then(cells(found)).otherwise(lines["target"])
        queries = job.labels(block, typed)[lines["query"]]
        yield lines.with_columns(query=queries, neighbor=pl.when(is_row).then(names(found)), target=targets)
