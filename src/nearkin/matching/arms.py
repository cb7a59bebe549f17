"""The cases and the pool: from two tables, or from one with a treatment."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Ints
from nearkin.checks import as_list, one_or_more
from nearkin.matching.binary import affirmed
from nearkin.matching.inputs import filled_table, is_ignored
from nearkin.messages import NearkinError, Option, listing, suggestion, warn
from nearkin.neighbors.filters import Names, position_of
from nearkin.spellings import truth_of
from nearkin.table import Kinds, Name, Table, TableLike, per_column, stack
from nearkin.table.columns import Labels, plain_label
from nearkin.table.infer import infer_kind, without_missing_words


class Arm(NamedTuple):
    """The cases or the pool, as some rows of a user's table."""

    table: Table
    rows: Ints
    ids: int | None  # the position of the column that names them


class Design(NamedTuple):
    """The roles of a study's columns."""

    treatment: Name
    treated: Any  # the cases' label
    outcomes: list[Name]

    def check_unused(self, option: str, names: Iterable[Name]) -> None:
        """Refuse to match on the treatment or an outcome."""
        for name in names:
            if name == self.treatment or name in self.outcomes:
                role = "treatment" if name == self.treatment else "outcome"
                raise NearkinError(f"Column {name!r} is the {role}, so it can't be in ", Option(option), ".")


class Arms(NamedTuple):
    """What is to be matched."""

    cases: Arm
    pool: Arm
    both: Table  # the cases, and then the pool
    kinds: dict[Name, Any]  # as declared, with "ignore" for what is no covariate
    inferred: dict[Name, Any]  # the kinds of the covariates that were named, which can't be identifiers
    design: Design | None

    @property
    def size(self) -> int:
        """The number of cases."""
        return len(self.cases.rows)


def from_two_tables(cases: TableLike, pool: TableLike, id: Name | None, covariates: Names, kinds: Kinds) -> Arms:
    """Take all rows of both tables, under the columns of the first."""
    cases, pool = filled_table("cases", cases), filled_table("pool", pool)
    both, case_ids = stack([cases, pool]), None if id is None else position_of("id", id, cases)
    pool_ids = position_of("id", id, pool) if id is not None and cases.named and pool.named else case_ids
    arms = Arm(cases, np.arange(len(cases)), case_ids), Arm(pool, np.arange(len(pool)), pool_ids)
    return Arms(*arms, both, *_kinds(both, [id], covariates, kinds), None)


def from_one_table(
    data: TableLike, treatment: Name, treated: Any, outcome: Names, id: Name | None, covariates: Names, kinds: Kinds
) -> Arms:
    """Split a table by its treatment. Rows that have none take no part."""
    table, outcomes = filled_table("cases", data), [] if outcome is None else as_list(outcome)
    column = without_missing_words(table.column(position_of("treatment", treatment, table))).as_labels()
    for name in outcomes:
        if position_of("outcome", name, table) == table.names.index(treatment):
            raise NearkinError(f"Column {name!r} can't be both the treatment and the outcome.")
    treated = _treated_label(treatment, column, treated)
    is_case, ids = (
        column.codes == list(column.labels).index(treated),
        None if id is None else position_of("id", id, table),
    )
    cases, pool = np.flatnonzero(is_case), np.flatnonzero(~is_case & (column.codes >= 0))
    if lacking := len(table) - len(cases) - len(pool):
        warn(f"Left out {lacking:,} of {len(table):,} rows, which have no value in {treatment!r}.")
    both, design = table.take(np.append(cases, pool)), Design(treatment, treated, outcomes)
    roles, covariates = [id, treatment, *outcomes], None if covariates is None else as_list(covariates)
    design.check_unused("covariates", covariates or [])
    return Arms(Arm(table, cases, ids), Arm(table, pool, ids), both, *_kinds(both, roles, covariates, kinds), design)


def _treated_label(name: Name, column: Labels, given: Any) -> Any:
    """Return the one of a treatment's two labels that marks the cases."""
    if len(labels := column.used()) != 2:
        raise NearkinError(
            f"The treatment {name!r} must have two values, but it has {len(labels):,}"
            + f": {listing(labels)}" * bool(labels)
            + (". Keep the rows of two groups, or recode it." if len(labels) > 2 else ". Include the untreated rows.")
        )
    if given is not None:
        exact = [label for label in labels if label == plain_label(given) or str(label) == str(given)]
        alike = [label for label in labels if truth_of(given) is not None and truth_of(label) == truth_of(given)]
        if not (exact or alike):
            raise NearkinError(f"The treatment {name!r} has no value {given!r}. {suggestion(given, labels)}")
        return (exact or alike)[0]
    if (found := affirmed(labels)) is not None:
        return found
    rarer, other = sorted(
        labels, key=lambda label: (np.sum(column.codes == list(column.labels).index(label)), str(label))
    )
    problem = f"The cases are taken to be the rows whose {name!r} is {rarer!r}, the smaller group."
    warn(problem, " For the other way round, use ", Option("treated", other), ".")
    return rarer


def _kinds(table: Table, roles: list[Name], covariates: Names, given: Kinds) -> tuple[dict[Name, Any], dict[Name, Any]]:
    """Return the `kinds` and the `inferred` of `Arms`."""
    kinds = per_column("kinds", given, table.names) | {name: "ignore" for name in roles if name is not None}
    if covariates is None:
        return kinds, {}
    inferred = {}
    for name in one_or_more("covariates", covariates):
        position = position_of("covariates", name, table)
        if not is_ignored(kinds.get(name)):
            inferred[name] = infer_kind(name, table.column(position))
    return kinds | {name: "ignore" for name in table.names if name not in inferred}, inferred
