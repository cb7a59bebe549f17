"""Match cases to rows of a pool."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.checks import check_count, check_overlap
from nearkin.distances import Distance, Metric
from nearkin.engine.memory import require_memory
from nearkin.matching.balance import Balance
from nearkin.matching.candidates import Candidates
from nearkin.matching.greedy import match_greedily
from nearkin.matching.inputs import declared_kinds, filled_table, fit_without, ids_of, position_of
from nearkin.matching.limits import Caliper, read_limits
from nearkin.matching.optimal import match_optimally
from nearkin.messages import Option, check_choice, listing, warn
from nearkin.table import Name, Table, TableLike, build_table, stack
from nearkin.table.infer import identifiers_of

_METHODS = {"optimal": match_optimally, "greedy": match_greedily}


@dataclass(frozen=True, eq=False)
class Matching:
    """The result of `match`. Its tables are of the cases' frame type, and rows count from 0.

    Attributes:
        pairs: `case_row`, `pool_row`, `rank` (from 1, nearest first) and `distance`, ordered by case and rank.
            With `id`, `case_id` and `pool_id` come first.
        unmatched: The `case_row`, and with `id` the `case_id`, of each case that got no row.
        metric: The fitted distance.
    """

    pairs: TableLike
    unmatched: TableLike
    metric: Distance
    _balance: Balance
    _library: str

    @cached_property
    def balance(self) -> TableLike:
        """How alike the cases and the pool are, worked out when it is first read.

        For each `column`, or each `level` of it, this has the mean or share in both and their standardised
        difference: `cases_before`, `pool_before`, `smd_before`, and the same `_after`.
        """
        return build_table(self._balance.summary(), self._library)

    def __repr__(self) -> str:
        return f"<Matching: {len(self.pairs):,} pairs, {len(self.unmatched):,} cases unmatched>"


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
    n_jobs: int | None = None,
) -> Matching:
    """Give each case up to k rows of the pool that are like it.

    Args:
        cases: The rows to find matches for. The distance takes their columns.
        pool: The rows to choose from.
        k: How many rows each case should get.
        method: "optimal" gives as many cases as possible a first row, then a second, and so on, at the least total
            distance. With "greedy", the cases take turns, in their order, at taking the nearest row that is left.
        replace: Whether a row may serve several cases. Each then gets its k nearest, whatever the method.
        exact: The columns in which a pair must agree. A gap agrees with nothing.
        caliper: The greatest distance of a pair, a mapping of the greatest difference by column, or a list of both.
            Differences are in a column's own unit: levels if ordinal, and days or a timedelta for dates.
        id: The column that names the rows of both tables. It stays out of the distance.
        metric: A distance or its name. It is fitted on both tables together, unless it is frozen.
        min_overlap: Where a distance skips gaps, a row that has under this share of a case's observed weight is
            no match for it.
        n_jobs: The number of threads. None follows `NUMBA_NUM_THREADS`.
    """
    check_choice("method", method, _METHODS)
    cases, pool = filled_table("cases", cases), filled_table("pool", pool)
    k, min_overlap = min(check_count("k", k), len(pool)), check_overlap(min_overlap)
    require_memory(256 * k * len(cases), f"{k:,} matches for each of {len(cases):,} cases", "Use a smaller k.")
    both = stack([cases, pool])
    if id is not None:
        case_ids = position_of("id", id, cases)
        pool_ids = position_of("id", id, pool) if cases.named and pool.named else case_ids
    distance = fit_without(metric, both, _identifiers(both, len(cases), metric, id))
    limits = read_limits(both, distance.schema_, exact, caliper)
    candidates = Candidates(distance.plan_, distance.encode(both), len(cases), limits, min_overlap, n_jobs)
    chosen = candidates.nearest(np.arange(len(cases)), k)[1] if replace else _METHODS[method](candidates, k)

    counts = (chosen >= 0).sum(axis=1)
    case_rows, pool_rows = np.repeat(np.arange(len(cases)), counts), chosen[chosen >= 0]
    distances = candidates.distances(case_rows, pool_rows)
    order = np.lexsort([pool_rows, distances, case_rows])
    pairs: dict[str, NDArray[Any]] = {
        "case_row": case_rows,
        "pool_row": pool_rows[order],
        "rank": np.nonzero(np.arange(k) < counts[:, None])[1] + 1,
        "distance": distances[order],
    }
    unmatched: dict[str, NDArray[Any]] = {"case_row": np.flatnonzero(counts == 0)}
    if id is not None:
        names = {"case_id": ids_of(cases, case_ids, case_rows), "pool_id": ids_of(pool, pool_ids, pairs["pool_row"])}
        pairs, unmatched = names | pairs, {"case_id": ids_of(cases, case_ids, unmatched["case_row"])} | unmatched
    balance, library = Balance(both, distance.schema_, len(cases), case_rows, pool_rows), cases.frame_library
    return Matching(build_table(pairs, library), build_table(unmatched, library), distance, balance, library)


def _identifiers(both: Table, size: int, metric: Metric, id: Name | None) -> list[Name]:
    """Find the identifiers in the longer table alone: two tables that number their rows from 1 repeat them."""
    longer = both.take(np.arange(size) if 2 * size > len(both) else np.arange(size, len(both)))
    settled = declared_kinds(metric, both).keys() | {id}
    found = identifiers_of(longer, settled)
    if found:
        warn(
            f"Left out as identifiers: {listing(found)}. To silence this, name such a column with ",
            Option("id", found[0]),
            ".",
        )
    return found if id is None else [*found, id]
