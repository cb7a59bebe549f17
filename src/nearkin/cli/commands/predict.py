"""`nearkin predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.notes import counted, say
from nearkin.cli.options import File, Task, option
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
    documents = job.read(file, *filter(None, [query]), tables=[explain])
    fitted, asked = documents[0], documents[-1]
    if query is None:
        asked = _without_target(job, fitted)
    job.expect(len(asked), asked.cells.width + 2)
    model = _fit(job, fitted, k, task)
    if explain:
        check_output(explain, len(asked) * model.n_neighbors_, 6)
    added = _predict(job, model, fitted, asked, probabilities)
    if explain:
        write_table([_explain(job, model, fitted, documents[-1], asked, explain)], explain)
    job.write(job.with_columns(asked, *added))


def _without_target(job: "Job", document: "Document") -> "Document":
    from nearkin.cli.fitting import targets

    unknown = targets(job, document).is_null()
    if not unknown.any():
        raise ValueError(
            f"Every row of {document.name} has a target. Name the rows to predict with --query, "
            "or test the predictions with `nearkin compare`."
        )
    return replace(document, cells=document.cells.filter(unknown), values=document.values.filter(unknown))


def _fit(job: "Job", document: "Document", k: int | None, task: str) -> Any:
    from nearkin import KNeighborsClassifier, KNeighborsRegressor
    from nearkin.cli.fitting import lesson, make_distance, neighbour_count
    from nearkin.cli.waiting import working

    rows, target, groups = lesson(job, document)
    estimator = KNeighborsRegressor if _is_regression(target, task) else KNeighborsClassifier
    model = estimator(n_jobs=job.options.jobs)
    model.set_params(metric=make_distance(job, document, str(model.metric)))
    if k:
        model.set_params(n_neighbors=neighbour_count(k, len(rows)))
    with working("Learning", measured=False):
        model.fit(rows, target, groups)
    job.tell_kinds(document, model.metric_.kinds_)
    return model


def _is_regression(target: "pl.Series", task: str) -> bool:
    from nearkin.table import Target

    if target.dtype.is_temporal():
        raise ValueError(f"Column {target.name!r} holds dates or times. A target is a class or a number.")
    if task != "auto" or not target.dtype.is_numeric():
        return task == "regression"
    classes = Target.inferred(target, None, len(target)).classes
    if classes > 2 and 2 * classes <= len(target):
        say(f"The {classes} numbers in {target.name!r} are read as classes. For a quantity, use --task regression.")
    return not classes or 2 * classes > max(4, len(target))  # in a short table, even prices have few values


def _predict(job: "Job", model: Any, fitted: "Document", asked: "Document", each_class: bool) -> list["pl.Series"]:
    """Return the columns to add, and say how good they are if the true targets are at hand."""
    import polars as pl

    from nearkin.cli.fitting import check_columns
    from nearkin.cli.waiting import working

    check_columns(model.metric_, fitted, asked)
    name, is_classifier = str(job.options.target), hasattr(model, "classes_")
    with working("Predicting"):
        result = (model.predict_proba if is_classifier else model.predict)(asked.values)
    say(f"Predicted {counted(len(asked), 'row')} from the {model.n_neighbors_:,} nearest.")
    truth = asked.values.get_column(name, default=pl.Series(dtype=pl.Null))
    if not is_classifier:
        predicted = pl.Series("predicted", result)
        if truth.dtype.is_numeric() and len(errors := (predicted - truth).drop_nulls().drop_nans()):
            say(f"Mean absolute error on the {counted(len(errors), 'row')} with a target: {errors.abs().mean():.4g}")  # type: ignore[str-bytes-safe]
        return [predicted]

    classes, winners = _classes(model, fitted.values[name]), result.argmax(axis=1)
    if truth.count():
        right = (classes[winners].cast(truth.dtype, strict=False) == truth).sum() / truth.count()
        say(f"Accuracy on the {counted(truth.count(), 'row')} with a target: {right:.1%}")
    added = [
        fitted.spelled(classes, job.typed)[winners].alias("predicted"),
        pl.Series("probability", result.max(axis=1)),
    ]
    labels = fitted.spelled(classes, typed=False).to_list() if each_class else []
    return added + [pl.Series(f"probability_{label}", shares) for label, shares in zip(labels, result.T, strict=False)]


def _classes(model: Any, target: "pl.Series") -> "pl.Series":
    import polars as pl

    return pl.Series(target.name, model.classes_.tolist()).cast(target.dtype)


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
