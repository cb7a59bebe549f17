"""Try a range of numbers of clusters."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count
from nearkin.cluster.base import Clusterer
from nearkin.cluster.inputs import as_fitted, generators, is_precomputed
from nearkin.cluster.kmeans import KMeans
from nearkin.cluster.silhouette import sampled
from nearkin.cluster.trials import Trials, shuffled
from nearkin.cluster.verdict import best_of, verdict
from nearkin.cluster.weighting import weights_in_words
from nearkin.distances import Distance, Metric, fit_metric
from nearkin.distances.clustering.evidence import originals
from nearkin.engine.clustering.seeds import TooFewRowsError
from nearkin.engine.runtime.threads import limited_to
from nearkin.features.summary import Observed
from nearkin.messages import NearkinError, NearkinTypeError, listing, warn
from nearkin.report import Page
from nearkin.table import Frame, Table, TableLike, as_table, build_table
from nearkin.waiting import working_on

_MOST_KS = 1000
_FIGURES = "k", "silhouette", "shuffled", "stability", "elbow", "inertia"


@dataclass(frozen=True, repr=False)
class KChoice:
    """What `choose_k` found.

    Attributes:
        ks: The numbers of clusters that were tried.
        silhouette: The mean silhouette for each.
        shuffled: The same for tables whose columns were shuffled independently.
        stability: The mean adjusted Rand index between each clustering and those of random halves of the rows.
        elbow: How much more the last cluster lowered the inertia than further ones would. About 1 is no elbow.
        inertia: The inertia for each.
        models: The fitted model for each.
        table: The figures as a table.
        best_k: The k of the sharpest elbow, among those that are stable and beat the shuffled columns if any do.
        found: Whether the table has clusters. If not, `best_k` is merely one way to cut it.
        verdict: A few sentences on what was found, and on any reason to doubt it.
        judged_rows: The positions of the rows on which the figures were measured.
        best_silhouettes: Their silhouettes for `best_k`.

    Examples:
        >>> birds = nk.datasets.load_penguins().drop("species", "island", "sex", "year")
        >>> choice = nk.choose_k(birds, [2, 3, 4], random_state=0)
        >>> choice.found, len(choice.best_model.labels_)
        (True, 344)
    """

    ks: Ints
    silhouette: Floats
    shuffled: Floats
    stability: Floats
    elbow: Floats
    inertia: Floats
    models: dict[int, Clusterer]
    table: Frame
    best_k: int
    found: bool
    verdict: str
    judged_rows: Ints
    best_silhouettes: Floats

    @property
    def best_model(self) -> Clusterer:
        """The fitted model for `best_k`."""
        return self.models[self.best_k]

    def __repr__(self) -> str:
        figures = zip(self.ks, self.silhouette, self.shuffled, self.stability, self.elbow, self.inertia, strict=True)
        lines = [
            "{:>4}  {:>10.3f}  {:>8.3f}  {:>9.3f}  {:>6.1f}  {:>10.5g}".format(*line)
            + "  <- best" * (self.found and int(line[0]) == self.best_k)
            for line in figures
        ]
        header = "   k  silhouette  shuffled  stability   elbow     inertia"
        return "\n".join([weights_in_words(self.best_model.metric_), header, *lines, self.verdict])

    def _repr_html_(self) -> str:
        page = Page("")
        page.text(self.verdict, lead=True)
        page.table({"k": self.ks} | {name: getattr(self, name) for name in _FIGURES[1:]})
        page.text(weights_in_words(self.best_model.metric_))
        return page.fragment()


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
    """Cluster a table for each number of clusters, and tell which fits best, and whether it has clusters at all.

    Args:
        X: The table.
        ks: The numbers of clusters. Those that the table has too few distinct rows for are left out, with a warning.
        estimator: A `KMeans` (the default), `KMedoids` or `NeuralGas`, whose other settings are kept.
        metric: A distance or its name, in place of the estimator's.
        y: The classes, for a distance that needs them.
        repeats: How many random halves of the rows are clustered, and how many tables of shuffled columns.
        sample_size: The most rows that clusters are judged on, and that a half holds. None is no limit.
        random_state: The seed of the samples, and of the starts unless the estimator has its own.
        n_jobs: The number of threads, in place of the estimator's.

    Examples:
        >>> birds = nk.datasets.load_penguins().drop("species", "island", "sex", "year")
        >>> nk.choose_k(birds, range(2, 6), random_state=0).best_k
        2
    """
    ks, table = _read_ks(ks), as_table(X)
    seeding, sampling, *streams = generators(random_state, 2 + check_count("repeats", repeats))
    template = _template(estimator, metric, n_jobs, seeding)
    with limited_to(template.n_jobs), working_on(len(table), "Clustering"):
        distance = as_fitted(template.metric) or template._suited(fit_metric(template.metric, table, y), table, y)
        models = _fit_each(template, distance, table, ks)
        return _judged(models, distance, table, sample_size, [seeding, sampling, *streams])


def _judged(
    models: dict[int, Clusterer], distance: Distance, table: Table, sample_size: int | None, rngs: list[Any]
) -> KChoice:
    (seeding, sampling, *streams), template = rngs, next(iter(models.values()))
    points, ids = template._points(distance, distance.encode(table)), sampled(len(table), sample_size, sampling)
    fields = [own for rule in distance.rules_ for own in getattr(rule.field, "parts", [rule.field])]
    columns = list(map(Observed, fields, distance.schema_.values(table.take(ids), fields)))
    sample, sources = points.subset(ids), originals(columns)
    halves = [points.subset(sampled(len(table), min(len(ids), (len(table) + 1) // 2), rng)) for rng in streams]
    copies = [shuffled(sample, distance, sources, rng) for rng in streams]
    judge = Trials(template, sample, halves, copies, seeding).judge
    trials = [judge(model, model.labels_[ids]) for model in models.values()]

    best = best_of(trials)
    found, words = verdict(best, trials, columns, models[best.k].labels_[ids])
    figures = {name: np.array([getattr(trial, name) for trial in trials]) for name in _FIGURES}
    shown = build_table(figures, table.frame_library)
    return KChoice(
        figures.pop("k"),
        **figures,
        models=models,
        table=shown,
        best_k=best.k,
        found=found,
        verdict=words,
        judged_rows=ids,
        best_silhouettes=best.widths,
    )


def _fit_each(template: Clusterer, distance: Distance, table: Table, ks: list[int]) -> dict[int, Clusterer]:
    models = dict[int, Clusterer]()
    for k in ks:
        try:
            model = copy.copy(template).set_params(n_clusters=k, metric=FrozenEstimator(distance)).fit(table)
        except TooFewRowsError:
            if not models:
                raise
            warn(f"Left out k = {listing(ks[len(models) :])}, for which the table has too few distinct rows.")
            break
        models[k] = model.set_params(metric=template.metric)
    return models


def _read_ks(ks: Iterable[int]) -> list[int]:
    if not isinstance(ks, Iterable):
        raise NearkinError(f"ks must list the numbers of clusters to try, such as range(2, 11), not {ks!r}.")
    if len(given := list(islice(ks, _MOST_KS + 1))) > _MOST_KS:
        raise NearkinError(f"ks lists over {_MOST_KS:,} numbers of clusters. Try fewer, such as range(2, 11).")
    counts = sorted({check_count("Each of ks", k) for k in given})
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
