"""The methods of `nearkin cluster`, each of which gives a `Clustering`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats, Ints
from nearkin.cli.notes import say
from nearkin.cluster import HDBSCAN, AgglomerativeClustering, KChoice, KMeans, KMedoids, NeuralGas, choose_k
from nearkin.cluster.agglomerative import Linkage
from nearkin.cluster.weighting import weights_in_words
from nearkin.distances import Distance
from nearkin.messages import counted
from nearkin.table import Table
from nearkin.waiting import working

CENTRED = {"kmeans": KMeans, "kmedoids": KMedoids, "neural-gas": NeuralGas}

_LEAST_SHARE, _LEAST_ROWS, _MOST_SAMPLES = 0.02, 5, 15  # HDBSCAN's defaults
_LARGE = 0.25  # of the smallest cluster of the choice


@dataclass(frozen=True)
class Clustering:
    """A file's clusters, and how they came about."""

    labels: Ints  # -1 for a row that is in none
    distance: Distance
    method: str  # in words
    was_asked_for: bool = False  # the number of clusters is the user's
    remarks: str = ""
    choice: KChoice | None = None  # if it made these very clusters, or found none
    model: Any = None  # if it has centres, and so can place new rows
    linkage_matrix: Floats | None = None

    @property
    def count(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


def by_centres(distance: Distance, table: Table, method: str, ks: list[int], seed: int) -> Clustering:
    """Cluster around centres, of which there are as many as is best of `ks`."""
    model, choice = CENTRED[method](ks[0], metric=FrozenEstimator(distance), random_state=seed), None
    if len(ks) > 1:
        choice = _choose(model, table, ks, seed)
        model = choice.best_model if choice.found else model.set_params(n_clusters=1).fit(table)
    else:
        _fit(model, distance, table)
    remarks = choice.verdict if choice else ""
    return Clustering(model.labels_, distance, type(model).__name__, not choice, remarks, choice, model)


def by_hierarchy(distance: Distance, table: Table, linkage: Linkage, ks: list[int], seed: int) -> Clustering:
    """Cut a hierarchy into so many clusters, or where it has as many large ones as are found around centres."""
    model = AgglomerativeClustering(ks[0] if len(ks) == 1 else 1, linkage=linkage, metric=FrozenEstimator(distance))
    _fit(model, distance, table)
    method, matrix = f"agglomerative clustering with {linkage} linkage", model.linkage_matrix_
    remarks = "The hierarchy is approximate, as it starts from small clusters. " * (not model.exact_)
    if len(ks) == 1:
        return Clustering(model.labels_, distance, method, True, remarks, linkage_matrix=matrix)

    judge = (KMedoids if distance.needs_y or distance.plan_.has_joints else KMeans)(
        metric=FrozenEstimator(distance), random_state=seed
    )
    with working("Choosing the number of clusters", measured=False):
        choice = choose_k(table, ks, estimator=judge, random_state=seed)
    if not choice.found:
        say(choice.verdict)
        _tell_of_one_cluster(choice)
        return Clustering(model.labels_, distance, method, False, remarks + choice.verdict, choice, None, matrix)
    sizes = np.bincount(choice.best_model.labels_)
    sizes = sizes[sizes >= min(_LEAST_ROWS, sizes.max())]
    labels = model.cut_large(len(sizes), _LARGE * sizes.min())
    remarks += (
        f"{type(judge).__name__} finds {counted(len(sizes), 'stable cluster')}, so the hierarchy is cut where it comes "
        "nearest to as many large ones." + " Smaller branches are in no cluster." * bool(labels.min() < 0)
    )
    say(remarks)
    return Clustering(labels, distance, method, False, remarks, linkage_matrix=matrix)


def by_density(distance: Distance, table: Table, least: int | None, samples: int | None) -> Clustering:
    """Find dense groups, by default of at least a fiftieth of the rows."""
    least = least or max(_LEAST_ROWS, round(_LEAST_SHARE * len(table)))
    model = HDBSCAN(least, samples or min(least, _MOST_SAMPLES, len(table)), metric=FrozenEstimator(distance))
    _fit(model, distance, table)
    say(remarks := f"Found {counted(model.n_clusters_, 'dense group')} of at least {least:,} rows.")
    return Clustering(model.labels_, distance, "HDBSCAN", False, remarks, linkage_matrix=model.linkage_matrix_)


def _fit(model: Any, distance: Distance, table: Table) -> None:
    say(weights_in_words(distance))
    with working("Clustering", measured=False):
        model.fit(table)


def _choose(model: Any, table: Table, ks: list[int], seed: int) -> KChoice:
    with working("Clustering", measured=False):
        choice = choose_k(table, ks, estimator=model, random_state=seed)
    for line in repr(choice).splitlines():
        say(line)
    if not choice.found:
        _tell_of_one_cluster(choice)
    return choice


def _tell_of_one_cluster(choice: KChoice) -> None:
    say(f"So all rows are in one cluster. To split them anyway, give one number, such as -k {choice.best_k}.")
