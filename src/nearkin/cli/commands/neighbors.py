"""`nearkin neighbors`."""

from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.notes import counted, say
from nearkin.cli.options import File, option

if TYPE_CHECKING:
    import polars as pl

    from nearkin.cli.job import Job
    from nearkin.files import Document


def neighbors(
    job: "Job",
    file: File,
    query: Annotated[str | None, option("--query", "FILE", "Rows to look up. By default, those of FILE.")] = None,
    k: Annotated[int | None, option("-k", "N", "How many neighbours. By default, 5.", min=1)] = None,
) -> None:
    """List each row's nearest rows.

    The result has the columns query, rank, neighbor and distance.

    \b
    Examples:
      nearkin neighbors patients.csv -k 10 --id patient -o nearest.csv
      nearkin neighbors homes.xlsx --query wanted.csv --weight price=3 --ordinal size=S,M,L
    """
    fitted, *asked = job.read(file, *filter(None, [query]))
    queries = asked[0] if asked else None
    labels = job.labels(asked[0] if asked else fitted), job.labels(fitted)
    job.expect(len(labels[0]) * min(k or 5, len(fitted)), 4)
    job.write(neighbor_lines(*_search(job, fitted, queries, k), *labels))


def _search(job: "Job", fitted: "Document", queries: "Document | None", k: int | None) -> tuple[Any, Any]:
    from nearkin import NearestNeighbors
    from nearkin.cli.fitting import check_columns, fit_distance, frozen, neighbour_count
    from nearkin.cli.waiting import working

    k = neighbour_count(k, len(fitted) - (queries is None))
    distance, table = fit_distance(job, fitted)
    if queries is not None:
        check_columns(distance, fitted, queries)
    with working("Searching"):
        search = NearestNeighbors(k, metric=frozen(distance), n_jobs=job.options.jobs).fit(table)
        return search.kneighbors(None if queries is None else queries.values)


def neighbor_lines(distances: Any, positions: Any, queries: "pl.Series", fitted: "pl.Series") -> "pl.DataFrame":
    """Return a line for each neighbour that could be compared with its query, under the rows' labels."""
    import numpy as np
    import polars as pl

    found = ~np.isnan(distances)
    if short := np.count_nonzero(~found[:, -1]):
        say(f"{counted(int(short), 'row')} got fewer neighbours, as gaps left too little to compare.")
    asked, ranks = np.nonzero(found)
    return pl.DataFrame(
        {"query": queries[asked], "rank": ranks + 1, "neighbor": fitted[positions[found]], "distance": distances[found]}
    )
