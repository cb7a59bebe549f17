"""Matching, held to SciPy's dense assignment and to a plain greedy loop."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.matching import candidates, optimal


def people(rng, rows, shift=0, gaps=0.0, coarse=False):
    table = pd.DataFrame(
        {
            "age": rng.integers(0, 3 if coarse else 30, rows) + shift,
            "score": rng.integers(0, 2, rows) if coarse else rng.normal(shift / 10, 1, rows),
            "site": rng.choice(list("abcde"), rows, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
            "sex": rng.choice(list("fm"), rows),
        }
    )
    return table.mask(rng.random(table.shape) < gaps)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    shape = {"gaps": rng.choice([0, 0, 0.15]), "coarse": rng.random() < 0.3}
    cases = people(rng, rng.choice([1, 7, 40, 150]), rng.choice([0, 0, 10, 40]), **shape)
    cases = cases.iloc[rng.integers(0, 3, len(cases)) % len(cases)] if rng.random() < 0.2 else cases
    pool = people(rng, rng.choice([2, 30, 150, 600]), **shape)
    options = {
        "k": int(rng.choice([1, 1, 2, 4])),
        "exact": [[], [], ["sex"], ["site", "sex"]][rng.integers(4)],
        "caliper": [[], [], [0.2], [{"age": 2}], [0.4, {"age": 12, "score": 1}]][rng.integers(5)],
        "metric": str(rng.choice(["gower", "gower", "heom"])),
    }
    return cases, pool, options


def allowed_distances(cases, pool, exact, caliper, metric, **_):
    """The dense matrix, with infinity for the pairs that are not allowed."""
    both = pd.concat([cases, pool])
    matrix = (nk.Gower() if metric == "gower" else nk.HEOM()).fit(both).pairwise(cases, pool)
    allowed = ~np.isnan(matrix)
    if metric == "gower":
        has, pool_has = cases.notna().to_numpy(float), pool.notna().to_numpy(float)
        allowed &= has @ pool_has.T >= has.sum(axis=1)[:, None] / 2
    for name in exact:
        allowed &= cases[name].to_numpy(object)[:, None] == pool[name].to_numpy(object)
    for part in caliper:
        for name, width in part.items() if isinstance(part, dict) else [(None, part)]:
            allowed &= (abs(cases[name].to_numpy()[:, None] - pool[name].to_numpy()) if name else matrix) <= width
    return np.where(allowed, matrix, np.inf)


def dense_optimum(matrix, k):
    """Return how many cases get a first row, a second and so on, and the least total distance."""
    costs, turns = np.tile(matrix, (k, 1)), np.repeat(np.arange(k), len(matrix))
    nothing = np.where(np.eye(len(costs)), 1e4 * (k - turns), np.inf)
    slots, rows = linear_sum_assignment(np.hstack([costs, nothing]))
    real = rows < matrix.shape[1]
    return np.bincount(turns[real], minlength=k).tolist(), costs[slots[real], rows[real]].sum()


def plain_greedy(matrix, k):
    matrix, pairs = matrix.copy(), set()
    for _ in range(k):
        for case, distances in enumerate(matrix):
            if distances.min() < np.inf:
                pairs.add((case, row := distances.argmin()))
                matrix[:, row] = np.inf
    return pairs


def checked_pairs(result, matrix):
    pairs = result.pairs
    assert np.array_equal(pairs.distance, matrix[pairs.case_row, pairs.pool_row])
    assert pairs.equals(pairs.sort_values(["case_row", "distance", "pool_row"]))
    assert pairs["rank"].tolist() == (pairs.groupby("case_row").cumcount() + 1).tolist()
    assert result.unmatched.case_row.tolist() == sorted(set(range(len(matrix))) - set(pairs.case_row))
    return set(zip(pairs.case_row, pairs.pool_row, strict=True))


def check_optimal(result, matrix, k):
    checked_pairs(result, matrix)
    counts, total = dense_optimum(matrix, k)
    assert result.pairs.pool_row.is_unique
    assert np.bincount(result.pairs["rank"].to_numpy() - 1, minlength=k).tolist() == counts
    assert result.pairs.distance.sum() == pytest.approx(total, abs=1e-8)


@pytest.fixture(params=["as it comes", "as if large"])
def either_route(request, monkeypatch):
    """Small tables would seldom get to the index, or to the solver for crowds."""
    if request.param == "as if large":
        monkeypatch.setattr(optimal, "_SLOTS_AT_ONCE", 4)
        for name in "_WIDE", "_WIDE_UNDER_LIMITS", "_SCANS_PER_INDEX", "_ROWS_PER_CANDIDATE":
            monkeypatch.setattr(candidates, name, 0)


@pytest.mark.parametrize("seed", range(60))
def test_every_method_agrees_with_its_reference(seed, either_route):
    cases, pool, options = random_problem(seed)
    matrix, k = allowed_distances(cases, pool, **options), options["k"]

    check_optimal(nk.match(cases, pool, **options), matrix, k)
    assert checked_pairs(nk.match(cases, pool, method="greedy", **options), matrix) == plain_greedy(matrix, k)

    nearest = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    expected = {(case, row) for case, rows in enumerate(nearest) for row in rows if matrix[case, row] < np.inf}
    assert checked_pairs(nk.match(cases, pool, replace=True, **options), matrix) == expected


@pytest.mark.parametrize(
    "distance", [nk.Gower(), nk.HEOM(0.3), nk.EstabrookRogers(), nk.Minkowski(np.inf), nk.Minkowski(100)], ids=repr
)
@pytest.mark.parametrize(("width", "rows"), [(1, 3000), (2, 3000), (2, 300), (2, 200)])
def test_cases_that_all_want_the_same_rows(distance, width, rows):
    rng = np.random.default_rng(0)
    cases, pool = rng.normal(25_000, 10_000, (300, width)), rng.normal(0, 10_000, (rows, width))
    result = nk.match(pd.DataFrame(cases), pool, metric=distance)
    matrix = result.metric.pairwise(cases, pool)
    checked_pairs(result, matrix)
    assert len(result.pairs) == result.pairs.pool_row.nunique() == min(matrix.shape)
    assert result.pairs.distance.sum() == pytest.approx(matrix[linear_sum_assignment(matrix)].sum(), rel=1e-9)


@pytest.mark.parametrize("pool_rows", [1500, 4000])
def test_groups_of_equal_cases_that_compete(pool_rows):
    rng = np.random.default_rng(0)
    cases, pool = pd.DataFrame(rng.integers(4, 8, (2000, 2))), pd.DataFrame(rng.integers(0, 9, (pool_rows, 2)))
    result = nk.match(cases, pool, method="greedy")
    matrix = result.metric.pairwise(cases, pool)
    assert checked_pairs(result, matrix) == plain_greedy(matrix, 1)


def test_equal_cases_share_one_search(monkeypatch):
    searches, nearest = [], candidates.Candidates.nearest
    monkeypatch.setattr(candidates.Candidates, "nearest", lambda *given: searches.append(1) or nearest(*given))
    pairs = pairs_of({"site": ["a", "b"] * 1500}, {"site": ["a", "b"] * 5000}, method="greedy")
    assert pairs == [(row, row) for row in range(3000)]
    assert len(searches) == 1


def pairs_of(*arguments, **options):
    return nk.match(*arguments, **options).pairs.select("case_row", "pool_row").rows()


def test_the_optimum_matches_more_before_it_matches_closer():
    cases, pool = {"x": [1, 0]}, {"x": [1, 2]}
    assert pairs_of(cases, pool, caliper={"x": 1}) == [(0, 1), (1, 0)]
    assert pairs_of(cases, pool, caliper={"x": 1}, method="greedy") == [(0, 0)]


@pytest.mark.parametrize("method", ["optimal", "greedy"])
def test_every_case_gets_one_row_before_any_gets_two(method):
    assert pairs_of({"x": [0, 100]}, {"x": [0, 1, 2]}, k=3, method=method)[:1] == [(0, 0)]
    assert [case for case, _ in pairs_of({"x": [0, 100]}, {"x": [0, 1]}, k=10**9, method=method)] == [0, 1]


def test_calipers_are_in_the_columns_own_units():
    assert pairs_of({"x": [0.7]}, {"x": [0.8, 0.81]}, k=2, caliper={"x": 0.1}) == [(0, 0)]
    days = {"seen": [dt.date(2024, 3, day) for day in (3, 4, 9)]}
    for width in 2, dt.timedelta(days=2), np.timedelta64(48, "h"), pd.Timedelta("2D"):
        assert pairs_of({"seen": [dt.date(2024, 3, 1)]}, days, k=3, caliper={"seen": width}) == [(0, 0)]
    sizes = nk.Gower(kinds={"size": ["S", "M", "L"]})
    assert pairs_of({"size": ["S"]}, {"size": ["L", "M"]}, k=2, caliper={"size": 1}, metric=sizes) == [(0, 1)]
    logs = nk.Gower(kinds={"x": "logratio"})
    assert pairs_of({"x": [10]}, {"x": [12, 13]}, k=2, caliper={"x": 2}, metric=logs) == [(0, 0)]


def test_limits_hold_for_columns_outside_the_distance():
    cases, pool = {"x": [0], "day": [5], "ward": [7]}, {"x": [0, 1, 2], "day": [9, 5, 6], "ward": ["7", "8", "7"]}
    metric = nk.Gower(kinds={"day": "ignore", "ward": "ignore"})
    assert pairs_of(cases, pool, k=3, exact="ward", caliper={"day": 1}, metric=metric) == [(0, 2)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_ids_come_back_in_the_callers_frame_type(frame):
    cases = frame({"who": ["007", "008"], "x": [1.0, 50.0]})
    result = nk.match(cases, {"outcome": [0, 1], "x": [9, 2], "who": [2**60, 2**60 + 1]}, id="who", caliper=0.1)
    assert {type(result.pairs), type(result.unmatched), type(result.balance)} == {type(cases)}
    assert pa.table(result.pairs).to_pylist() == [
        {
            "case_id": "007",
            "pool_id": 2**60 + 1,
            "case_row": 0,
            "pool_row": 1,
            "rank": 1,
            "distance": pytest.approx(1 / 49),
        }
    ]
    assert pa.table(result.unmatched).to_pylist() == [{"case_id": "008", "case_row": 1}]
    assert (
        repr(nk.match(cases, frame({"who": ["a"], "x": [9.0]}), id="who", caliper=0))
        == "<Matching: 0 pairs, 2 cases unmatched>"
    )


def test_row_numbers_that_both_tables_use_stay_out_of_the_distance():
    rng = np.random.default_rng(0)
    cases, pool = people(rng, 10), people(rng, 40)
    with pytest.warns(nk.NearkinWarning, match="identifiers: 'id'"):
        numbered = nk.match(cases.assign(id=range(10)), pool.assign(id=range(40)))
    assert numbered.pairs.equals(nk.match(cases, pool).pairs)


def test_a_frozen_distance_is_kept():
    hvdm = nk.HVDM().fit({"site": list("aabbcc")}, [0, 0, 1, 1, 0, 0])
    result = nk.match({"site": ["a"]}, {"site": ["b", "c", "new"]}, metric=FrozenEstimator(hvdm))
    assert result.metric is hvdm
    assert result.pairs.rows() == [(0, 1, 1, 0.0)]
    assert result.balance["level"].to_list() == ["a", "b", "c", "new"]


def test_the_balance_table():
    cases = {"x": [0, 10, 50], "sex": ["f", "m", "m"], "constant": [0.1] * 3}
    pool = {"x": [1, 3, 11, 90, None], "sex": ["f", "f", "m", "f", "f"], "constant": [0.1] * 5}
    balance = nk.match(cases, pool, k=2, exact="sex", caliper={"x": 3}).balance
    assert balance.select("column", "level").rows() == [
        ("x", None),
        ("x", "(missing)"),
        ("sex", "f"),
        ("sex", "m"),
        ("constant", None),
    ]
    x, gaps, women, _, constant = balance.drop("column", "level").rows()
    spread = np.sqrt((np.var([0, 10, 50], ddof=1) + np.var([1, 3, 11, 90], ddof=1)) / 2)
    assert x == pytest.approx((20, 26.25, -6.25 / spread, 5, 6.5, -1.5 / spread))
    assert gaps == pytest.approx((0, 0.2, -0.2 / np.sqrt(0.08), 0, 0, 0))
    assert women == pytest.approx((1 / 3, 0.8, (1 / 3 - 0.8) / np.sqrt((2 / 9 + 0.16) / 2), 0.5, 0.5, 0))
    assert constant == (0.1, 0.1, 0, 0.1, 0.1, 0)


def test_the_balance_is_that_of_the_tables_as_they_were_matched():
    cases, pool = np.array([[0.0], [10]]), np.array([[1.0], [8], [30]])
    result = nk.match(cases, pool)
    cases[:], pool[:] = 0, 0
    balance = pickle.loads(pickle.dumps(result)).balance
    assert balance.select("cases_before", "pool_before", "pool_after").rows() == [(5, 13, 4.5)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"method": "optimum"}, "Did you mean 'optimal'"),
        ({"exact": ["sx"]}, "exact has the unknown column 'sx'. Did you mean 'sex'"),
        ({"caliper": {"aeg": 1}}, "caliper has the unknown column 'aeg'"),
        ({"caliper": {"site": 1}}, "Use exact="),
        ({"caliper": {"age": -1}}, "caliper of column 'age' must be a number"),
        ({"caliper": {"age": dt.timedelta(1)}}, "caliper of column 'age' must be a number"),
        ({"caliper": "age"}, "caliper on the distance must be a number"),
        ({"id": "name"}, "id has the unknown column"),
        ({"min_overlap": 50}, "is a share"),
        ({"metric": "hvdm"}, "HVDM needs a target"),
        ({"pool": {"age": []}}, "`pool` has no rows"),
        ({"pool": {"age": [1], "score": [1], "site": ["a"]}}, "'sex' is absent"),
    ],
)
def test_mistakes_are_named(options, message):
    table = people(np.random.default_rng(0), 9)
    with pytest.raises(ValueError, match=message):
        nk.match(**{"cases": table, "pool": table} | options)
