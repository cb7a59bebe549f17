"""`nearkin neighbors`."""

from typing import TYPE_CHECKING, Annotated

from nearkin.cli.options import File, Scheduler, option

if TYPE_CHECKING:
    import polars as pl

    from nearkin.cli.job import Job
    from nearkin.files import Document


def neighbors(
    job: "Job",
    file: File,
    query: Annotated[str | None, option("--query", "FILE", "Rows to look up. By default, those of FILE.")] = None,
    k: Annotated[int | None, option("-k", "N", "How many neighbours. By default, 5.", min=1)] = None,
    scheduler: Scheduler = None,
) -> None:
    """List each row's nearest rows.

    The result has the columns query, rank, neighbor and distance.

    \b
    Examples:
      nearkin neighbors patients.csv -k 10 --id patient -o nearest.csv
      nearkin neighbors homes.xlsx --query wanted.csv --weight price=3 --ordinal size=S,M,L
    """
    if scheduler:
        from nearkin.cli.scheduler import commands

        return commands.neighbors(job, scheduler, file, query, k)
    fitted, *asked = job.read(file, *filter(None, [query]))
    queries = asked[0] if asked else None
    labels = job.labels(asked[0] if asked else fitted), job.labels(fitted)
    job.expect(len(labels[0]) * min(k or 5, len(fitted)), 4)
    job.write(_search(job, fitted, queries, k, *labels))


def _search(
    job: "Job", fitted: "Document", queries: "Document | None", k: int | None, asking: "pl.Series", names: "pl.Series"
) -> "pl.DataFrame":
    import numpy as np

    from nearkin import NearestNeighbors
    from nearkin.cli.fitting import check_columns, fit_distance, frozen, neighbour_count
    from nearkin.cli.results import neighbor_lines, tell_short
    from nearkin.cli.waiting import working

    k = neighbour_count(k, len(fitted) - (queries is None))
    distance, table = fit_distance(job, fitted)
    if queries is not None:
        check_columns(distance, fitted, queries)
    with working("Searching"):
        search = NearestNeighbors(k, metric=frozen(distance), n_jobs=job.options.jobs).fit(table)
        distances, positions = search.kneighbors(None if queries is None else queries.values)
    tell_short(int(np.isnan(distances[:, -1]).sum()))
    return neighbor_lines(distances, positions, asking, names.gather)
