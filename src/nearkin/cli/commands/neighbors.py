"""`nearkin neighbors`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin.cli.fitting import check_columns, fit_distance, measured_by, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.source import Source, finished
from nearkin.cli.waiting import working
from nearkin.neighbors import NearestNeighbors


def run(job: Job, file: str, query: str | None, k: int | None, scheduler: str | None) -> None:
    """Write a line for each neighbour of each query."""
    with job.on_cluster(scheduler):
        sources = job.read(file, query)
        fitted, asked = sources[0], sources[-1]
        for source in sources:
            job.labels(source)  # which must be there
        k = neighbour_count(k, len(fitted) - (query is None))
        job.expect(len(asked) * k, 4)
        distance, table = fit_distance(job, fitted)
        check_columns(distance, fitted, asked)
        with working("Searching", measured=not scheduler):
            search = NearestNeighbors(k, metric=FrozenEstimator(distance), n_jobs=job.options.jobs).fit(table)
            distances, positions = finished(*search.kneighbors(measured_by(distance, asked) if query else None))
        lacking = np.isnan(distances)
        if short := int(lacking[:, -1].sum()):
            say(f"{counted(short, 'row')} got fewer neighbours, as missing values left too little to compare.")
        job.write(_lines(job, fitted, asked, distances, positions), int((~lacking).sum()))


def _lines(job: Job, fitted: Source, asked: Source, *results: Any) -> Iterator[pl.DataFrame]:
    """Yield a line for each neighbour that could be compared with its query, under the rows' labels."""
    names = fitted.look_up(job.options.id, job.typed)
    for block, distances, positions in asked.blocks(*results, columns=[job.options.id] if job.options.id else []):
        found = ~np.isnan(distances)
        rows, ranks = np.nonzero(found)
        queries, neighbors = job.labels(block)[rows], names(positions[found])
        yield pl.DataFrame({"query": queries, "rank": ranks + 1, "neighbor": neighbors, "distance": distances[found]})
