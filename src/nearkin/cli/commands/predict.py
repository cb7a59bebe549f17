"""`nearkin predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.cli.fitting import check_columns, lesson, targets
from nearkin.cli.job import Job
from nearkin.cli.predictions import Predictions, is_regression, make_predictor, nothing_to_predict
from nearkin.cli.waiting import working
from nearkin.files import Document, check_output, holds_types, write_table
from nearkin.messages import check_choice


def run(
    job: Job,
    file: str,
    query: str | None,
    k: int | None,
    task: str,
    probabilities: bool,
    explain: Path | None,
    scheduler: str | None,
) -> None:
    """Write the queries' cells with their predictions."""
    check_choice("task", task, ["auto", "classification", "regression"])
    job.require_target()
    if scheduler:
        from nearkin.cli.scheduler import commands

        return commands.predict(job, scheduler, file, query, k, task, probabilities, explain)
    documents = job.read(file, query, tables=[explain])
    fitted, asked = documents[0], documents[-1]
    if query is None:
        asked = _without_target(job, fitted)
    job.expect(len(asked), asked.cells.width + 2)
    model = _fit(job, fitted, k, task)
    if explain:
        check_output(explain, len(asked) * model.n_neighbors_, 6)
    result = _predict(job, model, fitted, asked, probabilities)
    if explain:
        write_table([_explain(job, model, fitted, documents[-1], asked, explain)], explain)
    job.write(result)


def _without_target(job: Job, document: Document) -> Document:
    unknown = targets(job, document).is_null()
    if not unknown.any():
        raise nothing_to_predict(document)
    return replace(document, cells=document.cells.filter(unknown), values=document.values.filter(unknown))


def _fit(job: Job, document: Document, k: int | None, task: str) -> Any:
    rows, target, groups = lesson(job, document)
    model = make_predictor(job, document, is_regression(target, len(rows), task), k, len(rows))
    with working("Learning", measured=False):
        model.fit(rows, target, groups)
    job.tell_kinds(document, model.metric_.kinds_)
    return model


def _predict(job: Job, model: Any, fitted: Document, asked: Document, each_class: bool) -> pl.DataFrame:
    check_columns(model.metric_, fitted, asked)
    predictions = Predictions(job, model, fitted, each_class)
    with working("Predicting"):
        result = predictions.beside(asked, predictions.method(asked.values))
    predictions.tell()
    return result


def _explain(job: Job, model: Any, fitted: Document, whole: Document, asked: Document, path: Path) -> Any:
    """Return the neighbours behind each prediction, under their labels and with their own target cells."""
    typed, known = holds_types(path), targets(job, fitted).is_not_null()
    with working("Explaining"):
        lines = model.explain(asked.values)
    queries = job.labels(whole, typed) if asked is whole else job.labels(whole, typed).filter(~known)
    return lines.with_columns(
        query=queries[lines["query"]],
        neighbor=job.labels(fitted, typed).filter(known)[lines["neighbor"]],
        target=fitted.own(known.name, typed).filter(known)[lines["neighbor"]],
    )
