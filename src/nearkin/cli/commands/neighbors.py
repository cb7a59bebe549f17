"""`nearkin neighbors`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import nearkin
from nearkin.cli.columns import calipers, check_column, listed_columns
from nearkin.cli.fitting import check_columns, fit_distance, measured_by, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.cli.options import Texts
from nearkin.cli.source import Source, finished
from nearkin.distances import Distance
from nearkin.messages import NearkinError, counted
from nearkin.neighbors.filters import Filters
from nearkin.neighbors.questions import MIN_OVERLAP, Nearest
from nearkin.neighbors.reasons import reasons
from nearkin.neighbors.shard import index_rows, with_filters
from nearkin.sources import rows_of
from nearkin.table.building import free_name
from nearkin.waiting import working


def run(
    job: Job,
    file: str,
    query: str | None,
    k: int | None,
    exact: Texts,
    caliper: Texts,
    before: str | None,
    show: bool,
    scheduler: str | None,
    save: Path | None,
    model: Path | None,
) -> None:
    """Write a line for each neighbour of each query."""
    if scheduler and (show or save or model):
        raise NearkinError("--show, --save and --model hold the rows in memory, so they don't go with --scheduler.")
    if model:
        unused = {"query": query, "exact": exact, "caliper": caliper, "before": before, "group": job.options.group}
        return _ask_saved(job, job.load(model, (nearkin.NearestNeighbors,), save=save, **unused), file, k, show)
    with job.on_cluster(scheduler):
        sources = job.read(file, query, pages=[save])
        fitted, asked, names = sources[0], sources[-1], sources[0].values.columns
        for source in sources:
            job.labels(source)  # which must be there
        k = neighbour_count(k, len(fitted) - (query is None))
        job.expect(len(asked) * k, 4 + show * (len(names) + 1))
        if before:
            job.kinds.setdefault(check_column("--before", before, names), "ignore")
        conditions: dict[str, Any] = {
            "exact": listed_columns("--exact", exact, names) or None,
            "caliper": calipers(caliper, names) if caliper else None,
            "before": before,
            "group": job.options.group,
        }
        distance = fit_distance(job, fitted)[0]
        check_columns(distance, asked)
        if save:
            _save(job, distance, fitted, k, conditions, save)
        with working("Searching", measured=not scheduler):
            found = _search(job, distance, fitted, asked if query else None, k, conditions)
        _write(job, distance, fitted, asked, job.options.id, found, show)


def _search(
    job: Job, distance: Distance, fitted: Source, asked: Source | None, k: int, conditions: dict[str, Any]
) -> Any:
    """Search without the estimator, which would load scikit-learn."""
    filters = Filters.fit(rows_of(fitted.table()), distance.schema_, **conditions)
    names = [str(field.name) for field in filters.fields]
    for name in names if asked else ():
        job.column(asked or fitted, name)
    index = index_rows(rows_of(measured_by(distance, fitted, names)), distance, filters=filters)
    search = Nearest(with_filters(distance.encode, filters), MIN_OVERLAP, filters.radius, None, k, filled=False)
    queries = None if asked is None else rows_of(measured_by(distance, asked, names))
    return finished(*index.search(queries, search).joined(search.example))


def _save(job: Job, distance: Distance, fitted: Source, k: int, conditions: dict[str, Any], path: Path) -> None:
    from sklearn.frozen import FrozenEstimator

    search = nearkin.NearestNeighbors(k, metric=FrozenEstimator(distance), id=job.options.id, **conditions)
    job.save(search.fit(fitted.worded_values()), path)


def _ask_saved(job: Job, search: Any, file: str, k: int | None, show: bool) -> None:
    (asked,) = job.read(file)
    check_columns(search.metric_, asked)
    k = neighbour_count(k or search.n_neighbors, search.n_samples_fit_)
    job.expect(len(asked) * k, 4 + show * (search.n_features_in_ + 1))
    with working("Searching"):
        found = search.kneighbors(asked.table(), k)
    # Only the neighbours' cells are fetched, so the lines count those.
    rows, places = np.unique(np.maximum(found[1], 0), return_inverse=True)
    fitted = replace(Source.typed_as("the model", search.cells(rows, "polars")), positions=pl.Series(rows))
    if search.id in asked.values and not job.options.id:
        job.options = replace(job.options, id=search.id)
    _write(job, search.metric_, fitted, asked, search.id, (found[0], places.reshape(-1, k)), show)


def _write(job: Job, distance: Distance, fitted: Source, asked: Source, id: str | None, found: Any, show: bool) -> None:
    lacking = np.isnan(found[0])
    if short := int(lacking[:, -1].sum()):
        say(f"{counted(short, 'row')} got fewer neighbours, as filters or missing values left too few to compare.")
    job.write(_lines(job, distance, fitted, asked, id, found, show), int((~lacking).sum()))


def _lines(
    job: Job, distance: Distance, fitted: Source, asked: Source, id: str | None, results: Any, show: bool
) -> Iterator[pl.DataFrame]:
    """Yield a line for each neighbour that could be compared with its query, under the rows' labels."""
    names = fitted.look_up(id, job.typed)
    for block, distances, positions in asked.blocks(*results, columns=[job.options.id] if job.options.id else []):
        found = ~np.isnan(distances)
        (rows, ranks), positions = np.nonzero(found), positions[found]
        lines = {"query": job.labels(block)[rows], "rank": ranks + 1, "neighbor": names(positions)}
        lines["distance"] = distances[found]
        if show:
            for cells in job.with_columns(fitted)[positions]:
                lines[free_name(cells.name, [*lines, "why"])] = cells
            lines["why"] = pl.Series(_reasons(distance, (fitted, positions), (block, rows)).tolist(), dtype=pl.String)
        yield pl.DataFrame(lines)


def _reasons(distance: Distance, *sides: tuple[Source, Any]) -> Any:
    ours, theirs = (distance.encode(source.table())[rows] for source, rows in sides)
    names = [str(field.name) for field in distance.columns_]
    first, second = ({name: source.shown(name)[rows] for name in names} for source, rows in sides)
    return reasons(distance, (ours, theirs), (first, second))
