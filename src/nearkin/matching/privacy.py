"""How close synthetic rows come to real records."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.checks import check_overlap
from nearkin.distances import Distance, Metric
from nearkin.engine.distinct import row_hashes
from nearkin.engine.runtime.threads import limited_to
from nearkin.engine.search.filters import Allowed
from nearkin.engine.search.index import Index
from nearkin.matching.copies import find_originals, respelled
from nearkin.matching.inputs import filled_table, fit_without_keys, ids_of
from nearkin.matching.leaks import NEAR_BY_CHANCE, Closer, Count, judge, near_copy_limit, sample_of
from nearkin.neighbors.filters import position_of
from nearkin.report.page import notebook_view
from nearkin.table import Frame, Name, TableLike, build_table
from nearkin.waiting import working_on


@dataclass(frozen=True, eq=False)
class ClosestRecords:
    """The result of `closest_records`.

    Attributes:
        records: A table of the synthetic one's frame type with a line for each of its rows: the closest `real_row`
            (from 0; -1 if none can be compared), the `distance` to it, the `ratio` of that to the distance to the
            second closest, and whether the row is a `copy` or a `near_copy`.
            With `id`, `real_id` comes first; with a holdout,
            `holdout_distance` comes last.
        copies: The number of synthetic rows that equal a real one in all compared columns, missing values included,
            whichever types they are stored in.
        near_copies: The number of other rows whose `ratio` is under 0.5, and under that of 99% of the real rows.
        leaks: Whether there are more copies, near-copies or rows closer to the real table than chance explains.
        verdict: The same in words.
        closer_to_real: The share of synthetic rows that are closer to the real table than to the holdout.
        closer_to_holdout: The share for which it is the other way round. The rest are ties.
        chance: The real table's share of all real rows, which is the share of the untied rows that it would get if
            the synthesiser had learned nothing particular to it.
        metric: The fitted distance.

    Examples:
        >>> real, synthetic = {"age": [21, 35, 47, 62]}, {"age": [35, 54]}
        >>> nk.closest_records(synthetic, real).records["copy"].to_list()
        [True, False]
    """

    records: Frame
    copies: int
    near_copies: int
    leaks: bool
    verdict: str
    closer_to_real: float | None
    closer_to_holdout: float | None
    chance: float | None
    metric: Distance

    def _repr_html_(self) -> str:
        return notebook_view(self.verdict)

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
        min_overlap: Where a distance skips missing values, a record that has under this share of a synthetic row's
            observed weight is not compared with it.
        n_jobs: The number of threads. None is all cores that the process may use.

    Examples:
        >>> real, synthetic = {"age": [21, 35, 47, 62]}, {"age": [35, 54]}
        >>> nk.closest_records(synthetic, real).copies
        1
    """
    synthetic, real = filled_table("synthetic", synthetic), filled_table("real", real)
    min_overlap, real_ids = check_overlap(min_overlap), None if id is None else position_of("id", id, real)
    holdout = None if holdout is None else filled_table("holdout", holdout)

    with limited_to(n_jobs), working_on(len(real), "Searching"):
        distance = fit_without_keys(metric, real, [synthetic, real], {} if id is None else {id: "ignore"})
        schema, real_features = distance.schema_, distance.encode(real)
        made_up = respelled(synthetic, schema)
        queries = distance.encode(made_up)
        originals = find_originals(made_up, real, schema, distance.columns_)
        queries[originals >= 0] = real_features[originals[originals >= 0]]  # a copy's rounding is no distance
        index, sample = Index(distance.plan_, real_features), sample_of(len(real), len(synthetic))
        distances, positions = index.nearest(queries, 2, min_overlap=min_overlap)
        others = Allowed(own=sample)
        by_chance = _ratios(index.nearest(real_features[sample], 2, min_overlap=min_overlap, allowed=others)[0])
        if holdout is not None:
            index = Index(distance.plan_, distance.encode(respelled(holdout, schema)))
            held_out = index.nearest(queries, 2, min_overlap=min_overlap)[0]

    rows = np.where(originals >= 0, originals, positions[:, 0])  # an incomplete row can tie with the original
    records: dict[str, NDArray[Any]] = {} if real_ids is None else {"real_id": ids_of(real, real_ids, rows)}
    first, ratios, copies, limit = (
        distances[:, 0].copy(),
        _ratios(distances),
        originals >= 0,
        near_copy_limit(by_chance),
    )
    near = (ratios < limit) & ~copies
    records |= {"real_row": rows, "distance": first, "ratio": ratios, "copy": copies, "near_copy": near}

    to_real = to_holdout = chance = closer = None
    if holdout is not None:
        records["holdout_distance"] = held_out[:, 0].copy()
        own, other = np.nan_to_num([distances, held_out], nan=np.inf)
        to_real, to_holdout = (float(np.mean(a[:, 0] < b[:, 0])) for a, b in ((own, other), (other, own)))
        # Ties within a table would favour the larger one.
        alone = (int(np.sum(a[:, 0] < np.minimum(a[:, 1], b[:, 0]))) for a, b in ((own, other), (other, own)))
        closer = Closer(next(alone), next(alone), len(real), len(holdout))
        chance = len(real) / (len(real) + len(holdout))
    repeats = np.unique(row_hashes(real_features), return_counts=True)[1]
    copied = Count(int(copies.sum()), len(synthetic)), Count(int(repeats[repeats > 1].sum()), len(real))
    nearly = Count(int(near.sum()), int((~copies).sum())), Count(math.ceil(NEAR_BY_CHANCE * len(sample)), len(sample))
    table, (leaks, verdict) = build_table(records, synthetic.frame_library, synthetic), judge(copied, nearly, closer)
    return ClosestRecords(
        table, copied[0].found, nearly[0].found, leaks, verdict, to_real, to_holdout, chance, distance
    )


def _ratios(distances: Floats) -> Floats:
    first, second = distances.T
    return np.divide(first, second, out=np.ones(len(first)), where=first != second)
