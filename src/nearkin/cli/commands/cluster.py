"""`nearkin cluster`."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin.cli.clusterings import CENTRED, Clustering, by_centres, by_density, by_hierarchy
from nearkin.cli.fitting import check_columns, fit_distance, kinds_in
from nearkin.cli.job import Job, write_report
from nearkin.cli.notes import say
from nearkin.cli.parsing import whole_numbers
from nearkin.cli.source import Source
from nearkin.cluster import KMedoids, Profiles, cluster_profiles
from nearkin.files import write_table
from nearkin.messages import NearkinError, Option, check_choice, counted
from nearkin.table.building import free_name

_METHODS_OF = {
    "k": [*CENTRED, "agglomerative"],
    "linkage": ["agglomerative"],
    "min_cluster_size": ["hdbscan"],
    "min_samples": ["hdbscan"],
    "save": [*CENTRED],
}


def run(
    job: Job,
    file: str,
    method: str,
    profiles: Path | None,
    centers: Path | None,
    report: Path | None,
    model: Path | None,
    **given: Any,
) -> None:
    """Cluster a file's rows, and write them with their clusters."""
    unused = {"n_clusters" if name == "k" else name: value for name, value in given.items()}
    if job.load(model, tuple(CENTRED.values()), profiles=profiles, centers=centers, report=report, **unused):
        return _place(job, file)
    ks = _check_options(method, given)
    (document,) = job.read(file, tables=[profiles, centers], pages=[report, given["save"]])
    job.expect(len(document), document.cells.width + 1)
    if ks[0] > len(document):
        raise NearkinError(f"-k is {ks[0]:,}, but {document.name} has only {counted(len(document), 'row')}.")

    distance, table = fit_distance(job, document, "auto", centres=method in ("kmeans", "neural-gas"))
    if method == "hdbscan":
        found = by_density(distance, table, given["min_cluster_size"], given["min_samples"])
    elif method == "agglomerative":
        found = by_hierarchy(distance, table, given["linkage"] or "average", ks, job.options.seed)
    else:
        found = by_centres(distance, table, method, ks, job.options.seed)
    job.save(found.model, given["save"])
    traits = _profiles(job, document, found)
    for line in repr(traits).splitlines():
        say(line)
    if profiles:
        write_table([cast(pl.DataFrame, traits.table)], profiles)
    centres = _centres(job, document, found) if centers or report else pl.DataFrame()
    if centers:
        numbers = pl.Series(free_name("cluster", document.cells.columns), range(len(centres)), pl.Int64)
        write_table([pl.DataFrame([numbers, *centres])], centers)
    if report:
        from nearkin.cli.cluster_page import cluster_page  # loads Matplotlib

        write_report(cluster_page(job, file, document, found, traits, centres).html, report)
    job.write(job.with_columns(document, pl.Series("cluster", found.labels)))


def _place(job: Job, file: str) -> None:
    """Give each row the saved model's nearest centre."""
    (document,) = job.read(file)
    check_columns(job.model.metric_, document)
    job.write(job.with_columns(document, pl.Series("cluster", job.model.predict(document.table()))))


def _check_options(method: str, given: dict[str, Any]) -> list[int]:
    """Refuse the options that the method has no use for, and return the numbers of clusters to try."""
    check_choice("method", method, [*CENTRED, "agglomerative", "hdbscan"])
    for name, methods in _METHODS_OF.items():
        if given[name] is not None and method not in methods:
            option = Option("n_clusters" if name == "k" else name)
            raise NearkinError(f"{method} takes no ", option, f". That is for --method {' or '.join(methods)}.")
    ks = [1] if method == "hdbscan" else whole_numbers("-k", "2-8" if given["k"] is None else given["k"])
    if len(ks) > 1 and ks[0] == 1:
        raise NearkinError("A range for -k starts at 2, as a single cluster can't be judged.")
    return ks


def _profiles(job: Job, document: Source, found: Clustering) -> Profiles:
    table = document.worded_values()
    return cluster_profiles(table, found.labels, kinds=found.distance.schema_.kinds() | kinds_in(job, document))


def _centres(job: Job, document: Source, found: Clustering) -> pl.DataFrame:
    """Return the method's own centres, or else each cluster's medoid."""
    centres = found.model and found.model.cluster_centers_
    if centres is None:
        medoid = KMedoids(1, metric=FrozenEstimator(found.distance), n_init=1, random_state=job.options.seed)
        members = (np.flatnonzero(found.labels == cluster) for cluster in range(found.count))
        rows = [int(own[medoid.fit(document.values[own]).medoid_indices_[0]]) for own in members]
        compared = {field.name for field in found.distance.columns_}
        used = [name for name in document.values.columns if name in compared]
        centres = document.values.select(document.values[name] for name in used)[np.array(rows, np.int64)]
    return pl.DataFrame(list(map(document.worded, centres)))
