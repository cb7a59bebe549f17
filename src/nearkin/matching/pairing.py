"""Match cases to rows of a pool."""

from typing import Any, Literal, overload

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.checks import as_list, check_count, check_overlap, draw_seed
from nearkin.engine import pairwise
from nearkin.engine.distinct import ranks_among_equals
from nearkin.engine.runtime.memory import require_memory
from nearkin.engine.runtime.threads import limited_to
from nearkin.matching.arms import Arms, from_one_table, from_two_tables
from nearkin.matching.balance import Columns, imbalances
from nearkin.matching.inputs import ids_of, persons_of
from nearkin.matching.limits import read_limits
from nearkin.matching.matcher import METHODS, Assignment, Matcher, Rules
from nearkin.matching.measures import Measure, measure
from nearkin.matching.results import Matching, Study, data_of, members_of
from nearkin.matching.tuning import match_tuned
from nearkin.matching.verdict import verdict_of, warn_of_imbalance
from nearkin.messages import NearkinError, Option, check_choice
from nearkin.neighbors.filters import Caliper, Names, split_caliper
from nearkin.table import Kinds, Name, TableLike, build_table
from nearkin.waiting import working_on


@overload
def match(cases: TableLike, pool: None = None, k: int = 1, *, treatment: Name, **options: Any) -> Study: ...
@overload
def match(cases: TableLike, pool: TableLike, k: int = 1, **options: Any) -> Matching: ...
def match(  # type: ignore[misc]
    cases: TableLike,
    pool: TableLike = None,
    k: int = 1,
    *,
    treatment: Name | None = None,
    outcome: Names = None,
    covariates: Names = None,
    treated: Any = None,
    method: Literal["optimal", "greedy"] = "optimal",
    replace: bool = False,
    exact: Names = None,
    caliper: Caliper = None,
    id: Name | None = None,
    metric: Any = "auto",
    propensity: Any = None,
    kinds: Kinds = None,
    min_overlap: float = 0.5,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Matching:
    """Give each case up to k controls that are like it: from a second table, or from the untreated rows of one.

    Args:
        cases: The rows to find matches for, or with `treatment` all rows of the study.
        pool: The rows to choose from, if there is no `treatment`.
        k: How many rows each case should get.
        treatment: The column, with two values, that tells the cases from the pool. The result is then a `Study`.
        outcome: The column, or columns, that the treatment may have changed. The matching never looks at them.
        covariates: The columns to match on. By default, all others but identifiers.
        treated: The treatment's value for the cases. By default true, 1, "yes" or "treated", or else the rarer one.
        method: "optimal" gives as many cases as possible a first row, then a second, and so on, at the least total
            distance. With "greedy", the cases take turns at taking the nearest row that is left: in their order,
            or on the propensity score from the highest down.
        replace: Whether a row may serve several cases. Each then gets its k nearest, whatever the method, and
            tied rows share a place.
        exact: The columns in which a pair must agree. A missing value agrees with nothing.
        caliper: A number, a mapping of the greatest difference by column, or a list of both. Differences are in a
            column's own unit: levels if ordinal, and days or a timedelta for dates. The number is in standard
            deviations of the propensity score, but for two tables under a plain distance it is the greatest distance.
        id: The column that names the rows. It stays out of the distance. Pool rows with the same id
            are one person, who serves once, or with `replace` once for each case.
        metric: "tuned" for balance, "propensity", "mahalanobis", a classifier whose score is matched on, or any
            distance or its name, which is fitted on cases and pool together unless it is frozen. "auto" is "tuned"
            with `treatment`, and otherwise "gower".
        propensity: A classifier for the score of a caliper or of "propensity". By default, a logistic regression.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        min_overlap: Where a distance skips missing values, a row that has under this share of a case's observed weight
            is no match for it.
        random_state: Picks among tied rows, and among equal cases that compete for them.
        n_jobs: The number of threads. None is all cores that the process may use.

    Examples:
        >>> cases, pool = {"age": [50, 60]}, {"age": [30, 59, 51]}
        >>> nk.match(cases, pool).pairs["pool_row"].to_list()
        [2, 1]
    """
    check_choice("method", method, METHODS)
    if (pool is None) == (treatment is None):
        raise NearkinError("Give either one table and its ", Option("treatment"), ", or the cases and a pool.")
    if treatment is not None:
        arms = from_one_table(cases, treatment, treated, outcome, id, covariates, kinds)
    elif outcome is None and treated is None:
        arms = from_two_tables(cases, pool, id, covariates, kinds)
    else:
        option = Option("treated" if outcome is None else "outcome")
        raise NearkinError(option, " is for one table with a ", Option("treatment"), ". Join the cases and the pool.")
    size, k, rng = arms.size, min(check_count("k", k), len(arms.pool.rows)), _generator(random_state)
    rules, (number, by_column) = Rules(k, method, replace, check_overlap(min_overlap)), split_caliper(caliper)
    if arms.design:
        arms.design.check_unused("exact", exact := [] if exact is None else as_list(exact))
        arms.design.check_unused("caliper", by_column)
    require_memory(256 * k * size, f"{k:,} matches for each of {size:,} cases", "Use a smaller k.")

    with limited_to(n_jobs), working_on(len(arms.both), "Matching"):
        measured = measure(arms, metric, propensity, number < np.inf)
        name, distance, features, schema, balance, scores = measured
        limits = read_limits(arms.both, schema, exact, number, by_column, scores)
        if k > 1 or not replace:
            limits = limits._replace(persons=persons_of(arms.both, schema, id, slice(size, None)))
        turns = np.argsort(-features[:size, 0], kind="stable") if name == "propensity" else None
        matcher = Matcher(size, limits, rules, rng, turns)
        plan = distance.plan_
        found = match_tuned(matcher, plan, features, balance) if name == "tuned" else matcher.match(plan, features)
        distances = pairwise.paired(plan, features[found.pairs.cases], features[size + found.pairs.rows])
    return _result(arms, measured, found, _pairs(arms, found, distances, rng.random(len(distances))), id)


def _pairs(arms: Arms, found: Assignment, distances: Floats, lots: Floats) -> Columns:
    order = np.lexsort([lots, distances, found.pairs.cases])
    cases, controls = found.pairs.cases[order], found.pairs.rows[order]
    pairs = _named(arms, case=cases, pool=controls)
    return pairs | {"rank": ranks_among_equals(cases) + 1, "distance": distances[order]}


def _named(arms: Arms, **places: Ints) -> Columns:
    """Return the ids, if there are any, and the rows in the user's tables of some cases and pool rows."""
    ids, rows = Columns(), Columns()
    for (side, own), arm in zip(places.items(), (arms.cases, arms.pool), strict=False):
        rows[f"{side}_row"] = arm.rows[own]
        if arm.ids is not None:
            ids[f"{side}_id"] = ids_of(arm.table, arm.ids, arm.rows[own])
    return ids | rows


def _result(arms: Arms, measured: Measure, found: Assignment, pairs: Columns, id: Name | None) -> Matching:
    table, unmatched = arms.cases.table, np.delete(np.arange(arms.size), found.matched)
    balance = measured.balance.table(found.matched, found.pool_weights, shapes=arms.design is not None)
    warn_of_imbalance(balance)
    parts: dict[str, Any] = {
        "pairs": build_table(pairs, table.frame_library),
        "imbalanced": list(imbalances(balance)),
        "verdict": verdict_of(arms, found, unmatched, measured.balance, balance),
        "kinds": measured.schema.kind_by_column,
        "metric": measured.distance,
        "_unmatched": _named(arms, case=unmatched),
        "_balance": balance,
        "_library": table.frame_library,
    }
    if arms.design is None:
        return Matching(pool_weights=found.pool_weights, **parts)
    weights, scores = np.zeros(len(table)), None if measured.scores is None else np.full(len(table), np.nan)
    weights[arms.pool.rows] = found.pool_weights
    if scores is not None:
        scores[np.append(arms.cases.rows, arms.pool.rows)] = measured.scores
    members = members_of(arms, found, persons_of(arms.both, measured.schema, id, slice(None)))
    outcomes = {name: table.column(table.names.index(name)).take(members.rows) for name in arms.design.outcomes}
    data, sides = data_of(arms, members), (members.places[members.is_case], members.places[~members.is_case])
    parts["_covariates"] = None if measured.name == "propensity" or not len(data) else measured.balance.take(*sides)
    return Study(pool_weights=weights, data=data, scores=scores, _members=members, _outcomes=outcomes, **parts)


def _generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(draw_seed(random_state))
