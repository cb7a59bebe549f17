"""`Rows` on Dask."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.distributed.columns import MergedColumn, merged_columns
from nearkin.distributed.moments import Moments
from nearkin.distributed.partitions import Partitions
from nearkin.distributed.parts import Tasks
from nearkin.distributed.pieces import bounds_of, count_rows, pieces_of, recut, take
from nearkin.distributed.shards import Shards
from nearkin.distributed.survey import survey
from nearkin.distributed.tasks import shared
from nearkin.rows import Parts, Rows, Shard
from nearkin.table import Kinds, Name, Schema, Table, TableLike
from nearkin.table.frames import is_dask
from nearkin.table.targets import check_length, one_for_each_row


class DaskRows(Partitions, Rows):
    """A Dask frame, or an array of two dimensions."""

    in_memory = False
    _moments: Mapping[Name, Moments] = {}

    def anew(self) -> "DaskRows":
        return DaskRows(self.given)

    def fit_schema(self, kinds: Kinds) -> Schema:
        schema, self._moments = survey(self, kinds)
        return schema

    def summarize(self, schema: Schema, codes: Parts[Ints] | None = None, classes: int = 0) -> Sequence[MergedColumn]:
        return merged_columns(self, schema, self._moments, codes, classes)

    def map_table(
        self, work: Callable[..., TableLike], beside: Parts[Any], new_labels: Mapping[int, Collection[Any]]
    ) -> TableLike:
        results, empty = self.map(work, beside), self.head.native
        if self.is_array:
            return results.map(np.asarray).joined(np.asarray(empty))
        growing = [
            self.head.names[at]
            for at, labels in new_labels.items()
            if isinstance(dtype := empty.dtypes.iloc[at], pd.CategoricalDtype)
            and not (labels and set(labels) <= set(dtype.categories))
        ]
        meta = dd.utils.clear_known_categories(empty, growing, index=False)
        divisions = self.frame.divisions if len(results.tasks) == self.frame.npartitions else None
        return dd.from_delayed(results.tasks, meta, divisions, verify_meta=False)

    def beside(self, what: str, values: Any) -> Tasks[Any]:
        bounds = bounds_of(self.lengths)
        if is_dask(values):
            own = bounds_of(count_rows(pieces := pieces_of(values)))
            check_length(what, own[-1], len(self))
            return Tasks(recut(pieces, own, bounds), self.lengths)
        values = one_for_each_row(what, values, len(self))
        if not isinstance(values, np.ndarray | pd.Series | pd.DataFrame):
            values = pd.Series(values if isinstance(values, list | tuple | range) else np.asarray(values))
        return Tasks([shared(take(values, slice(*ends))) for ends in pairwise(bounds)], self.lengths)

    def index(
        self,
        encode: Callable[[Table], Floats],
        build: Callable[[int, Floats, NDArray[Any] | None], Shard],
        payload: Parts[NDArray[Any]] | None = None,
    ) -> Shards:
        return Shards(self, encode, build, payload)
