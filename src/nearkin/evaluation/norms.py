"""The experiments of Doherty et al. (2004) on how the norm and the scaling change who is near.

They use `HEOM(p)`, which on numbers is the Minkowski norm, and which takes categories and missing values too.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from nearkin.arrays import Floats
from nearkin.checks import check_count, one_or_more
from nearkin.distances import HEOM
from nearkin.distances.scales import Divisor
from nearkin.evaluation.candidates import settled_kinds
from nearkin.evaluation.problem import read_problem
from nearkin.messages import NearkinError
from nearkin.neighbors import NearestNeighbors
from nearkin.table import Frame, Kinds, Schema, TableLike, as_table, tidy_table

Powers = float | Iterable[float]
Scales = Divisor | Iterable[Divisor]

_UNIFORM_SHAPE = 1000, 200


def neighbor_counts(
    X: TableLike,
    y: Any,
    *,
    p: Powers = (0.1, 0.5, 1, 2, 4, 10, math.inf),
    n_neighbors: int | Iterable[int] = (3, 5, 9),
    scale: Scales = (None, "range"),
    kinds: Kinds = None,
    n_jobs: int | None = None,
) -> Frame:
    """Count, over all rows, how many of a row's nearest other rows have its class.

    Returns:
        A table with a line for each `scale` ("raw" for None), `p` and `k`: the `count`, and its `share` of all.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> nk.neighbor_counts(X, y, p=[1, 2], n_neighbors=3, scale="range")["count"].to_list()
        [1010, 1014]
    """
    problem = read_problem(X, y, None, "classification", [])
    table, classes = problem.table, problem.targets
    kinds = settled_kinds(Schema.fit(table, kinds), kinds)
    ks, lines = [check_count("n_neighbors", k) for k in one_or_more("n_neighbors", n_neighbors)], []
    for scaling, power in product(one_or_more("scale", scale), one_or_more("p", p)):
        search = NearestNeighbors(max(ks), metric=HEOM(power, kinds=kinds, scale=scaling), n_jobs=n_jobs).fit(table)
        by_rank = (classes[search.kneighbors()[1]] == classes[:, None]).sum(axis=0)
        for k in ks:
            count = int(by_rank[:k].sum())
            lines.append((scaling or "raw", float(power), k, count, count / (k * len(table))))
    return tidy_table(("scale", "p", "k", "count", "share"), lines, table.frame_library)


def relative_contrast(
    X: TableLike | None = None,
    *,
    p: Powers = (0.5, 1, 2, 4, math.inf),
    dimensions: int | Iterable[int] | None = None,
    queries: TableLike | int = 100,
    scale: Divisor = "range",
    kinds: Kinds = None,
    random_state: Any = 0,
) -> Frame:
    """Measure (farthest - nearest) / nearest, which falls toward 0 as more columns make all rows equally far.

    Args:
        X: A table. By default, 1,000 rows of uniform numbers.
        p: One power or several.
        dimensions: How many of the first columns to use. By default 1, 2, 5, 10, 20 and so on, and all.
        queries: A table of rows to measure from, or how many to draw from X; those leave themselves out.
        scale: What differences are divided by.
        kinds: The kind, or the list of levels, of some columns.
        random_state: The seed of the uniform numbers and of the queries.

    Returns:
        A table with a line for each number of `dimensions` and `p`: the median `contrast`, and the number of
        `queries` that have one. A query that coincides with a row has none.

    Examples:
        >>> nk.relative_contrast(p=2, dimensions=[2, 100])["contrast"].round(1).to_list()
        [76.2, 0.4]
    """
    random = check_random_state(random_state)
    counts = [] if dimensions is None else [check_count("dimensions", d) for d in one_or_more("dimensions", dimensions)]
    if X is None:
        X = random.random_sample((_UNIFORM_SHAPE[0], max(counts, default=_UNIFORM_SHAPE[1])))
    table = as_table(X)
    schema = Schema.fit(table, kinds)
    kinds, names = settled_kinds(schema, kinds), [field.name for field in schema.used]
    counts = counts or [*(d for d in (1, 2, 5, 10, 20, 50, 100, 200, 500) if d < len(names)), len(names)]
    if max(counts) > len(names) or len(table) < 2:
        raise NearkinError(f"This needs 2 rows and {max(counts)} usable columns, not {len(table)} and {len(names)}.")
    own = None
    if np.isscalar(queries):
        queries = table.take(own := random.permutation(len(table))[: check_count("queries", queries)])

    lines = []
    for count, power in product(counts, one_or_more("p", p)):
        distance = HEOM(power, kinds=kinds | dict.fromkeys(names[count:], "ignore"), scale=scale).fit(table)
        contrasts = _contrasts(distance.chunks(queries, table), own)
        lines.append((count, float(power), float(np.median(contrasts)) if len(contrasts) else math.nan, len(contrasts)))
    return tidy_table(("dimensions", "p", "contrast", "queries"), lines, table.frame_library)


def _contrasts(chunks: Iterable[Floats], own: Any) -> list[float]:
    contrasts = []
    for query, distances in enumerate(row for chunk in chunks for row in chunk):
        others = distances if own is None else np.delete(distances, own[query])
        if (nearest := others.min()) > 0:
            contrasts.append((others.max() - nearest) / nearest)
    return contrasts
