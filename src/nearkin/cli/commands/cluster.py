"""`nearkin cluster`."""

from pathlib import Path
from typing import Any

import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin.cli.fitting import fit_distance, kinds_in
from nearkin.cli.job import Job, free_name, write_report
from nearkin.cli.notes import counted, say
from nearkin.cli.parsing import whole_numbers
from nearkin.cli.source import Source
from nearkin.cli.waiting import working
from nearkin.cluster import KChoice, KMeans, KMedoids, NeuralGas, Profiles, choose_k, cluster_profiles
from nearkin.cluster.weighting import weights_in_words
from nearkin.files import write_table
from nearkin.messages import NearkinError, check_choice

_METHODS = {"kmeans": KMeans, "kmedoids": KMedoids, "neural-gas": NeuralGas}


def run(
    job: Job, file: str, k: str, method: str, profiles: Path | None, centers: Path | None, report: Path | None
) -> None:
    """Cluster a file's rows, and write them with their clusters."""
    check_choice("method", method, _METHODS)
    ks = whole_numbers("-k", k)
    if len(ks) > 1 and ks[0] == 1:
        raise NearkinError("A range for -k starts at 2, as a single cluster can't be judged.")
    (document,) = job.read(file, tables=[profiles, centers], pages=[report])
    job.expect(len(document), document.cells.width + 1)
    if ks[0] > len(document):
        raise NearkinError(f"-k is {ks[0]:,}, but {document.name} has only {counted(len(document), 'row')}.")

    model, choice = _fit(job, document, _METHODS[method], ks)
    found = _profiles(job, document, model)
    for line in repr(found).splitlines():
        say(line)
    centres = pl.DataFrame(list(map(document.worded, model.cluster_centers_)))
    centres.insert_column(0, pl.Series(free_name("cluster", document.cells.columns), range(len(centres))))
    if profiles:
        write_table([found.table], profiles)
    if centers:
        write_table([centres], centers)
    if report:
        from nearkin.cli.cluster_page import cluster_page  # loads Matplotlib

        write_report(cluster_page(job, document, model, choice, found, centres).html, report)
    job.write(job.with_columns(document, pl.Series("cluster", model.labels_)))


def _fit(job: Job, document: Source, estimator: Any, ks: list[int]) -> tuple[Any, KChoice | None]:
    distance, table = fit_distance(job, document, "auto")
    options = job.options
    model = estimator(ks[0], metric=FrozenEstimator(distance), random_state=options.seed)
    if len(ks) == 1:
        say(weights_in_words(distance))
        with working("Clustering", measured=False):
            return model.fit(table), None
    with working("Clustering", measured=False):
        choice = choose_k(table, ks, estimator=model, random_state=options.seed)
    for line in repr(choice).splitlines():
        say(line)
    if choice.found:
        return choice.best_model, choice
    say(f"So all rows are in one cluster. To split them anyway, give one number, such as -k {choice.best_k}.")
    return model.set_params(n_clusters=1).fit(table), choice


def _profiles(job: Job, document: Source, model: Any) -> Profiles:
    table = document.values.with_columns(map(document.worded, document.values))
    return cluster_profiles(table, model.labels_, kinds=model.metric_.kinds_ | kinds_in(job, document))
