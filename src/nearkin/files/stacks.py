"""Join columns end to end, so that a wide table takes as few calls of Polars as a tall one."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

OWNER = pl.col("owner")


def stacked(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Return each cell's `text`, and as its `owner` the position of its column."""
    owners = np.repeat(np.arange(len(columns), dtype=np.uint32), list(map(len, columns)))
    return pl.DataFrame({"text": pl.concat(columns, rechunk=True), "owner": owners})


def unstacked(stack: pl.DataFrame, columns: Sequence[pl.Series]) -> Iterator[dict[str, pl.Series]]:
    """Yield the part of each of a frame's columns that belongs to each of the stacked ones."""
    start, results = 0, stack.to_dict()
    for column in columns:
        yield {key: series.slice(start, len(column)) for key, series in results.items()}
        start += len(column)
