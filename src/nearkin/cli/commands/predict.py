"""`nearkin predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.options import File, Scheduler, Task, option
from nearkin.messages import check_choice

if TYPE_CHECKING:
    import polars as pl

    from nearkin.cli.job import Job
    from nearkin.files import Document


def predict(
    job: "Job",
    file: File,
    query: Annotated[
        str | None, option("--query", "FILE", "Rows to predict. By default, those of FILE that have no target.")
    ] = None,
    k: Annotated[int | None, option("-k", "N", "How many rows vote. By default, the best number.", min=1)] = None,
    task: Task = "auto",
    probabilities: Annotated[bool, option("--probabilities", None, "Add a column for each class.")] = False,
    explain: Annotated[Path | None, option("--explain", "FILE", "Write the rows behind each prediction.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Predict a class or a number from the nearest rows.

    The result is the query's own cells with a column `predicted`, and for classes its `probability`. The distance
    is learned from the target, unless --metric names another.

    \b
    Example:
      nearkin predict known.csv --query new.csv --target diagnosis --id patient -o predicted.csv
    """
    from nearkin.files import check_output, write_table

    check_choice("task", task, ["auto", "classification", "regression"])
    if job.options.target is None:
        raise ValueError("Name the column to predict with --target.")
    if scheduler:
        from nearkin.cli.scheduler import commands

        return commands.predict(job, scheduler, file, query, k, task, probabilities, explain)
    documents = job.read(file, *filter(None, [query]), tables=[explain])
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


def _without_target(job: "Job", document: "Document") -> "Document":
    from nearkin.cli.fitting import targets
    from nearkin.cli.results import nothing_to_predict

    unknown = targets(job, document).is_null()
    if not unknown.any():
        raise nothing_to_predict(document)
    return replace(document, cells=document.cells.filter(unknown), values=document.values.filter(unknown))


def _fit(job: "Job", document: "Document", k: int | None, task: str) -> Any:
    from nearkin.cli.fitting import lesson
    from nearkin.cli.results import is_regression, make_predictor
    from nearkin.cli.waiting import working

    rows, target, groups = lesson(job, document)
    model = make_predictor(job, document, is_regression(target, len(rows), task), k, len(rows))
    with working("Learning", measured=False):
        model.fit(rows, target, groups)
    job.tell_kinds(document, model.metric_.kinds_)
    return model


def _predict(job: "Job", model: Any, fitted: "Document", asked: "Document", each_class: bool) -> "pl.DataFrame":
    from nearkin.cli.fitting import check_columns
    from nearkin.cli.results import Predictions
    from nearkin.cli.waiting import working

    check_columns(model.metric_, fitted, asked)
    predictions = Predictions(job, model, fitted, each_class)
    with working("Predicting"):
        result = predictions.beside(asked, predictions.method(asked.values))
    predictions.tell()
    return result


def _explain(job: "Job", model: Any, fitted: "Document", whole: "Document", asked: "Document", path: Path) -> Any:
    """Return the neighbours behind each prediction, under their labels and with their own target cells."""
    from nearkin.cli.fitting import targets
    from nearkin.cli.waiting import working
    from nearkin.files import holds_types

    typed, known = holds_types(path), targets(job, fitted).is_not_null()
    with working("Explaining"):
        lines = model.explain(asked.values)
    queries = job.labels(whole, typed) if asked is whole else job.labels(whole, typed).filter(~known)
    return lines.with_columns(
        query=queries[lines["query"]],
        neighbor=job.labels(fitted, typed).filter(known)[lines["neighbor"]],
        target=fitted.own(known.name, typed).filter(known)[lines["neighbor"]],
    )
