"""Which nominal columns bear on the class."""

from typing import Any

import numpy as np

from nearkin.distances.observed import Observed
from nearkin.evaluation.problem import Problem, read_problem
from nearkin.evaluation.statistics import Outcome, association
from nearkin.evaluation.tidy import tidy_table
from nearkin.table import Field, Kinds, Schema, Table, TableLike, Target


def screen(table: Table, field: Field, problem: Problem) -> Outcome:
    """Return Cramér's V between a column's categories and the classes, over the rows where it has no gap."""
    target = Target(problem.targets, int(problem.targets.max()) + 1, np.arange(len(table)))
    column = Observed(field, field.encode(table.column(field.position)), target)
    return association(column.class_counts(len(field.labels))[:, :-1])


def cramers_v(X: TableLike, y: Any, *, kinds: Kinds = None) -> TableLike:
    """Measure how strongly each nominal column goes with the classes y, from 0 to 1.

    Returns:
        A table with a line for each nominal or asymmetric `column`: its number of `values`, `cramers_v`, and the `p`
        of Pearson's chi-square test. Both are NaN for a constant column. Gaps and rows without a class are left out.
    """
    problem = read_problem(X, y, None, "classification", [])
    fields = [field for field in Schema.fit(problem.table, kinds).used if field.is_category]
    lines = ((field.name, len(field.labels), *screen(problem.table, field, problem)) for field in fields)
    return tidy_table(("column", "values", "cramers_v", "p"), lines, problem.table.frame_library)
