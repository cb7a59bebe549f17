"""What `match` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.distances import Distance
from nearkin.matching.arms import Arms
from nearkin.matching.balance import Balance, Columns
from nearkin.matching.effect import Effect, Members, effect_of
from nearkin.matching.matcher import Assignment
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.neighbors.filters import position_of
from nearkin.report.page import notebook_view
from nearkin.table import Frame, Name, as_table, build_table
from nearkin.table.building import free_name, with_columns
from nearkin.table.columns import Column


@dataclass(frozen=True, eq=False, repr=False)
class Matching:
    """The result of `match`. Its tables are of the cases' frame type, and rows count from 0.

    Attributes:
        pairs: `case_row`, `pool_row`, `rank` (from 1, nearest first) and `distance`, ordered by case and rank.
            With `id`, `case_id` and `pool_id` come first.
        pool_weights: An array with the weight of each pool row. Each matched case divides a weight of 1 among its
            controls. With `replace`, all rows that tie for a place share it here, while `pairs` lists a draw of them.
        imbalanced: The columns that have an imbalanced line in `balance`, worst first.
        verdict: How many were matched, what is still out of balance, and who went unmatched, in words.
        kinds: The kind of each column.
        metric: The fitted distance. That of "propensity" takes scores, and that of "mahalanobis" whitened rows.

    Examples:
        >>> cases, pool = {"age": [50, 60]}, {"age": [30, 59, 51]}
        >>> nk.match(cases, pool).pool_weights
        array([0., 1., 1.])
    """

    pairs: Frame
    pool_weights: Floats
    imbalanced: list[str]
    verdict: str
    kinds: dict[Name, str]
    metric: Distance
    _unmatched: Columns
    _balance: Columns
    _library: str

    @cached_property
    def unmatched(self) -> Frame:
        """The `case_row`, and with `id` the `case_id`, of each case that got no row."""
        return build_table(self._unmatched, self._library)

    @cached_property
    def balance(self) -> Frame:
        """For each `column`, or each `level` of it, the mean or share in both groups and their standardised difference.

        These are `cases_before`, `pool_before`, `smd_before`, and the same `_after`. A line is `imbalanced` if
        `smd_after` is beyond 0.1. A study also has `variance_ratio_` and `ks_`, before and after.
        """
        return build_table(self._balance, self._library)

    def _repr_html_(self) -> str:
        return notebook_view(self.verdict, self.balance)

    def __repr__(self) -> str:
        flagged = f", imbalanced in {listing(self.imbalanced)}" if self.imbalanced else ""
        unmatched = len(self._unmatched["case_row"])
        return f"<{type(self).__name__}: {len(self.pairs):,} pairs, {unmatched:,} cases unmatched{flagged}>"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Matching):
    """The result of `match` for a table with a treatment. All rows, also of `pool_weights`, are those of that table.

    Attributes:
        data: The matched rows' own columns, and their `row`, `set` and `weight`. A set is a case and then its controls,
            which share a weight of 1. A control is listed for each set that it is in.
        scores: Each row's propensity score, if the metric or a caliper was on it.

    Examples:
        >>> trial = {"age": [50, 60, 70, 30, 51, 59, 69], "drug": [1, 1, 1, 0, 0, 0, 0], "days": [5, 8, 9, 2, 7, 9, 12]}
        >>> study = nk.match(trial, treatment="drug", outcome="days")
        >>> study.data["row"].to_list()
        [0, 4, 1, 5, 2, 6]
    """

    data: Frame
    scores: Floats | None
    _members: Members
    _outcomes: dict[Name, Column]  # of the members
    _covariates: Balance | None  # theirs, with the cases first; None if they were matched on a score

    def effect(self, outcome: Name | None = None, *, coverage: float = 0.95) -> Effect:
        """Estimate the mean effect on the treated, for the study's first outcome or another column of `data`."""
        if outcome is None and not self._outcomes:
            raise NearkinError("Name the column that the treatment may have changed, with ", Option("outcome"), ".")
        name = next(iter(self._outcomes)) if outcome is None else outcome
        column = self._outcomes.get(name)
        if column is None:
            column = (table := as_table(self.data)).column(position_of("outcome", name, table))
        return effect_of(name, column, self._members, self._covariates, coverage)


def members_of(arms: Arms, found: Assignment, persons: Ints | None) -> Members:
    """List the rows of each set, which are numbered in the order of their cases."""
    cases, controls, weights = found.shares
    places = np.append(found.matched, arms.size + controls)
    sets = np.searchsorted(found.matched, np.append(found.matched, cases))
    order = np.lexsort([places, sets])
    places, weights = places[order], np.append(np.ones(len(found.matched)), weights)[order]
    rows = np.append(arms.cases.rows, arms.pool.rows)[places]
    return Members(rows, sets[order], weights, places < arms.size, rows if persons is None else persons[places], places)


def data_of(arms: Arms, members: Members) -> Frame:
    """Return the members' own columns, and ours under names that aren't taken."""
    table, added = arms.cases.table, dict[str, Any]()
    for name, values in ("row", members.rows), ("set", members.sets), ("weight", members.weights):
        added[free := free_name(name, table.names)] = values
        if free != name:
            warn(f"The table has a column {name!r} of its own, so that of the matched data is called {free!r}.")
    return with_columns(table.take(members.rows), added)
