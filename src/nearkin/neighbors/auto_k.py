"""Choose the number of neighbours, and the smoothing of their vote, by predicting some fitted rows from the others."""

from collections.abc import Iterator, Sequence

import numpy as np

from nearkin.distances import Distance
from nearkin.engine.distinct import row_hashes
from nearkin.engine.plan import Floats, Ints
from nearkin.neighbors.shard import IndexedRows
from nearkin.neighbors.ties import Neighbors
from nearkin.neighbors.votes import NEARLY, Voting, vote_shares
from nearkin.table import Table, Target

_CANDIDATES = 1, 2, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255
_SMOOTHINGS = 0.03, 0.1, 0.3, 1.0
_TRIED_ROWS = 2000
_FOLDS = 5
_AS_GOOD = 1.02


def _candidates(target: Target) -> list[int]:
    return [k for k in _CANDIDATES if k <= max(1, len(target.values) // 2)]


def held_out_neighbors(
    shard: IndexedRows, distance: Distance, refit: bool, table: Table, target: Target, min_overlap: float
) -> Iterator[Neighbors]:
    """Search for some of a shard's rows among those of other groups. The queries are positions in the table.

    If the distance has learned from the targets, `refit` hides those of the rows that are tried from it.
    """
    folds, k = _folds(shard.cells, target), _candidates(target)[-1]
    for rows in folds:
        fair = distance.unaware_of(rows, table, target) if refit else distance
        if fair is distance and target.groups is None:  # so each row only has to skip itself
            rows = np.concatenate(folds)
            for found in shard.voters_of(shard.cells[rows], k, min_overlap, own=rows):
                yield found._replace(queries=rows[found.queries])
            return
        cells, others = shard.cells if fair is distance else fair.encode(table), np.delete(np.arange(len(table)), rows)
        rest = IndexedRows(fair.plan_, not target.classes, 0, cells[others], target.values[others])
        for found in rest.voters_of(cells[rows], k, min_overlap):
            yield found._replace(queries=rows[found.queries])


def _folds(cells: Floats, target: Target) -> list[Ints]:
    """Return folds of whole groups, with about as many rows as are tried. They go by the rows' contents, not order."""
    keys, groups = row_hashes(cells, target.values), target.groups
    if groups is not None:
        groups, by_row = np.unique(groups, return_inverse=True)[1], keys
        np.add.at(keys := np.zeros(groups.max() + 1, np.uint64), groups, by_row)
    count = max(_FOLDS, len(cells) // _TRIED_ROWS)
    folds = np.empty(len(keys), np.int64)
    folds[np.argsort(keys)] = np.random.default_rng(0).permutation(len(keys)) % count
    folds = folds if groups is None else folds[groups]
    tried = min(count, max(1, round(count * _TRIED_ROWS / len(cells))))
    return [rows for fold in range(tried) if 0 < len(rows := np.flatnonzero(folds == fold)) < len(cells)]


def best_voting(voting: Voting, batches: Sequence[Neighbors], target: Target) -> Voting:
    """Return the voting with the k of least squared error, and if it is smoothed, the smoothing of least log loss."""
    candidates = _candidates(target)
    errors = np.zeros(len(candidates))
    for found in batches:
        truth = target.values[found.queries]
        for at in reversed(range(len(candidates))):  # each k only needs the slots that voted for the next larger
            found, shares = vote_shares(found, candidates[at], voting.weighting)
            errors[at] += _squared_error(voting.tally(found, shares), truth)
    if voting.weighting == "softmax":  # far rows fade out by themselves, and steady the vote
        voting = voting._replace(k=candidates[np.flatnonzero(errors <= errors.min() * _AS_GOOD)[-1]])
    else:
        voting = voting._replace(k=candidates[np.argmax(errors * NEARLY <= errors.min())])
    if not (voting.smoothing and batches):
        return voting
    ballots = [vote_shares(found, voting.k, voting.weighting) for found in batches]
    choices = (voting._replace(smoothing=smoothing) for smoothing in _SMOOTHINGS)
    return min(choices, key=lambda choice: sum(_log_loss(choice, *ballot, target) for ballot in ballots))


def _squared_error(outcomes: Floats, truth: Floats | Ints) -> float:
    if outcomes.ndim == 1:
        return float(np.square(outcomes - truth).sum())
    outcomes[np.arange(len(truth)), truth.astype(np.int64)] -= 1
    return float(np.square(outcomes).sum())


def _log_loss(voting: Voting, found: Neighbors, shares: Floats, target: Target) -> float:
    truth = target.values[found.queries]
    votes = np.einsum("ij,ij->i", shares, found.values == truth[:, None])
    return -float(np.log(votes + voting.base_shares(found, shares) * (voting.base[truth] - votes)).sum())
