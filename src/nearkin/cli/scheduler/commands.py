"""The two commands, on a cluster."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin import NearestNeighbors
from nearkin.cli.fitting import check_columns, make_distance, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.neighbor_lines import neighbor_lines, tell_short
from nearkin.cli.predictions import Predictions, is_regression, make_predictor, nothing_to_predict
from nearkin.cli.scheduler.connection import connected
from nearkin.cli.scheduler.folder import Folder, Stored
from nearkin.cli.scheduler.inputs import Input, for_fit, label, read_inputs, with_targets
from nearkin.cli.waiting import working
from nearkin.distributed.tasks import computed
from nearkin.distributed.workers import finished
from nearkin.files import check_output, holds_types, write_table

_ENOUGH_TARGETS = 100  # distinct ones from each piece, to tell classes from a quantity


def neighbors(job: Job, address: str, file: str, query: str | None, k: int | None) -> None:
    """Stand in for `nearkin neighbors`."""
    folder, fitted, queries = read_inputs(job, file, query)
    asked, head = queries or fitted, fitted.document
    for document in (head, asked.document) if job.options.id else ():
        job.column(document, str(job.options.id))
    k = neighbour_count(k, len(folder) - (queries is None))
    job.expect(len(asked.document) * k, 4)
    distance = make_distance(job, head)
    with connected(address, job.options.jobs):
        with working("Searching", measured=False):
            known, _, *taught = with_targets(job, folder) if distance.needs_y else (folder, None)
            distance.fit(for_fit(job, known, head), *taught)
            job.tell_kinds(head, distance.kinds_)
            check_columns(distance, head, asked.document)
            search = NearestNeighbors(k, metric=FrozenEstimator(distance)).fit(fitted.for_search(distance))
            distances, positions = finished(search.kneighbors(queries and queries.for_search(distance)))
        lacking = np.isnan(distances)
        lines, short = computed([(~lacking).sum(), lacking[:, -1].sum()])
        tell_short(int(short))
        names = folder.look_up(label(job)) if job.options.id else pl.Series
        blocks = zip(asked.results(distances, positions), asked.blocks(job, job.typed, whole=False), strict=True)
        job.write((neighbor_lines(near, at, labels, names) for (near, at), (_, labels) in blocks), int(lines))


def predict(
    job: Job, address: str, file: str, query: str | None, k: int | None, task: str, each_class: bool, why: Path | None
) -> None:
    """Stand in for `nearkin predict`."""
    folder, fitted, queries = read_inputs(job, file, query, [why])
    head, name = fitted.document, str(job.options.target)
    job.column(head, name)
    with connected(address, job.options.jobs):
        known, rows, target, groups = with_targets(job, folder)
        asked = queries or Input(head, folder.having(name, present=False))
        count = len(queries.document) if queries else len(folder) - rows
        if not count:
            raise nothing_to_predict(head)
        job.expect(count, asked.document.cells.width + 2)
        values = known.summary(pl.col(name).unique().head(_ENOUGH_TARGETS)).to_series()
        model = make_predictor(job, head, is_regression(values, rows, task), k, rows)
        with working("Learning", measured=False):
            model.fit(for_fit(job, known, head), target, groups)
        job.tell_kinds(head, model.metric_.kinds_)
        check_columns(model.metric_, head, asked.document)
        classes = pl.Series(name, getattr(model, "classes_", np.empty(0)).tolist()).cast(values.dtype).to_frame()
        predictions = Predictions(job, model, Stored(head.name, classes, classes), each_class)
        with working("Predicting", measured=False):
            results = asked.results(*finished([predictions.method(asked.for_search(model.metric_))]))
        if why:
            check_output(why, count * model.n_neighbors_, 6)
            write_table(_explanations(job, model, known, asked, holds_types(why)), why)
        blocks = zip(results, asked.blocks(job, job.typed), strict=True)
        predicted = (predictions.beside(document, result) for (result,), (document, _) in blocks if len(document))
        job.write(predicted, count)
        deque(predicted, maxlen=0)  # a terminal shows only the first block, and the score is that of all
        predictions.tell()


def _explanations(job: Job, model: Any, known: Folder, asked: Input, typed: bool) -> Iterator[pl.DataFrame]:
    names, targets = known.look_up(label(job)), known.look_up(pl.col(str(job.options.target)))
    for document, labels in asked.blocks(job, typed):
        lines = model.explain(document.values)
        positions = lines["neighbor"].to_numpy()
        yield lines.with_columns(query=labels[lines["query"]], neighbor=names(positions), target=targets(positions))
