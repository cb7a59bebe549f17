"""Read what clustering takes beside a table: weights, labels, seeds, fitted distances and matrices of distances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.checks import draw_seed
from nearkin.distances import Distance, Metric, frozen_distance
from nearkin.messages import NearkinError, NearkinTypeError
from nearkin.table import read_classes, targets


def read_weights(sample_weight: Any, rows: int) -> Floats:
    """Return a weight for each row, given one for each or one for all."""
    if sample_weight is None or np.isscalar(sample_weight):
        weights = np.full(rows, targets.read_weights([1 if sample_weight is None else sample_weight], 1)[0])
    else:
        weights = targets.read_weights(sample_weight, rows)
    if rows and not weights.any():
        raise NearkinError("sample_weight is zero in every row, which leaves nothing to cluster.")
    return weights


def read_labels(labels: Any, rows: int, what: str = "labels") -> tuple[NDArray[Any], Ints]:
    """Return the sorted distinct labels, and each row's position among them."""
    if labels is None or isinstance(labels, str):
        raise NearkinError(f"`{what}` must have a value for each row, but is {labels!r}.")
    column = targets.read_beside(f"`{what}`", labels, rows).as_labels()
    if len(missing := np.flatnonzero(column.codes < 0)):
        raise NearkinError(f"`{what}` has a missing value in row {missing[0]}. Leave out the rows that have none.")
    if fractions := [label for label in column.used() if isinstance(label, float)]:
        raise NearkinError(f"`{what}` must name groups, but has continuous values such as {fractions[0]}.")
    return read_classes(labels, rows)


def generators(random_state: Any, count: int) -> list[np.random.Generator]:
    """Return independent streams, so that no start depends on which others ran before it."""
    if isinstance(random_state, np.random.Generator):
        return random_state.spawn(count)
    return np.random.default_rng(draw_seed(random_state, size=4)).spawn(count)


def as_fitted(metric: Metric) -> Distance | None:
    """Return the distance if it is fitted already, frozen or not."""
    distance = frozen_distance(metric) or metric
    return distance if isinstance(distance, Distance) and hasattr(distance, "plan_") else None


def is_precomputed(metric: Metric) -> bool:
    """Tell whether a matrix of distances stands in for the table."""
    return isinstance(metric, str) and metric == "precomputed"


def read_matrix(X: Any, columns: int | None = None, owner: str = "nearkin") -> Floats:
    """Return precomputed distances: a square matrix, or else one from new rows to as many fitted `columns`."""
    if hasattr(X, "toarray"):
        raise NearkinTypeError("Sparse input is not supported. With metric='precomputed', pass all distances.")
    matrix = np.asarray(X)
    if matrix.dtype.kind not in "fiu" or matrix.ndim != 2:
        raise NearkinError(
            f"With metric='precomputed', X must be a 2D matrix of distances, not {matrix.ndim}D of {matrix.dtype}. "
            "For a table, name a distance. For condensed distances, use SciPy's squareform."
        )
    if columns is None and matrix.shape[0] != matrix.shape[1]:
        raise NearkinError(f"With metric='precomputed', X must be a square matrix, but has shape {matrix.shape}.")
    if columns is not None and matrix.shape[1] != columns:
        raise NearkinError(
            f"X has {matrix.shape[1]} features, but {owner} is expecting {columns} features as input: the distances "
            "to all fitted rows."
        )
    if np.fmin.reduce(matrix, axis=None, initial=0) < 0:
        raise NearkinError("Negative values in data: precomputed distances can't be below 0.")
    if np.fmax.reduce(matrix, axis=None, initial=0) == np.inf:
        raise NearkinError("The precomputed distances contain infinity. Replace it by a large number.")
    return matrix
