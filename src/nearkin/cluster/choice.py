"""Try a range of numbers of clusters."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from nearkin.checks import check_count
from nearkin.cluster.base import Clusterer
from nearkin.cluster.inputs import as_fitted, generators, is_precomputed
from nearkin.cluster.kmeans import KMeans
from nearkin.cluster.silhouette import sampled, silhouettes
from nearkin.distances import Metric, fit_metric
from nearkin.engine.clustering.seeds import TooFewRowsError
from nearkin.engine.plan import Floats, Ints
from nearkin.messages import NearkinError, NearkinTypeError, listing, warn
from nearkin.table import TableLike, as_table, build_table

STABLE = 0.75  # adjusted Rand index


@dataclass(frozen=True, repr=False)
class KChoice:
    """What `choose_k` found.

    Attributes:
        ks: The numbers of clusters that were tried.
        silhouette: The mean silhouette for each.
        stability: The mean adjusted Rand index between each clustering and those of random halves of the rows.
        inertia: The inertia for each.
        models: The fitted model for each.
        table: The first four as a table.
    """

    ks: Ints
    silhouette: Floats
    stability: Floats
    inertia: Floats
    models: dict[int, Clusterer]
    table: TableLike

    @property
    def best_k(self) -> int:
        """The k of the widest silhouette among the stable clusterings, or among all if none is stable."""
        stable = self.stability >= STABLE
        return int(self.ks[np.argmax(np.where(stable | ~stable.any(), self.silhouette, -np.inf))])

    @property
    def best_model(self) -> Clusterer:
        """The fitted model for `best_k`."""
        return self.models[self.best_k]

    def __repr__(self) -> str:
        lines = [
            f"{k:>4}  {width:>10.3f}  {stability:>9.3f}  {inertia:>10.5g}{'  <- best' * (k == self.best_k)}"
            for k, width, stability, inertia in zip(
                self.ks.tolist(), self.silhouette, self.stability, self.inertia, strict=True
            )
        ]
        return "\n".join(["   k  silhouette  stability     inertia", *lines])


def choose_k(
    X: TableLike,
    ks: Iterable[int] = range(2, 11),
    *,
    estimator: Clusterer | None = None,
    metric: Metric | None = None,
    y: Any = None,
    repeats: int = 5,
    sample_size: int | None = 5000,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> KChoice:
    """Cluster a table for each number of clusters, and report how distinct and how stable the clusters are.

    Args:
        X: The table.
        ks: The numbers of clusters. Those that the table has too few distinct rows for are left out, with a warning.
        estimator: A `KMeans` (the default), `KMedoids` or `NeuralGas`, whose other settings are kept.
        metric: A distance or its name, in place of the estimator's.
        y: The classes, for a distance that needs them.
        repeats: How many random halves of the rows are clustered to measure stability.
        sample_size: The most rows that a silhouette is taken on, and that a half holds. None is no limit.
        random_state: The seed of the samples, and of the starts unless the estimator has its own.
        n_jobs: The number of threads, in place of the estimator's.
    """
    from sklearn.metrics import adjusted_rand_score  # slow to load, and only needed here

    ks, table = _read_ks(ks), as_table(X)
    seeding, sampling, *halving = generators(random_state, 2 + check_count("repeats", repeats))
    template = _template(estimator, metric, n_jobs, seeding)
    wanted = template.metric
    distance = as_fitted(wanted) or fit_metric(wanted, table, y)
    cloud, ids = template._cloud(distance, distance.encode(table)), sampled(len(table), sample_size, sampling)
    halves = [sampled(len(table), min(len(ids), (len(table) + 1) // 2), rng) for rng in halving]
    judged = cloud.subset(ids)

    def agreement(model: Clusterer, half: Ints) -> float:
        other = copy.copy(model)
        other.random_state = int(seeding.integers(2**31))
        try:
            other._fit_space(cloud.subset(half))
        except TooFewRowsError:
            return 0.0
        return adjusted_rand_score(model.labels_[ids], judged.nearest(other._centres))

    models, results = dict[int, Clusterer](), []
    for k in ks:
        try:
            model = copy.copy(template).set_params(n_clusters=k, metric=FrozenEstimator(distance)).fit(table)
        except TooFewRowsError:
            if not models:
                raise
            warn(f"Left out k = {listing(ks[len(models) :])}, for which the table has too few distinct rows.")
            break
        models[k], labels = model.set_params(metric=wanted), model.labels_[ids]
        defined = 1 < len(np.unique(labels)) < len(ids)
        width = silhouettes(cloud.plan, judged.rows, labels, template.n_jobs).mean() if defined else 0.0
        results.append((k, width, np.mean([agreement(model, half) for half in halves]), model.inertia_))
    tried, widths, stability, inertia = map(np.array, zip(*results, strict=True))
    columns = {"k": tried, "silhouette": widths, "stability": stability, "inertia": inertia}
    return KChoice(tried, widths, stability, inertia, models, build_table(columns, table.frame_library))


def _read_ks(ks: Iterable[int]) -> list[int]:
    if not isinstance(ks, Iterable):
        raise NearkinError(f"ks must list the numbers of clusters to try, such as range(2, 11), not {ks!r}.")
    counts = sorted({check_count("Each of ks", k) for k in ks})
    if not counts or counts[0] < 2:
        raise NearkinError(f"ks must list numbers of at least 2, as one cluster has no silhouette, not {counts}.")
    return counts


def _template(estimator: Any, metric: Metric | None, n_jobs: int | None, rng: np.random.Generator) -> Clusterer:
    """Return an unfitted estimator with all settings but the number of clusters."""
    if not isinstance(estimator, Clusterer | None):
        raise NearkinTypeError(f"`estimator` must be nearkin's KMeans(), KMedoids() or NeuralGas(), not {estimator!r}.")
    template: Clusterer = KMeans() if estimator is None else clone(estimator)
    template.metric = template.metric if metric is None else metric
    template.n_jobs = template.n_jobs if n_jobs is None else n_jobs
    if template.random_state is None:
        template.random_state = int(rng.integers(2**31))
    if is_precomputed(template.metric):
        raise NearkinError("choose_k takes a table and a distance, not precomputed distances.")
    if not isinstance(template.init, str):
        raise NearkinError(
            "choose_k can't start every k from the same given centres. Use the estimator's default init."
        )
    return template
