"""Match cases to rows of a pool."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.checks import check_count, check_overlap, draw_seed
from nearkin.distances import Distance, Metric
from nearkin.engine import pairwise
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import limited_to
from nearkin.matching.balance import MOST_SMD, Balance, imbalances
from nearkin.matching.inputs import declared_kinds, filled_table, fit_without_keys, ids_of, persons_of, position_of
from nearkin.matching.limits import Caliper, read_limits
from nearkin.matching.matcher import METHODS, Matcher, Rules
from nearkin.matching.separation import check_separation
from nearkin.messages import Option, check_choice, listing, warn
from nearkin.table import Name, TableLike, build_table, stack


@dataclass(frozen=True, eq=False)
class Matching:
    """The result of `match`. Its tables are of the cases' frame type, and rows count from 0.

    Attributes:
        pairs: `case_row`, `pool_row`, `rank` (from 1, nearest first) and `distance`, ordered by case and rank.
            With `id`, `case_id` and `pool_id` come first.
        unmatched: The `case_row`, and with `id` the `case_id`, of each case that got no row.
        pool_weights: An array with the weight of each pool row. Each matched case divides a weight of 1 among its
            controls. With `replace`, all rows that tie for a place share it here, while `pairs` lists a draw of them.
        balance: For each `column`, or each `level` of it, the mean or share in both tables and their standardised
            difference: `cases_before`, `pool_before`, `smd_before`, and the same `_after`. A line is `imbalanced` if
            `smd_after` is beyond 0.1.
        imbalanced: The columns that have such a line, worst first.
        metric: The fitted distance.
    """

    pairs: TableLike
    unmatched: TableLike
    pool_weights: Floats
    balance: TableLike
    imbalanced: list[str]
    metric: Distance

    def __repr__(self) -> str:
        flagged = f", imbalanced in {listing(self.imbalanced)}" if self.imbalanced else ""
        return f"<Matching: {len(self.pairs):,} pairs, {len(self.unmatched):,} cases unmatched{flagged}>"


def match(
    cases: TableLike,
    pool: TableLike,
    k: int = 1,
    *,
    method: str = "optimal",
    replace: bool = False,
    exact: Name | Iterable[Name] | None = None,
    caliper: Caliper = None,
    id: Name | None = None,
    metric: Metric = "gower",
    min_overlap: float = 0.5,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Matching:
    """Give each case up to k rows of the pool that are like it.

    Args:
        cases: The rows to find matches for. The distance takes their columns.
        pool: The rows to choose from.
        k: How many rows each case should get.
        method: "optimal" gives as many cases as possible a first row, then a second, and so on, at the least total
            distance. With "greedy", the cases take turns, in their order, at taking the nearest row that is left.
        replace: Whether a row may serve several cases. Each then gets its k nearest, whatever the method, and
            tied rows share a place.
        exact: The columns in which a pair must agree. A missing value agrees with nothing.
        caliper: The greatest distance of a pair, a mapping of the greatest difference by column, or a list of both.
            Differences are in a column's own unit: levels if ordinal, and days or a timedelta for dates.
        id: The column that names the rows of both tables. It stays out of the distance. Pool rows with the same id
            are one person, who serves once, or with `replace` once for each case.
        metric: A distance or its name. It is fitted on both tables together, unless it is frozen.
        min_overlap: Where a distance skips missing values, a row that has under this share of a case's observed weight
            is no match for it.
        random_state: Picks among tied rows, and among equal cases that compete for them.
        n_jobs: The number of threads. None is all cores that the process may use.
    """
    check_choice("method", method, METHODS)
    cases, pool = filled_table("cases", cases), filled_table("pool", pool)
    k, min_overlap = min(check_count("k", k), len(pool)), check_overlap(min_overlap)
    require_memory(256 * k * len(cases), f"{k:,} matches for each of {len(cases):,} cases", "Use a smaller k.")
    both, size, rng = stack([cases, pool]), len(cases), _generator(random_state)
    if id is not None:
        case_ids = position_of("id", id, cases)
        pool_ids = position_of("id", id, pool) if cases.named and pool.named else case_ids
    with limited_to(n_jobs):
        distance = fit_without_keys(metric, both, [cases, pool], {} if id is None else {id: "ignore"})
        fields = [rule.field for rule in distance.rules_]
        check_separation(both, size, distance.schema_, fields, set(declared_kinds(metric, both)))
        limits = read_limits(both, distance.schema_, exact, caliper)
        if k > 1 or not replace:
            limits = limits._replace(persons=persons_of(both, distance.schema_, id, slice(size, None)))
        features, lines = distance.encode(both), Balance(both, distance.schema_, size)
        found = Matcher(size, limits, Rules(k, method, replace, min_overlap), rng).match(distance.plan_, features)
        distances = pairwise.paired(distance.plan_, features[found.pairs.cases], features[size + found.pairs.rows])

    order = np.lexsort([rng.random(len(distances)), distances, found.pairs.cases])
    case_rows, pool_rows = found.pairs.cases[order], found.pairs.rows[order]
    counts = np.bincount(case_rows, minlength=size)
    pairs: dict[str, NDArray[Any]] = {
        "case_row": case_rows,
        "pool_row": pool_rows,
        "rank": np.nonzero(np.arange(k) < counts[:, None])[1] + 1,
        "distance": distances[order],
    }
    unmatched: dict[str, NDArray[Any]] = {"case_row": np.flatnonzero(counts == 0)}
    if id is not None:
        names = {"case_id": ids_of(cases, case_ids, case_rows), "pool_id": ids_of(pool, pool_ids, pool_rows)}
        pairs, unmatched = names | pairs, {"case_id": ids_of(cases, case_ids, unmatched["case_row"])} | unmatched
    balance = lines.table(found.matched, pool_weights := found.pool_weights, shapes=False)
    if imbalanced := list(worst := imbalances(balance)):
        columns = listing((f"{name!r} ({abs(balance['smd_after'][line]):.2f})" for name, line in worst.items()), str)
        problem = f"After matching, the standardised difference is still over {MOST_SMD} in {columns}."
        warn(problem, " For closer pairs, use ", Option("caliper"), " or ", Option("exact"), ".")
    pairs, unmatched, balance = (build_table(table, cases.frame_library) for table in (pairs, unmatched, balance))
    return Matching(pairs, unmatched, pool_weights, balance, imbalanced, distance)


def _generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(draw_seed(random_state))
