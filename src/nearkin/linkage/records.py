"""`duplicates`, and its result."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from nearkin.arrays import Flags, Floats, Ints
from nearkin.checks import check_positive
from nearkin.distances import Distance
from nearkin.distances.weights import Weights
from nearkin.engine.distinct import row_hashes
from nearkin.engine.pairwise import paired
from nearkin.engine.plan import Plan
from nearkin.engine.runtime.threads import limited_to
from nearkin.features.summary import Rule
from nearkin.linkage.columns import record_distance, stamps_of
from nearkin.linkage.pairs import FARTHEST, Chance, Pairs, choose_threshold, gap_of, near_pairs
from nearkin.neighbors.filters import position_of
from nearkin.neighbors.reasons import reasons
from nearkin.progress import progress_bar
from nearkin.report import Page
from nearkin.table import Frame, Kinds, Name, Table, TableLike, as_table, build_table
from nearkin.table.building import cells_of
from nearkin.table.fields import require_rows

_LEAST_FILLED = 0.5  # of the weight that a usual row has
_UNLIKE = 0.8  # no typo makes two texts differ so much
_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Duplicates:
    """What `duplicates` found.

    Attributes:
        labels: A number for each row's record, counted from 0 in the order of the rows. Copies share theirs.
        pairs: A table of the pairs that make up the records, with the columns `first` and `second` (ids, or else
            positions), `distance` and `differences`. Equal rows are each paired with the first of them.
        threshold: The greatest distance of such a pair. It is NaN if none could be chosen.
        verdict: A sentence or two on what was found.
        metric: The fitted distance.

    Examples:
        >>> people = {"name": ["Maria Gonzalez", "John Smith", "Maria Gonzales"]}
        >>> nk.duplicates(people, threshold=0.4).first_rows
        array([0, 1])
    """

    labels: Ints
    pairs: Frame
    threshold: float
    verdict: str
    metric: Distance

    @property
    def first_rows(self) -> Ints:
        """The position of each record's first row. These rows are the table without its duplicates."""
        return np.unique(self.labels, return_index=True)[1]

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        page, pairs = Page(""), as_table(self.pairs[:_SHOWN])
        page.text(self.verdict, lead=True)
        page.table({str(name): cells_of(pairs, at) for at, name in enumerate(pairs.names)})
        return page.fragment()


def duplicates(
    X: TableLike,
    *,
    threshold: float | None = None,
    id: Name | None = None,
    kinds: Kinds = None,
    weights: Weights = None,
    n_jobs: int | None = None,
) -> Duplicates:
    """Group the rows that are the same record, despite typos and missing values.

    Names, codes and dates are compared as text, and other cells by whether they are equal. A column counts for more,
    the more seldom two rows agree in it. A row that lacks over half of that weight is never taken for a copy.

    Args:
        X: The table.
        threshold: The greatest distance between copies, from 0 to 1. By default, it is put in the gap that sets the
            near pairs apart from the rest, if there is one and chance doesn't explain them.
        id: The column that names the rows. It stays out of the distance.
        kinds: The kind of some columns, or "ignore".
        weights: Factors for the weights of some columns.
        n_jobs: The number of threads. None is all cores that the process may use.

    Examples:
        >>> people = {
        ...     "name": ["Maria Gonzalez", "John Smith", "Maria Gonzales", "Wei Chen"],
        ...     "phone": ["555-0142", "202-7781", "555-0142", "917-3306"],
        ... }
        >>> nk.duplicates(people).labels
        array([0, 1, 0, 2])
    """
    require_rows(len(table := as_table(X)))
    ids = None if id is None else cells_of(table, position_of("id", id, table))
    threshold = None if threshold is None else check_positive("threshold", threshold, zero=True)
    with limited_to(n_jobs):
        distance = record_distance(table, id, kinds, weights)
        features = distance.encode(table)
        pairs, chosen = _linked(distance, features, threshold, stamps_of(table))
        labels = _components(pairs, len(table))
        shown = _shown(distance, table, features, pairs, ids)
    return Duplicates(labels, shown, np.nan if chosen is None else chosen, _verdict(labels, chosen), distance)


def _linked(
    distance: Distance, features: Floats, threshold: float | None, stamps: Collection[Name]
) -> tuple[Pairs, float | None]:
    plan = distance.plan_
    filled = np.einsum("ij,j->i", ~np.isnan(features), plan.terms["weight"])
    rows = np.flatnonzero((filled >= _LEAST_FILLED * np.median(filled)) & (filled > 0))
    # In the order of their hashes, equal rows come together, and nothing depends on the order of the table.
    comparable = np.nan_to_num(features[rows], nan=-1)
    order = np.argsort(row_hashes(comparable), kind="stable")
    rows = rows[order]
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (np.diff(comparable[order], axis=0) != 0).any(axis=1)
    distinct = rows[is_first]
    equal = Pairs(distinct[np.cumsum(is_first) - 1], rows, np.zeros(len(rows))).only(np.flatnonzero(~is_first))

    with progress_bar("Comparing the rows", 1.0) as advance:
        near = near_pairs(
            plan, features[distinct], FARTHEST + gap_of(plan) if threshold is None else threshold, advance
        )
    ends = np.sort([distinct[near.firsts], distinct[near.seconds]], axis=0)
    pairs = Pairs._make(map(np.concatenate, zip(equal, (*ends, near.distances), strict=True)))
    if threshold is None and (len(distance.rules_) > 1 or 2 * len(distinct) > len(rows)):
        columns = [slice(*own) for own in pairwise(accumulate((len(own.terms) for own in distance.rules_), initial=0))]
        unlike = [
            _are_unlike(rule, features[:, own], pairs)
            for rule, own in zip(distance.rules_, columns, strict=True)
            if rule.field.name not in stamps
        ]
        chance, sizes = Chance.of(plan, features[rows], columns), np.bincount(equal.firsts, minlength=len(features)) + 1
        threshold = choose_threshold(
            pairs, sizes, np.reshape(unlike, (len(unlike), len(pairs.firsts))).T, chance, gap_of(plan)
        )
    pairs = pairs.only(np.flatnonzero(pairs.distances <= (-1 if threshold is None else threshold)))
    return pairs.only(np.lexsort([pairs.seconds, pairs.firsts])), threshold


def _are_unlike(rule: Rule, features: Floats, pairs: Pairs) -> Flags:
    diffs = paired(Plan.of(rule.terms, 1, True, rule.counts), features[pairs.firsts], features[pairs.seconds])
    return diffs > _UNLIKE


def _components(pairs: Pairs, rows: int) -> Ints:
    from scipy.sparse import coo_array, csgraph  # slow to load

    links = coo_array(
        (np.ones(len(pairs.firsts)), (pairs.firsts.astype(np.int32), pairs.seconds.astype(np.int32))), (rows, rows)
    )
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


def _shown(distance: Distance, table: Table, features: Floats, pairs: Pairs, ids: Ints | None) -> TableLike:
    names = [field.name for field in distance.columns_]
    first, second = (
        {name: cells_of(own, table.names.index(name)) for name in names} for own in map(table.take, pairs[:2])
    )
    columns = {
        "first": pairs.firsts if ids is None else ids[pairs.firsts],
        "second": pairs.seconds if ids is None else ids[pairs.seconds],
        "distance": pairs.distances,
        "differences": reasons(distance, (features[pairs.firsts], features[pairs.seconds]), (first, second), None),
    }
    return build_table(columns, table.frame_library)


def _verdict(labels: Ints, threshold: float | None) -> str:
    if threshold is None:
        return (
            f"No duplicates were found among the {len(labels):,} rows: no pairs stand apart as nearer than chance "
            "would make them, unless they differ in one column throughout, as a patient's visits do. Leave such a "
            "column out, or give a threshold: at 0, equal rows are grouped."
        )
    sizes = np.bincount(labels)
    return (
        f"{len(labels) - len(sizes):,} of the {len(labels):,} rows repeat an earlier one, at a threshold of "
        f"{threshold:g}. {np.count_nonzero(sizes > 1):,} of the {len(sizes):,} records have copies, and none has "
        f"more than {sizes.max():,} rows."
    )
