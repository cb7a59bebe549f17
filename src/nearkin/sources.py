"""The one place that looks at where a table is."""

from typing import Any

from nearkin.rows import LocalRows, Rows
from nearkin.table import as_table
from nearkin.table.frames import is_dask


def rows_of(X: Any) -> Rows:
    """Wrap a table in memory or on Dask. Dask is only imported if the caller has done so."""
    if Rows in type(X).__mro__:
        return X
    if is_dask(X):
        from nearkin.distributed import DaskRows

        return DaskRows(X)
    return LocalRows(as_table(X))


def in_memory(values: Any) -> Any:
    """Compute an array or a series, if it is on Dask."""
    return values.compute() if is_dask(values) else values
