"""Which nominal columns bear on the class."""

from typing import Any

import numpy as np

from nearkin.distances.observed import Classes, Observed
from nearkin.evaluation.problem import read_problem
from nearkin.evaluation.statistics import Outcome, association
from nearkin.table import Field, Kinds, Schema, Table, TableLike, build_table


def screen(table: Table, field: Field, classes: Classes) -> Outcome:
    """Return Cramér's V between a column's categories and the classes, over the rows where it has no gap."""
    column = Observed(field, field.encode(table.column(field.position)), classes)
    return association(column.class_counts(len(field.labels))[:, :-1])


def cramers_v(X: TableLike, y: Any, *, kinds: Kinds = None) -> TableLike:
    """Measure how strongly each nominal column goes with the classes y, from 0 to 1.

    Returns:
        A table with a line for each nominal or asymmetric `column`: its number of `values`, `cramers_v`, and the `p`
        of Pearson's chi-square test. Both are NaN for a constant column. Gaps and rows without a class are left out.
    """
    problem = read_problem(X, y, None, "classification", [])
    classes = Classes(problem.targets, problem.targets.max() + 1)
    fields = [field for field in Schema.fit(problem.table, kinds).used if field.is_category]
    outcomes = np.reshape([screen(problem.table, field, classes) for field in fields], (-1, 2))
    columns = {
        "column": np.fromiter((field.name for field in fields), object),
        "values": np.array([len(field.labels) for field in fields], np.int64),
        "cramers_v": outcomes[:, 0],
        "p": outcomes[:, 1],
    }
    return build_table(columns, problem.table.frame_library)
