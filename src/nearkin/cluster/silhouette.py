"""Rousseeuw's (1987) silhouettes under any distance, in memory that grows only with the rows."""

from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.checks import check_count
from nearkin.cluster.inputs import as_fitted, generators, is_precomputed, read_labels, read_matrix
from nearkin.distances import Metric, fit_metric
from nearkin.engine.clustering.silhouette import given_mean_distances, mean_distances
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.threads import limited_to
from nearkin.messages import NearkinError
from nearkin.table import TableLike, as_table


def silhouette_samples(
    X: TableLike, labels: Any, *, metric: Metric = "gower", y: Any = None, n_jobs: int | None = None
) -> Floats:
    """Return each row's silhouette, from -1 to 1: how much nearer its own cluster is on average than the next.

    A row that is alone in its cluster gets 0. A pair with nothing to compare counts as 1 apart.

    Args:
        X: The table, or with `metric="precomputed"` the square matrix of its distances.
        labels: Each row's cluster, as numbers or names.
        metric: A distance or its name. A fitted one, such as a model's `metric_`, is used as it is.
        y: The classes, for a distance that is fitted here and needs them.
        n_jobs: The number of threads. None is all cores that the process may use.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.silhouette_samples(table, [0, 0, 0, 1, 1, 1]).round(2)
        array([0.97, 0.98, 0.97, 0.95, 0.96, 0.93])
    """
    with limited_to(n_jobs):
        plan, rows = _read(X, metric, y)
        return silhouettes(plan, rows, read_labels(labels, len(rows))[1])


def silhouette_score(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric = "gower",
    y: Any = None,
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Return the mean of `silhouette_samples`, or with a `sample_size` that within a random sample of the rows.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> round(nk.silhouette_score(table, [0, 0, 0, 1, 1, 1]), 2)
        0.96
    """
    with limited_to(n_jobs):
        plan, rows = _read(X, metric, y)
        codes = read_labels(labels, len(rows))[1]
        ids = sampled(len(rows), sample_size, generators(random_state, 1)[0])
        if len(ids) < len(rows):
            rows, codes = rows[ids] if plan else rows[np.ix_(ids, ids)], codes[ids]
        return float(silhouettes(plan, rows, codes).mean())


def sampled(rows: int, sample_size: int | None, rng: np.random.Generator) -> Ints:
    """Return the positions of a sample of the rows, or of all."""
    if sample_size is None or check_count("sample_size", sample_size) >= rows:
        return np.arange(rows)
    return np.sort(rng.choice(rows, sample_size, replace=False))


def silhouettes(plan: Plan | None, rows: Floats, labels: Ints) -> Floats:
    """Return the silhouettes of rows of features, or without a plan those of a matrix of distances."""
    clusters, labels = np.unique(labels, return_inverse=True)
    if not 1 < len(clusters) < len(rows):
        raise NearkinError(
            f"A silhouette needs at least 2 clusters, and fewer clusters than rows, but {len(rows):,} rows are in "
            f"{len(clusters):,}."
        )
    own, other = mean_distances(plan, rows, labels) if plan else given_mean_distances(rows, labels)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num((other - own) / np.maximum(own, other))


def _read(X: TableLike, metric: Metric, y: Any) -> tuple[Plan | None, Floats]:
    if is_precomputed(metric):
        return None, read_matrix(X)
    table = as_table(X)
    distance = as_fitted(metric) or fit_metric(metric, table, y)
    return distance.plan_, distance.encode(table)
