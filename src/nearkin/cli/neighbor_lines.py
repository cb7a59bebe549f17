"""The result of `neighbors`, on one machine and on a cluster, where it comes a block at a time."""

from collections.abc import Callable

import numpy as np
import polars as pl

from nearkin.cli.notes import counted, say
from nearkin.engine.plan import Floats, Ints


def neighbor_lines(
    distances: Floats, positions: Ints, queries: pl.Series, names: Callable[[Ints], pl.Series]
) -> pl.DataFrame:
    """Return a line for each neighbour that could be compared with its query, under the rows' labels."""
    found = ~np.isnan(distances)
    asked, ranks = np.nonzero(found)
    return pl.DataFrame(
        {"query": queries[asked], "rank": ranks + 1, "neighbor": names(positions[found]), "distance": distances[found]}
    )


def tell_short(rows: int) -> None:
    """Say how many rows lack some of their neighbours, if any do."""
    if rows:
        say(f"{counted(rows, 'row')} got fewer neighbours, as gaps left too little to compare.")
