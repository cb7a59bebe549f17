"""Which nominal columns bear on the class."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc  # scipy.stats would take longer to load than a table takes to describe

from nearkin.evaluation.problem import Problem, read_problem
from nearkin.features.summary import Observed
from nearkin.table import Field, Frame, Kinds, Schema, Table, TableLike, Target, tidy_table


class Association(NamedTuple):
    """Cramér's V, and the p-value of Pearson's chi-square test."""

    v: float
    p: float


def association(counts: ArrayLike) -> Association:
    """Test counts by (value, class). Empty rows and columns are dropped; if just one is left, both results are NaN."""
    table = np.asarray(counts, np.float64)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return Association(math.nan, math.nan)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi2, (down, across) = float(((table - expected) ** 2 / expected).sum()), np.subtract(table.shape, 1)
    return Association(math.sqrt(chi2 / table.sum() / min(down, across)), float(chdtrc(down * across, chi2)))


def column_association(table: Table, field: Field, problem: Problem) -> Association:
    """Return Cramér's V between a column's categories and the classes, over the rows where it has a value."""
    target = Target(problem.targets, int(problem.targets.max()) + 1)
    column = Observed(field, field.encode(table.column(field.position)), target)
    return association(column.class_counts(len(field.labels))[:, :-1])


def cramers_v(X: TableLike, y: Any, *, kinds: Kinds = None) -> Frame:
    """Measure how strongly each nominal column goes with the classes y, from 0 to 1.

    Returns:
        A table with a line for each nominal or asymmetric `column`: its number of `values`, `cramers_v`, and the `p`
        of Pearson's chi-square test. Both are NaN for a constant column. Rows without a value or a class are left out.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> nk.cramers_v(X, y).columns
        ['column', 'values', 'cramers_v', 'p']
    """
    problem = read_problem(X, y, None, "classification", [])
    fields = [field for field in Schema.fit(problem.table, kinds).used if field.is_category]
    lines = ((field.name, len(field.labels), *column_association(problem.table, field, problem)) for field in fields)
    return tidy_table(("column", "values", "cramers_v", "p"), lines, problem.table.frame_library)
