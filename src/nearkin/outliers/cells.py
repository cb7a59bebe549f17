"""Judge each cell by the rows that are most like its row in the columns that tell about it."""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.engine.plan import Plan, Term
from nearkin.engine.runtime.threads import run_blocks
from nearkin.engine.search.filters import Allowed
from nearkin.engine.search.index import Index
from nearkin.outliers.columns import Column, Labels, Quantities
from nearkin.outliers.links import Bins, Links
from nearkin.outliers.reference import CALIBRATED_ROWS
from nearkin.table import Field

_CONTEXT_COLUMNS, _LEAST_WEIGHT = 6, 0.03
_RANK_SCALE, _MISSING = 1.5, 0.5  # two random ranks, or a missing value and any other, are half a mismatch apart
_WORST_CONFLICT, _ALL_CONFLICTS = 1.5, 3.0  # what they count beside the neighbours' verdict


class Judged(NamedTuple):
    """What is found of some cells, by (row, column)."""

    surprises: Floats
    blames: Floats  # both cells of an impossible pair surprise, but the wrong one also fits the row's others worse


class Cells:
    """The models of all columns. Rows come as their values, with their position in the reference or -1."""

    def __init__(self, fields: list[Field], reference: Floats, k: int) -> None:
        """Learn from the reference rows, whose categories come first."""
        self._fields, self._sorted = fields, [np.sort(column[~np.isnan(column)]) for column in reference.T]
        self._bins = [Bins.of(column, field.is_category) for field, column in zip(fields, reference.T, strict=True)]
        codes, sizes, ranks = (
            self._codes(reference),
            np.array([bins.size for bins in self._bins]),
            self._ranks(reference),
        )
        self._links = run_blocks(lambda at: Links(codes, sizes, at), range(len(fields)))
        self._contexts = {
            at: _Context(fields, at, self._links[at], reference[:, at], ranks, k)
            for at in range(len(fields))
            if len(self._sorted[at]) > 1
        }

    def judge(self, values: Floats, own: Ints) -> Judged:
        """Judge every cell of some rows."""
        codes, ranks, (surprises, blames) = self._codes(values), self._ranks(values), np.zeros((2, *values.shape))
        for at, context in self._contexts.items():
            rows = np.flatnonzero(~np.isnan(values[:, at]))
            neighbors = context.neighbors(ranks[rows], own[rows])
            surprises[rows, at] = context.model.surprises(values[rows, at], *neighbors, own[rows] >= 0)
            conflicts = self._links[at].conflicts(codes)
            surprises[:, at] += _WORST_CONFLICT * conflicts.max(axis=1, initial=0)
            blames[:, at] = surprises[:, at] + _ALL_CONFLICTS * conflicts.sum(axis=1)
        return Judged(surprises, blames)

    def usual(self, at: int, values: Floats, own: Ints) -> list[list[float]]:
        """Return what the neighbours of some rows have in a column: the ends of a range, or the commonest labels."""
        if not len(values):
            return []
        context = self._contexts[at]
        return list(map(context.model.usual, *context.neighbors(self._ranks(values), own)))

    def _codes(self, values: Floats) -> Ints:
        return np.column_stack([bins.codes(column) for bins, column in zip(self._bins, values.T, strict=True)])

    def _ranks(self, values: Floats) -> Floats:
        """Replace ordered values by their ranks, from 0 to 1, so that a wild one finds neighbours all the same."""
        ranks = values.copy()
        for field, known, column in zip(self._fields, self._sorted, ranks.T, strict=True):
            if not field.is_category:
                doubled = np.searchsorted(known, column) + np.searchsorted(known, column, "right")
                column[:] = np.where(np.isnan(column), np.nan, doubled / max(2 * len(known), 1))
        return ranks


class _Context:
    """The reference rows that have a value in a column, indexed by the columns that tell about it."""

    def __init__(self, fields: list[Field], at: int, links: Links, values: Floats, ranks: Floats, k: int) -> None:
        information = links.information[:_CONTEXT_COLUMNS]
        information = information[information >= _LEAST_WEIGHT * information.max(initial=0)]
        weights = dict(sorted(zip(links.columns.tolist(), information / information.sum(), strict=False)))
        terms = [
            Term(cap=1.0, weight=weight, missing=_MISSING)
            if fields[other].is_category
            else Term(scale=_RANK_SCALE, weight=weight, missing=_MISSING)
            for other, weight in weights.items()
        ]
        # Without links all rows tie, and the first of them, which are a random sample, are everyone's neighbours.
        plan = Plan.of(terms or [Term()], 1, mismatches=sum(fields[other].is_category for other in weights))
        present = np.flatnonzero(~np.isnan(values))
        self._columns, self._values, self._k = list(weights), values[present], min(k, len(present) - 1)
        self._slots = np.full(len(values) + 1, -1)
        self._slots[present] = np.arange(len(present))
        self._index = Index(plan, self._features(ranks[present]))

        some = present[:CALIBRATED_ROWS]
        neighbors, distances = self.neighbors(ranks[some], some)
        self.model: Column = (
            Labels(self._values, values[some], neighbors, distances)
            if fields[at].is_category
            else Quantities(self._values, values[some], neighbors)
        )

    def neighbors(self, ranks: Floats, own: Ints) -> tuple[Floats, Floats]:
        """Return the values of some rows' neighbours, and their distances."""
        distances, positions = self._index.nearest(self._features(ranks), self._k, allowed=Allowed(self._slots[own]))
        return self._values[positions], distances

    def _features(self, ranks: Floats) -> Floats:
        return ranks[:, self._columns] if self._columns else np.zeros((len(ranks), 1))
