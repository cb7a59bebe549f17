"""`nearkin predict`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.cli.fitting import check_columns, fit_arguments, with_target
from nearkin.cli.job import Job
from nearkin.cli.options import Texts
from nearkin.cli.predictions import Predictions, class_weights, is_regression, make_predictor
from nearkin.cli.source import Source
from nearkin.files import check_output, holds_types, write_table
from nearkin.messages import NearkinError, check_choice
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.waiting import working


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
    save: Path | None,
    model: Path | None,
) -> None:
    """Write the queries' cells with their predictions."""
    check_choice("task", task, ["auto", "classification", "regression"])
    settings = {"n_neighbors": k, "sample_weight": sample_weight, "class_weight": class_weight, "no_adjust": no_adjust}
    predictor = job.load(
        model, (KNeighborsClassifier, KNeighborsRegressor), query=query, task=task, save=save, **settings
    )
    if not model:
        job.require_target()
    with job.on_cluster(scheduler):
        if model:
            (asked,), known = job.read(file, tables=[explain]), _recalled(job, predictor)
        else:
            fitted, *queries = job.read(file, query, tables=[explain], pages=[save])
            known = with_target(job, fitted)
            asked = queries[0] if queries else _without_target(job, fitted, bool(save))
        job.expect(len(asked), asked.cells.width + 4)
        predictor = predictor or _fitted(job, known, task, k, sample_weight, class_weight, no_adjust)
        if save:
            predictor.source_ = _remembered(job, known)
            job.save(predictor, save)
        if not len(asked):
            return
        check_columns(predictor.metric_, asked)
        if explain:
            check_output(explain, len(asked) * predictor.n_neighbors_, 9)
            with working("Explaining", measured=not scheduler):
                write_table(_explanations(job, predictor, known, asked, holds_types(explain)), explain)
        blocks = Predictions(job, predictor, known, probabilities, coverage).beside(asked, measured=not scheduler)
        job.write(blocks, len(asked))
        deque(blocks, maxlen=0)  # a terminal shows only the first block, and the score is that of all


def _fitted(
    job: Job, known: Source, task: str, k: int | None, sample_weight: str | None, class_weight: Texts, no_adjust: bool
) -> Any:
    if sample_weight:
        job.kinds[job.column(known, sample_weight).name] = "ignore"
    regression = is_regression(known.distinct(str(job.options.target)), len(known), task)
    model = make_predictor(job, known, regression, k, len(known))
    model.set_params(adjust=not no_adjust and "auto")
    if class_weight:
        model.set_params(class_weight=class_weights(job, known, class_weight, regression))
    with working("Learning", measured=False):
        model.fit(*fit_arguments(job, known), known.series(sample_weight) if sample_weight else None)
    job.tell_kinds(known, model.metric_.schema_.kind_by_column)
    return model


def _remembered(job: Job, known: Source) -> dict[str, Any]:
    """Return what a later run needs of the file, to name the rows and to spell the targets as it does."""
    target, names = str(job.options.target), list(filter(None, [job.options.target, job.options.id]))
    blocks = [block for (block,) in known.blocks(columns=names)]
    cells = pl.concat([pl.DataFrame([block.own(name, typed=False) for name in names]) for block in blocks])
    values = pl.concat([block.values.select(block.values[target]) for block in blocks])
    positions = pl.concat([block.positions for block in blocks]).to_numpy()
    return {"cells": cells, "values": values, "positions": positions, "decimal": known.decimal, "typed": known.typed}


def _recalled(job: Job, model: Any) -> Source:
    """Return the rows that a saved model has learned from, as far as it knows them, and take over its target."""
    kept = getattr(model, "source_", None)
    if kept is None or len(kept["positions"]) != model.n_samples_fit_:  # the library has saved it, or has added rows
        name = job.options.target or (kept["values"].columns[0] if kept else "target")
        job.options = replace(job.options, target=name)
        return Source.typed_as("the model", pl.DataFrame({name: model.targets_.tolist()}))
    cells, target = kept["cells"], kept["values"].columns[0]
    if job.options.target not in (None, target):
        raise NearkinError(f"The model predicts {target!r}, not {job.options.target!r}.")
    job.options, values = replace(job.options, target=target), cells.with_columns(kept["values"])
    return Source(
        "the model", cells, values, kept["decimal"], (), kept["typed"], positions=pl.Series("row", kept["positions"])
    )


def _without_target(job: Job, fitted: Source, may_be_empty: bool) -> Source:
    if not len(unknown := fitted.having(str(job.options.target), present=False)) and not may_be_empty:
        raise NearkinError(
            f"Every row of {fitted.name} has a target. Name the rows to predict with --query, "
            "or test the predictions with `nearkin compare`."
        )
    return unknown


def _explanations(job: Job, model: Any, known: Source, asked: Source, typed: bool) -> Iterator[pl.DataFrame]:
    """Yield the votes behind each prediction, under the rows' labels and with targets as the file spells them."""
    target = str(job.options.target)
    id_name = next(iter(known.cells.columns[1:]), None) if job.model else job.options.id
    if id_name:
        job.column(known, id_name)
    names, cells = known.look_up(id_name, typed), known.look_up(target, typed)
    for (block,) in asked.blocks():
        lines = model.explain(block.values)
        found, is_row = lines["neighbor"].clip(0).to_numpy(), lines["neighbor"] >= 0
        if hasattr(model, "classes_"):
            targets: Any = known.spelled(lines["target"].cast(known.values[target].dtype).alias(target), typed)
        else:  # equal rows show their mean
            targets = lines["target"] if typed else pl.when(count=1).then(cells(found)).otherwise(lines["target"])
        queries = job.labels(block, typed)[lines["query"]]
        yield lines.with_columns(query=queries, neighbor=pl.when(is_row).then(names(found)), target=targets)
