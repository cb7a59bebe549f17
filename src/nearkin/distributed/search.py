"""The nearest rows, and those within a radius, when the queries or the fitted rows are partitioned."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.dispatch import is_remote
from nearkin.distances.conventions import check_fitted
from nearkin.distributed.distance import fit_metric
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.queries import Block, Search, run
from nearkin.distributed.shards import Shard, fit_shards
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.search import fill_positions
from nearkin.engine.shortlist import SHORT
from nearkin.neighbors.search import NearestNeighbors, Searcher, ragged

Lists: TypeAlias = tuple[NDArray[Any], ...]  # by (query, rank): sorted distances, then whatever comes with them
Within: TypeAlias = tuple[Floats, Ints, Ints]  # distances, positions and offsets


def fit_search(estimator: NearestNeighbors, X: Any, y: Any = None) -> NearestNeighbors:
    """Stand in for `NearestNeighbors.fit`."""
    estimator._default_k()
    table = Partitions(X)
    fit_metric(estimator, table, y)
    fit_shards(estimator, table)
    return estimator


def best_of(parts: Sequence[Lists], k: int) -> Lists:
    """Merge the lists of shards. They come in the order of their rows, so a stable sort settles ties by position."""
    joined = [np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)]
    best = np.argsort(joined[0], axis=1, kind="stable")[:, :k]
    return tuple(np.take_along_axis(array, best, axis=1) for array in joined)


def _nearest(shard: Shard, block: Block, k: int, min_overlap: float) -> Lists:
    cells, groups = block.asking(shard)
    distances, found = shard.index.nearest(cells, min(k, len(shard)), min_overlap=min_overlap, groups=groups)
    carried = () if shard.carried is None else (shard.carried[found],)
    if shard.start:
        np.add(found, shard.start, out=found, where=found >= 0)
    return distances, found, *carried


def nearest(estimator: Searcher, X: Any, k: int, finish: Callable[[Lists, int | None], Any], example: Any) -> Any:
    """Find the distances, positions and any targets of each query's nearest rows, and make lazy arrays of them."""
    ask = partial(_nearest, k=k, min_overlap=estimator.min_overlap)
    return run(estimator, X, Search(ask, partial(best_of, k=k), finish, k), example)


def _listed(lists: Lists, start: int | None) -> tuple[Floats, Ints]:
    distances, positions = lists[:2]
    if (positions[:, -1] < 0).any():
        positions = positions.copy()  # a task's inputs aren't its own
        fill_positions(positions, None if start is None else np.arange(start, start + len(positions)))
    return distances, positions


def kneighbors(estimator: Searcher, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
    """Stand in for `kneighbors`."""
    check_fitted(estimator, "_index")
    if not is_remote(estimator):
        return Partitions(X).answers(estimator, "kneighbors", n_neighbors, return_distance)
    k = estimator._checked_k(X, n_neighbors)
    arrays = nearest(estimator, X, k, _listed, (np.empty((0, k)), np.empty((0, k), np.int64)))
    return arrays if return_distance else arrays[1]


def _within(shard: Shard, block: Block, radius: float, min_overlap: float) -> Within:
    cells, groups = block.asking(shard)
    distances, positions, offsets = shard.index.within(cells, radius, min_overlap=min_overlap, groups=groups)
    return distances, positions + shard.start, offsets


def _all_of(parts: Sequence[Within]) -> Within:
    distances, positions, offsets = zip(*parts, strict=True)
    queries = np.concatenate([np.repeat(np.arange(len(own) - 1), np.diff(own)) for own in offsets])
    order = np.lexsort((joined := np.concatenate(distances), queries))
    return joined[order], np.concatenate(positions)[order], np.sum(offsets, axis=0)


def _split(within: Within, _: int | None) -> Lists:
    distances, positions, offsets = within
    return ragged(distances, offsets), ragged(positions, offsets)


def radius_neighbors(
    estimator: NearestNeighbors,
    X: Any = None,
    radius: float | None = None,
    return_distance: bool = True,
    sort_results: bool = True,
) -> Any:
    """Stand in for `radius_neighbors`."""
    check_fitted(estimator, "_index")
    if not is_remote(estimator):
        return Partitions(X).answers(estimator, "radius_neighbors", radius, return_distance)
    ask = partial(_within, radius=estimator._checked_radius(radius), min_overlap=estimator.min_overlap)
    arrays = run(estimator, X, Search(ask, _all_of, _split, SHORT), (np.empty(0, object),) * 2)
    return arrays if return_distance else arrays[1]
