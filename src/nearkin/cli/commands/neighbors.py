"""`nearkin neighbors`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearkin.cli.fitting import check_columns, fit_distance, measured_by, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.source import Source, finished
from nearkin.cli.waiting import working
from nearkin.neighbors.questions import MIN_OVERLAP, Nearest
from nearkin.neighbors.shard import index_rows
from nearkin.sources import rows_of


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
            index, search = (
                index_rows(rows_of(table), distance),
                Nearest(distance.encode, MIN_OVERLAP, np.inf, None, k, filled=False),
            )
            found = index.search(rows_of(measured_by(distance, asked)) if query else None, search)
            distances, positions = finished(*found.joined(search.example))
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
