"""Rows that come in consecutive pieces: cut them elsewhere, or fetch some by position.

A piece is a task for an array, a series, a frame or a tuple of arrays. *Bounds* are the position of each piece's first
row, and last the number of rows.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.distributed.tasks import Task, computed, task
from nearkin.distributed.workers import running_on


def pieces_of(collection: Any) -> list[Task]:
    """Return the pieces of a Dask array, series or frame."""
    if isinstance(collection, da.Array):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    # Tuning would join small files, and results would no longer line up with the caller's partitions.
    with dask.config.set({"optimization.tune.active": False}):
        return list(collection.to_delayed())


def bounds_of(lengths: Iterable[int]) -> Ints:
    """Return the bounds of pieces of these lengths."""
    return np.cumsum([0, *lengths])


def count_rows(pieces: Sequence[Task]) -> list[int]:
    """Return the length of each piece."""
    return computed([task(len, piece) for piece in pieces])


def recut(pieces: Sequence[Task], bounds: Ints, wanted: Ints, places: Sequence[Collection[str]] = ()) -> list[Task]:
    """Return the same rows in pieces of other bounds. If the pieces' workers are given, they are cut there."""
    cuts = []
    for start, stop in pairwise(wanted.tolist()):
        first = min(int(np.searchsorted(bounds, start, "right")), len(pieces)) - 1
        last = max(int(np.searchsorted(bounds, stop)), first + 1)
        own = [slice(max(0, start - at), stop - at) for at in bounds[first:last].tolist()]
        with running_on(places[first] if places else ()):
            cuts.append(task(_cut, list(pieces[first:last]), shares=own))
    return cuts


def fetch(pieces: Sequence[Task], bounds: Ints, positions: Ints) -> list[Any]:
    """Bring the rows at some sorted positions here, as a share of each piece that has any, or else of the first."""
    shares = zip(pieces, np.split(positions, np.searchsorted(positions, bounds[1:-1])), bounds, strict=False)
    picks = [task(take, piece, rows=rows - start) for piece, rows, start in shares if len(rows)]
    return computed(picks or [task(take, pieces[0], rows=positions)])


def take(data: Any, rows: slice | Ints) -> Any:
    """Return some rows of a piece that is in memory."""
    return getattr(data, "iloc", data)[rows]


def joined(pieces: Sequence[Any]) -> Any:
    """Stack pieces that are in memory."""
    filled = [piece for piece in pieces if len(piece)] or pieces[:1]  # an empty piece may have any dtype
    if len(filled) == 1:
        return filled[0]
    return np.concatenate(filled) if isinstance(filled[0], np.ndarray) else pd.concat(filled)


def _cut(pieces: Sequence[Any], shares: Sequence[slice]) -> Any:
    if isinstance(pieces[0], tuple):
        return tuple(_cut(arrays, shares) for arrays in zip(*pieces, strict=True))
    return joined(list(map(take, pieces, shares)))
