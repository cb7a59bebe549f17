"""How close synthetic rows come to real records."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.checks import check_overlap
from nearkin.distances import Distance, Metric
from nearkin.engine.plan import Floats, Ints, has_gaps
from nearkin.engine.search import Index
from nearkin.matching.inputs import filled_table, fit_without, ids_of, position_of
from nearkin.table import Name, Table, TableLike, build_table


@dataclass(frozen=True, eq=False)
class ClosestRecords:
    """The result of `closest_records`.

    Attributes:
        records: A table of the synthetic one's frame type with a line for each of its rows: the closest `real_row`
            (from 0; -1 if none can be compared), the `distance` to it, the `ratio` of that to the distance to the
            second closest, and whether the row is a `copy`. With `id`, `real_id` comes first; with a holdout,
            `holdout_distance` comes last.
        copies: The number of synthetic rows that equal a real one in all compared columns, gaps included.
        closer_to_real: The share of synthetic rows that are closer to the real table than to the holdout.
        closer_to_holdout: The share for which it is the other way round. The rest are ties.
        chance: The real table's share of all real rows, which is the share of the untied rows that it would get if
            the synthesiser had learned nothing particular to it.
        metric: The fitted distance.
    """

    records: TableLike
    copies: int
    closer_to_real: float | None
    closer_to_holdout: float | None
    chance: float | None
    metric: Distance

    def __repr__(self) -> str:
        shares = ""
        if self.chance is not None:
            shares = f", {self.closer_to_real:.1%} closer to real, {self.closer_to_holdout:.1%} to holdout"
        return f"<ClosestRecords: {len(self.records):,} rows, {self.copies:,} copies{shares}>"


def closest_records(
    synthetic: TableLike,
    real: TableLike,
    holdout: TableLike | None = None,
    *,
    id: Name | None = None,
    metric: Metric = "gower",
    min_overlap: float = 0.5,
    n_jobs: int | None = None,
) -> ClosestRecords:
    """Find the real record that is closest to each synthetic row.

    Args:
        synthetic: The made-up rows.
        real: The rows that the synthesiser was trained on.
        holdout: Real rows that it has not seen.
        id: The column that names the real rows. It stays out of the distance.
        metric: A distance or its name. It is fitted on `real` alone, so wild synthetic values can't stretch a range.
        min_overlap: Where a distance skips gaps, a record that has under this share of a synthetic row's observed
            weight is not compared with it.
        n_jobs: The number of threads. None follows `NUMBA_NUM_THREADS`.
    """
    synthetic, real = filled_table("synthetic", synthetic), filled_table("real", real)
    min_overlap, real_ids = check_overlap(min_overlap), None if id is None else position_of("id", id, real)
    distance = fit_without(metric, real, [] if id is None else [id])
    queries = distance.encode(synthetic)

    def nearest(table: Table, k: int) -> tuple[Floats, Ints]:
        index = Index(distance.plan_, distance.encode(table), n_jobs)
        return index.nearest(queries, k, min_overlap=min_overlap, n_jobs=n_jobs)

    distances, positions = nearest(real, 2)
    (first, second), originals = distances.T, np.full(len(queries), -1)
    # A copy is 0 from its original, unless some of its cells can't be compared.
    if distance.plan_.given(has_gaps(queries)).gappy or not (first > 0).all():
        originals = _originals(distance, synthetic, real)
    rows = np.where(originals >= 0, originals, positions[:, 0])  # a row with gaps can tie with the original
    records: dict[str, NDArray[Any]] = {} if real_ids is None else {"real_id": ids_of(real, real_ids, rows)}
    ratios = np.divide(first, second, out=np.ones(len(first)), where=first != second)
    records |= {"real_row": rows, "distance": first.copy(), "ratio": ratios, "copy": originals >= 0}

    to_real = to_holdout = chance = None
    if holdout is not None:
        holdout = filled_table("holdout", holdout)
        records["holdout_distance"] = nearest(holdout, 1)[0][:, 0]
        own, other = np.nan_to_num([first, records["holdout_distance"]], nan=np.inf)
        to_real, to_holdout = float(np.mean(own < other)), float(np.mean(other < own))
        chance = len(real) / (len(real) + len(holdout))
    table = build_table(records, synthetic.frame_library, synthetic)
    return ClosestRecords(table, int(records["copy"].sum()), to_real, to_holdout, chance, distance)


def _originals(distance: Distance, synthetic: Table, real: Table) -> Ints:
    """Return the first real row that each synthetic row equals, or -1.

    A distance of 0 would not do: gaps are skipped or charged for, and distinct values can be 0 apart.
    """
    keys = _row_keys(distance, real)
    first_with = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
    return np.array([first_with.get(key, -1) for key in _row_keys(distance, synthetic)], np.int64)


def _row_keys(distance: Distance, table: Table) -> list[bytes]:
    """Return the bytes of each row's values, with one spelling for zero and one for a gap."""
    values = np.column_stack(list(distance.schema_.values(table, [rule.field for rule in distance.rules_])))
    values = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))
    return values.view(f"V{values.itemsize * values.shape[1]}").ravel().tolist()
