"""`nearkin cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.columns import whole_numbers
from nearkin.cli.notes import counted, say
from nearkin.cli.options import File, option
from nearkin.messages import check_choice

if TYPE_CHECKING:
    from nearkin.cli.job import Job
    from nearkin.cluster import KChoice, Profiles
    from nearkin.distances import Distance
    from nearkin.files import Document

_METHODS = {"kmeans": "KMeans", "kmedoids": "KMedoids", "neural-gas": "NeuralGas"}
_DEFAULT_KS = range(2, 9)


def cluster(
    job: "Job",
    file: File,
    k: Annotated[
        str | None, option("-k", "N", "How many clusters, or a range to choose from. By default, 2-8.")
    ] = None,
    method: Annotated[str, option("--method", "NAME", "kmeans (the default), kmedoids or neural-gas.")] = "kmeans",
    profiles: Annotated[
        Path | None, option("--profiles", "FILE", "Write how each cluster differs in each column.")
    ] = None,
    centers: Annotated[Path | None, option("--centers", "FILE", "Write the centre of each cluster.")] = None,
    report: Annotated[Path | None, option("--report", "FILE", "Write a page with profiles and plots, as HTML.")] = None,
) -> None:
    """Group the rows into clusters, and say what sets each apart.

    The result is the file's own cells with a column `cluster`. Of a range, the k with the most distinct clusters is
    taken, among those that are stable.

    \b
    Examples:
      nearkin cluster customers.csv -k 4 --id customer -o segments.xlsx
      nearkin cluster customers.csv -k 2-10 --method kmedoids --report segments.html -o segments.csv
    """
    check_choice("method", method, _METHODS)
    ks = whole_numbers("-k", k) if k else None
    if ks and len(ks) > 1 and ks[0] == 1:
        raise ValueError("A range for -k starts at 2, as a single cluster can't be judged.")
    (document,) = job.read(file, tables=[profiles, centers], pages=[report])
    job.expect(len(document), document.cells.width + 1)
    if ks and ks[0] > len(document):
        raise ValueError(f"-k is {ks[0]:,}, but {document.name} has only {counted(len(document), 'row')}.")

    import polars as pl

    from nearkin.files import whole_file, write_table

    model, choice = _fit(job, document, _METHODS[method], ks or list(_DEFAULT_KS))
    found = _profiles(job, document, model.metric_, model.labels_)
    for line in repr(found).splitlines():
        say(line)
    centres = model.cluster_centers_
    centres = pl.DataFrame({"cluster": range(len(centres))} | {_other(c.name): document.worded(c) for c in centres})
    if profiles:
        write_table([found.table], profiles)
    if centers:
        write_table([centres], centers)
    if report:
        from nearkin.cli.cluster_page import cluster_page

        with whole_file(report) as draft:
            cluster_page(job, document, model, choice, found, centres).html(draft)
        say(f"Wrote the report to {report}.")
    job.write(job.with_columns(document, pl.Series("cluster", model.labels_)))


def _other(name: str) -> str:
    return "cluster_2" if name == "cluster" else name


def _fit(job: "Job", document: "Document", estimator: str, ks: list[int]) -> tuple[Any, "KChoice | None"]:
    import nearkin
    from nearkin.cli.fitting import fit_distance, frozen
    from nearkin.cli.waiting import working

    distance, table = fit_distance(job, document)
    options = job.options
    model = getattr(nearkin, estimator)(ks[0], metric=frozen(distance), random_state=options.seed, n_jobs=options.jobs)
    with working("Clustering", measured=False):
        if len(ks) == 1:
            return model.fit(table), None
        choice = nearkin.choose_k(table, ks, estimator=model, random_state=options.seed)
    for line in repr(choice).splitlines():
        say(line)
    return choice.best_model, choice


def _profiles(job: "Job", document: "Document", distance: "Distance", labels: Any) -> "Profiles":
    from nearkin import cluster_profiles
    from nearkin.cli.fitting import kinds_in

    table = document.values.with_columns(map(document.worded, document.values))
    return cluster_profiles(table, labels, kinds=distance.kinds_ | kinds_in(job, document))
