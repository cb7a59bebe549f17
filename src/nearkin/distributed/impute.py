"""Fill gaps from partitioned donors. Each shard names its nearest donors for each gap, and the best of all give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator

from nearkin.dispatch import is_dask, is_remote
from nearkin.distances.conventions import check_fitted
from nearkin.distributed.distance import fit_metric
from nearkin.distributed.partitions import Partitions, call
from nearkin.distributed.results import as_frame, check_lazy_output
from nearkin.distributed.search import Lists, best_of
from nearkin.distributed.shards import Shard, fit_shards
from nearkin.distributed.summaries import join_counts, mean_of_parts, sum_in_parts
from nearkin.distributed.survey import all_labels
from nearkin.distributed.tasks import Task, computed, merged, shared, snapshot
from nearkin.engine.plan import Floats, Ints
from nearkin.impute import Donors, Filler, KNNImputer, warn_unfilled
from nearkin.neighbors.votes import resolve_weighting
from nearkin.table import Field, Schema, Table, TableLike, as_table

Gaps = tuple[Floats, NDArray[np.bool_]]  # the queries' cells, and their gaps by (column, row)


@dataclass
class _Stock(Filler):
    """What is known of a column's donors in some shards, without their rows."""

    field: Field
    count: int
    grain: float | None
    summary: Any  # the distinct values with their counts, or the sum in parts

    def overall(self) -> tuple[Floats, Ints]:
        if self.field.is_quantity:
            return np.array([mean_of_parts([self.summary], self.count)]), np.array([self.count])
        return self.summary


def _take_stock(shard: Shard) -> list[_Stock]:
    return [
        _Stock(own.field, own.count, own.grain, sum_in_parts(own.present()) if own.field.is_quantity else own.overall())
        for own in shard.carried
    ]


def _join_stocks(parts: Sequence[list[_Stock]]) -> list[_Stock]:
    result = []
    for stocks in zip(*parts, strict=True):
        field, summaries = stocks[0].field, [stock.summary for stock in stocks]
        summary = sum_in_parts(np.concatenate(summaries)) if field.is_quantity else join_counts(summaries)
        grain = min(stock.grain or 0.0 for stock in stocks) or None
        result.append(_Stock(field, sum(stock.count for stock in stocks), grain, summary))
    return result


def _values(table: Table, schema: Schema) -> Floats:
    return np.array(list(schema.values(table, schema.used)))


def fit_imputer(estimator: KNNImputer, X: Any, y: Any = None) -> KNNImputer:
    """Stand in for `KNNImputer.fit`."""
    estimator._check_parameters()
    table = Partitions(X)
    fit_metric(estimator, table, y)
    estimator.weighting_ = resolve_weighting(estimator.weights, estimator.metric_)
    schema = estimator.metric_.schema_
    if isinstance(estimator.metric, FrozenEstimator) and len(table):  # it may not know all of these rows' labels
        nominal = [field for field in schema.used if field.kind == "nominal"]
        columns = all_labels(table, places := schema.locate(table.empty, nominal))
        own = {field.name: Donors.of(field, columns[at]).field for field, at in zip(nominal, places, strict=True)}
        schema = replace(schema, fields=tuple(own.get(field.name, field) for field in schema.fields))
    fields, values = schema.used, table.map(_values, table.each(schema))
    shards = fit_shards(estimator, table, values, lambda columns: list(map(Donors, fields, columns)))
    estimator._donors = merged(_join_stocks, next(shards.ready_for(0).in_turn()).visit_all(_take_stock)).compute()
    return estimator


def _find_gaps(table: Table, imputer: KNNImputer) -> Gaps:
    return imputer._encode(table), imputer._gaps(table)


def _search_donors(shard: Shard, gaps: Gaps, imputer: KNNImputer) -> list[Lists]:
    return list(imputer._find_donors(shard.index, shard.carried, *gaps))


def _best_donors(parts: Sequence[list[Lists]], k: int) -> list[Lists]:
    return [best_of(lists, k) for lists in zip(*parts, strict=True)]


def _fill(table: Table, imputer: KNNImputer, gaps: Gaps, found: list[Lists]) -> TableLike:
    return imputer._filled(table, gaps[1], found)


def _donors_for(estimator: Any, gaps: Sequence[Task], imputer: Task, rows: float = math.inf) -> list[Task]:
    copies, k = estimator._index.ready_for(rows).in_turn(), estimator.n_neighbors
    return [merged(_best_donors, next(copies).visit_all(_search_donors, own, imputer), k=k) for own in gaps]


def impute(estimator: KNNImputer, X: Any) -> TableLike:
    """Stand in for `KNNImputer.transform`. A table in memory has to come back in its own type, so it isn't lazy."""
    check_fitted(estimator, "_index")
    twin = snapshot(estimator, *["_index"] * is_remote(estimator))
    if not is_dask(X):
        local = as_table(X)
        own = _find_gaps(local, estimator)
        (found,) = computed(_donors_for(estimator, [shared(own)], shared(twin), len(local)))
        return estimator._as_output(local, _fill(local, estimator, own, found))
    check_lazy_output(estimator)
    table = Partitions(X)
    estimator._encode(table.empty)
    warn_unfilled([donors.field.name for donors in estimator._donors if not donors.count])  # a worker's is unseen
    imputers = table.each(twin)
    if is_remote(estimator):
        gaps = table.map(_find_gaps, imputers)
        parts = table.map(_fill, imputers, gaps, _donors_for(estimator, gaps, imputers[0]))
    else:
        parts = table.map(call, imputers, method="transform")
    divisions = table.frame.divisions if len(parts) == table.frame.npartitions else (None,) * (len(parts) + 1)
    filled = as_frame(parts, _outline(estimator, table.empty), divisions)
    return filled if isinstance(X, dd.DataFrame) else filled.to_dask_array()


def _outline(estimator: KNNImputer, empty: Table) -> pd.DataFrame:
    """Return the result without rows. Categories that a donor may add to are no longer known."""
    fields, frame = [donors.field for donors in estimator._donors], empty.native
    growing = [
        empty.names[at]
        for field, at in zip(fields, estimator.metric_.schema_.locate(empty, fields), strict=True)
        if isinstance(dtype := frame.dtypes.iloc[at], pd.CategoricalDtype)
        and not (field.labels and set(field.labels) <= set(dtype.categories))
    ]
    return dd.utils.clear_known_categories(frame, growing, index=False)
