"""`nearkin neighbors`."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from nearkin.cli.fitting import check_columns, fit_distance, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.neighbor_lines import neighbor_lines, tell_short
from nearkin.cli.waiting import working
from nearkin.neighbors import NearestNeighbors


def run(job: Job, file: str, query: str | None, k: int | None, scheduler: str | None) -> None:
    """Write a line for each neighbour of each query."""
    if scheduler:
        from nearkin.cli.scheduler import commands

        return commands.neighbors(job, scheduler, file, query, k)
    documents = job.read(file, query)
    fitted, asked = documents[0], documents[-1]
    queries, names = job.labels(asked), job.labels(fitted)
    k = neighbour_count(k, len(fitted) - (query is None))
    job.expect(len(asked) * k, 4)
    distance, table = fit_distance(job, fitted)
    check_columns(distance, fitted, asked)
    with working("Searching"):
        search = NearestNeighbors(k, metric=FrozenEstimator(distance), n_jobs=job.options.jobs).fit(table)
        distances, positions = search.kneighbors(None if query is None else asked.values)
    tell_short(int(np.isnan(distances[:, -1]).sum()))
    job.write(neighbor_lines(distances, positions, queries, names.gather))
