"""Choose the number of neighbours, and the smoothing of their vote, by predicting some fitted rows from the others."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances import Distance
from nearkin.engine.distinct import row_hashes
from nearkin.engine.votes import NEARLY
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.votes import Voting
from nearkin.table import Table, Target

_CANDIDATES = 1, 2, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255
_SMOOTHINGS = 0.03, 0.1, 0.3, 1.0
_TRIED_ROWS = 2000
_FOLDS = 5
_ERROR_TOLERANCE = 1.02


def _candidates(target: Target) -> list[int]:
    return [k for k in _CANDIDATES if k <= max(1, len(target.values) // 2)]


def held_out_neighbors(
    shard: IndexedRows, distance: Distance, refit: bool, table: Table, target: Target, min_overlap: float
) -> Iterator[Neighbors]:
    """Search for some of a shard's rows among those of other groups. The queries are positions in the table.

    If the distance has learned from the targets, `refit` hides those of the rows that are tried from it.
    """
    folds, k = _folds(shard.features, target), _candidates(target)[-1]
    for rows in folds:
        fair = distance.unaware_of(rows, table, target) if refit else distance
        if fair is distance and target.groups is None:  # so each row only has to skip itself
            rows = np.concatenate(folds)
            for found in shard.voters_of(shard.features[rows], k, min_overlap, own=rows):
                yield found._replace(queries=rows[found.queries])
            return
        features, others = (
            shard.features if fair is distance else fair.encode(table),
            np.delete(np.arange(len(table)), rows),
        )
        rest = IndexedRows(fair.plan_, not target.classes, 0, features[others], target.values[others])
        for found in rest.voters_of(features[rows], k, min_overlap):
            yield found._replace(queries=rows[found.queries])


def _folds(features: Floats, target: Target) -> list[Ints]:
    """Return folds of whole groups, with about as many rows as are tried. They go by the rows' contents, not order."""
    keys, groups = row_hashes(features, target.values), target.groups
    if groups is not None:
        groups, by_row = np.unique(groups, return_inverse=True)[1], keys
        np.add.at(keys := np.zeros(groups.max() + 1, np.uint64), groups, by_row)
    count = max(_FOLDS, len(features) // _TRIED_ROWS)
    folds = np.empty(len(keys), np.int64)
    folds[np.argsort(keys)] = np.random.default_rng(0).permutation(len(keys)) % count
    folds = folds if groups is None else folds[groups]
    tried = min(count, max(1, round(count * _TRIED_ROWS / len(features))))
    return [rows for fold in range(tried) if 0 < len(rows := np.flatnonzero(folds == fold)) < len(features)]


def best_voting(voting: Voting, batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the voting with the k of least squared error, and if it is smoothed, the smoothing of least log loss."""
    candidates = _candidates(target)
    errors = np.array([_loss(voting._replace(k=k), batches, target, _squared_error) for k in candidates])
    if voting.weighting == "softmax":  # distant rows weigh little, and a larger k lowers the variance
        voting = voting._replace(k=candidates[np.flatnonzero(errors <= errors.min() * _ERROR_TOLERANCE)[-1]])
    else:
        voting = voting._replace(k=candidates[np.argmax(errors * NEARLY <= errors.min())])
    choices = [voting._replace(smoothing=smoothing) for smoothing in _SMOOTHINGS if voting.smoothing and batches]
    return min(choices, key=lambda choice: _loss(choice, batches, target, _log_loss), default=voting)


def _loss(voting: Voting, batches: Sequence[Neighbors], target: Target, loss: Callable[[Floats, Any], float]) -> float:
    return sum(loss(voting.outcomes(found), target.values[found.queries]) for found in batches)


def _squared_error(outcomes: Floats, truth: Floats | Ints) -> float:
    if outcomes.ndim == 1:
        return float(np.square(outcomes - truth).sum())
    outcomes[np.arange(len(truth)), truth.astype(np.int64)] -= 1
    return float(np.square(outcomes).sum())


def _log_loss(probabilities: Floats, truth: Ints) -> float:
    return -float(np.log(probabilities[np.arange(len(truth)), truth]).sum())
