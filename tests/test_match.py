"""Matching, held to SciPy's dense assignment and to a plain greedy loop."""

import datetime as dt
import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.matching import candidates, optimal, pairing, replacement

pytestmark = pytest.mark.filterwarnings("ignore:After matching")
NUMBERS = {"age": "quantitative", "score": "quantitative"}  # declared, as some cases lie beyond the whole pool


def people(rng, rows, shift=0, missing_share=0.0, coarse=False):
    table = pd.DataFrame(
        {
            "age": rng.integers(0, 3 if coarse else 30, rows) + shift,
            "score": rng.integers(0, 2, rows) if coarse else rng.normal(shift / 10, 1, rows),
            "site": rng.choice(list("abcde"), rows, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
            "sex": rng.choice(list("fm"), rows),
        }
    )
    return table.mask(rng.random(table.shape) < missing_share)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    shape = {"missing_share": rng.choice([0, 0, 0.15]), "coarse": rng.random() < 0.3}
    cases = people(rng, rng.choice([1, 7, 40, 150]), rng.choice([0, 0, 10, 40]), **shape)
    cases = cases.iloc[rng.integers(0, 3, len(cases)) % len(cases)] if rng.random() < 0.2 else cases
    pool = people(rng, rng.choice([2, 30, 150, 600]), **shape)
    options = {
        "k": int(rng.choice([1, 1, 2, 4])),
        "exact": [[], [], ["sex"], ["site", "sex"]][rng.integers(4)],
        "caliper": [[], [], [0.2], [{"age": 2}], [0.4, {"age": 12, "score": 1}]][rng.integers(5)],
        "metric": [nk.Gower, nk.Gower, nk.HEOM][rng.integers(3)](kinds=NUMBERS),
    }
    if seed % 2:
        cases, options["id"] = cases.assign(who=0), "who"
        pool["who"] = rng.integers(0, max(2, len(pool) // rng.choice([1, 3, 20])), len(pool))
    return cases, pool, options


def allowed_distances(cases, pool, exact, caliper, metric, **_):
    """The dense matrix, with infinity for the pairs that are not allowed."""
    cases, pool = (table.drop(columns="who", errors="ignore") for table in (cases, pool))
    matrix = clone(metric).fit(pd.concat([cases, pool])).pairwise(cases, pool)
    allowed = ~np.isnan(matrix)
    if isinstance(metric, nk.Gower):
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


def by_person(matrix, persons):
    return pd.DataFrame(matrix.T).groupby(persons).min().to_numpy().T


def plain_greedy(matrix, k, persons):
    matrix, pairs = matrix.copy(), set()
    for _ in range(k):
        for case, distances in enumerate(matrix):
            if distances.min() < np.inf:
                pairs.add((case, row := distances.argmin()))
                matrix[:, persons == persons[row]] = np.inf
    return pairs


def checked_pairs(result, matrix):
    pairs = result.pairs
    assert np.array_equal(pairs.distance, matrix[pairs.case_row, pairs.pool_row])
    assert pairs.equals(pairs.sort_values(["case_row", "distance"]))
    assert pairs["rank"].tolist() == (pairs.groupby("case_row").cumcount() + 1).tolist()
    assert result.unmatched.case_row.tolist() == sorted(set(range(len(matrix))) - set(pairs.case_row))
    return set(zip(pairs.case_row, pairs.pool_row, strict=True))


def check_optimal(result, matrix, k, persons):
    checked_pairs(result, matrix)
    counts, total = dense_optimum(by_person(matrix, persons), k)
    assert pd.Index(persons[result.pairs.pool_row]).is_unique
    assert np.bincount(result.pairs["rank"].to_numpy() - 1, minlength=k).tolist() == counts
    assert result.pairs.distance.sum() == pytest.approx(total, abs=1e-8)


@pytest.fixture(params=["as it comes", "as if large"])
def either_route(request, monkeypatch):
    """Small tables would seldom get to the index, or to the solver for crowds."""
    if request.param == "as if large":
        monkeypatch.setattr(optimal, "_SLOTS_AT_ONCE", 4)
        for name in "_SCANS_PER_INDEX", "_ROWS_PER_CANDIDATE":
            monkeypatch.setattr(candidates, name, 0)


def without_lots(monkeypatch):
    """Have ties go to the earlier row, as in the plain loop."""
    monkeypatch.setattr(pairing, "_generator", lambda _: SimpleNamespace(permutation=np.arange, random=np.zeros))


@pytest.mark.parametrize("seed", range(80))
def test_every_method_agrees_with_its_reference(seed, either_route, monkeypatch):
    cases, pool, options = random_problem(seed)
    matrix, k = allowed_distances(cases, pool, **options), options["k"]
    persons = np.array(pool.get("who", range(len(pool))))

    check_optimal(nk.match(cases, pool, **options), matrix, k, persons)

    result, least = nk.match(cases, pool, replace=True, **options), np.sort(by_person(matrix, persons))[:, :k]
    assert len({(case, persons[row]) for case, row in checked_pairs(result, matrix)}) == len(result.pairs)
    assert result.pairs.distance.tolist() == least[least < np.inf].tolist()

    without_lots(monkeypatch)
    assert checked_pairs(nk.match(cases, pool, method="greedy", **options), matrix) == plain_greedy(matrix, k, persons)


@pytest.mark.parametrize(("k", "persons"), [(1, 250), (1, 900), (2, 400)])
def test_many_cases_compete_for_persons_with_several_rows(k, persons):
    rng = np.random.default_rng(k)
    cases = pd.DataFrame(rng.normal(1.5, 1, (300, 2)), columns=["x", "y"]).assign(who=0)
    pool = pd.DataFrame(rng.normal(0, 1, (2000, 2)), columns=["x", "y"]).assign(who=rng.integers(0, persons, 2000))
    result = nk.match(cases, pool, k, id="who")
    check_optimal(result, result.metric.pairwise(cases, pool), k, pool.who.to_numpy())


@pytest.mark.parametrize("method", ["optimal", "greedy"])
def test_each_person_serves_once_and_rows_without_an_id_are_not_one(method):
    cases, pool = {"who": ["s", "t"], "age": [50, 51]}, {"who": ["a", "a", "b"], "age": [50, 51, 55]}
    assert pairs_of(cases, pool, id="who", method=method) == [(0, 0), (1, 2)]
    assert pairs_of(cases, pool, id="who", replace=True) == [(0, 0), (1, 1)]
    assert pairs_of(cases, pool, k=2, id="who", replace=True) == [(0, 0), (0, 2), (1, 1), (1, 2)]
    assert pairs_of(cases, pool | {"who": ["NA", "NA", "b"]}, id="who", method=method) == [(0, 0), (1, 1)]
    assert pairs_of(cases, pool | {"who": [None, None, "b"]}, id="who", method=method) == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    "distance", [nk.Gower(), nk.HEOM(0.3), nk.EstabrookRogers(), nk.Minkowski(np.inf), nk.Minkowski(100)], ids=repr
)
@pytest.mark.parametrize(("width", "rows"), [(1, 3000), (2, 3000), (2, 300), (2, 200)])
def test_cases_that_all_want_the_same_rows(distance, width, rows):
    rng = np.random.default_rng(0)
    cases, pool = rng.normal(25_000, 10_000, (300, width)), rng.normal(0, 10_000, (rows, width))
    result = nk.match(pd.DataFrame(cases), pool, metric=clone(distance).set_params(kinds=["quantitative"] * width))
    matrix = result.metric.pairwise(cases, pool)
    checked_pairs(result, matrix)
    assert len(result.pairs) == result.pairs.pool_row.nunique() == min(matrix.shape)
    assert result.pairs.distance.sum() == pytest.approx(matrix[linear_sum_assignment(matrix)].sum(), rel=1e-9)


@pytest.mark.parametrize("pool_rows", [1500, 4000])
def test_groups_of_equal_cases_that_compete(pool_rows, monkeypatch):
    without_lots(monkeypatch)
    rng = np.random.default_rng(0)
    cases, pool = pd.DataFrame(rng.integers(4, 8, (2000, 2))), pd.DataFrame(rng.integers(0, 9, (pool_rows, 2)))
    result = nk.match(cases, pool, method="greedy")
    matrix = result.metric.pairwise(cases, pool)
    assert checked_pairs(result, matrix) == plain_greedy(matrix, 1, np.arange(pool_rows))


def test_equal_cases_share_one_search(monkeypatch):
    searches, nearest = [], candidates.Candidates.nearest
    monkeypatch.setattr(candidates.Candidates, "nearest", lambda *given: searches.append(1) or nearest(*given))
    pairs = pairs_of({"site": ["a", "b"] * 1500}, {"site": ["a", "b"] * 5000}, method="greedy")
    assert len({row for case, row in pairs if case % 2 == row % 2}) == 3000
    assert len(searches) == 1


def pairs_of(*arguments, **options):
    return nk.match(*arguments, **options).pairs.select("case_row", "pool_row").rows()


WAYS = [{}, {"method": "greedy"}, {"replace": True}]


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_pool_sorted_by_outcome_gives_the_stratified_mean(way, k, seed):
    rng = np.random.default_rng(seed)
    risks, groups, case_groups = np.array([0.1, 0.3, 0.6]), rng.integers(0, 3, 6000), rng.integers(0, 3, 600)
    pool = pd.DataFrame({"group": groups, "ill": rng.random(6000) < risks[groups]}).sort_values("ill")
    pairs = nk.match(pd.DataFrame({"group": case_groups}), pool, k, random_state=seed, **way).pairs
    right = pool.groupby("group").ill.mean()[case_groups].mean()
    assert len(pairs) == 600 * k
    for _, of_one_rank in pairs.groupby("rank"):
        assert pool.ill.iloc[of_one_rank.pool_row].mean() == pytest.approx(right, abs=0.06)


@pytest.mark.parametrize("method", ["optimal", "greedy"])
def test_equal_cases_that_compete_draw_lots(method):
    served = nk.match({"x": [0, 5] * 500}, {"x": [0, 5] * 100}, method=method).pairs["case_row"]
    assert (len(served), served.mean()) == (200, pytest.approx(500, abs=60))


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_the_seed_picks_among_ties(way):
    draws = [pairs_of({"x": [0] * 5}, {"x": [0] * 50 + [1]}, random_state=seed, **way) for seed in (0, 0, 1)]
    assert pairs_of({"x": [0] * 5}, {"x": [0] * 50 + [1]}, **way) == draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("ages", [[20] * 70, range(20, 90)], ids=["equal cases", "distinct cases"])
def test_equal_rows_are_dealt_out_evenly(k, ages):
    cases, pool = {"age": list(ages)}, {"age": [19] * 10 + [0] * 5}
    pairs = pairs_of(cases, pool, k, replace=True, metric=nk.Gower(kinds=["quantitative"]))
    assert len(set(pairs)) == 70 * k
    assert np.bincount([row for _, row in pairs]).tolist() == [7 * k] * 10


def test_unequal_rows_that_tie_share_the_places_that_nearer_ones_leave():
    pairs = pairs_of({"x": [4] * 30}, {"x": [3, 3, 3, 3, 5, 5, 4, 0, 8]}, k=3, replace=True)
    assert np.bincount([row for _, row in pairs]).tolist() == [10] * 6 + [30]


@pytest.mark.parametrize("seed", range(0, 60, 2))
def test_tied_rows_share_a_place_exactly(seed):
    cases, pool, options = random_problem(seed)
    right = np.zeros(len(pool))
    for distances in allowed_distances(cases, pool, **options):
        if k := min(options["k"], np.isfinite(distances).sum()):
            tied = np.isclose(distances, kth := np.sort(distances)[k - 1], rtol=1e-10, atol=0)
            nearer = (distances < kth) & ~tied
            right += (nearer + tied * (k - nearer.sum()) / tied.sum()) / k
    assert nk.match(cases, pool, replace=True, **options).pool_weights == pytest.approx(right)


def test_the_effect_on_the_titanic_is_the_stratified_one():
    """The passengers of Dawson (1995), by class and age: women who lived and died, and then men."""
    strata = {
        ("first", "child"): (1, 0, 5, 0),
        ("first", "adult"): (140, 4, 57, 118),
        ("second", "child"): (13, 0, 11, 0),
        ("second", "adult"): (80, 13, 14, 154),
        ("third", "child"): (14, 17, 13, 35),
        ("third", "adult"): (76, 89, 75, 387),
    }
    rows = [(*key, at < 2, at % 2 == 0) for at in range(4) for key in strata for _ in range(strata[key][at])]
    table = pd.DataFrame(rows, columns=["class", "age", "woman", "lived"])
    women, men = table[table.woman], table[~table.woman]
    for pool in men, men[::-1]:
        result = nk.match(women[["class", "age"]], pool, replace=True)
        shared, drawn = np.average(pool.lived, weights=result.pool_weights), pool.lived.iloc[result.pairs.pool_row]
        assert women.lived.mean() - shared == pytest.approx(0.493, abs=5e-4)
        assert drawn.mean() == pytest.approx(shared, abs=0.015)


def test_rounding_breaks_no_tie():
    assert nk.match({"x": [0.2]}, {"x": [0.1, 0.3, 0.9]}, replace=True).pool_weights.tolist() == [0.5, 0.5, 0]


def test_tied_rows_are_alike_when_there_are_too_many_to_list(monkeypatch):
    monkeypatch.setattr(replacement, "_MOST_LISTED", 16)
    pool, nominal = {"town": [0] * 200 + list(range(1, 201))}, nk.Gower(kinds=["nominal"])
    rows = [
        pairs_of({"town": [999]}, pool, replace=True, metric=nominal, random_state=seed)[0][1] for seed in range(300)
    ]
    assert np.bincount(np.array(rows) // 100) == pytest.approx([75] * 4, abs=25)


def test_many_ties_make_no_long_table():
    pairs = nk.match(np.zeros((20_000, 1)), np.zeros((200_000, 1)), 2, replace=True).pairs
    assert len(pairs) == pairs["pool_row"].n_unique() == 40_000


def halves(rows=40):
    rng = np.random.default_rng(0)
    return [pd.DataFrame({"age": rng.normal(50, 9, size)}) for size in (rows, 2 * rows)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([1], [0]),
        ([True], [False]),
        (["drug"], ["placebo"]),
        (["low", "high"], ["none", None]),
        (["yes"], [None]),
        ([1, 3], [2]),
        (np.linspace(1, 5, 17), [0]),
        (np.arange("2020-01", "2020-02", dtype="M8[D]"), np.arange("2015-01", "2015-02", dtype="M8[D]")),
    ],
)
def test_a_column_that_separates_the_tables_is_refused(ours, theirs):
    cases, pool = halves()
    both = cases.assign(arm=np.resize(ours, 40)), pool.assign(arm=np.resize(theirs, 80))
    with pytest.raises(nk.NearkinError, match=r"nothing in common in 'arm'.*kinds=\{'arm': 'ignore'\}"):
        nk.match(*both)
    for metric in nk.Gower(kinds={"arm": "ignore"}), nk.Gower(weights={"arm": 0}):
        assert nk.match(*both, metric=metric).pairs.equals(nk.match(cases, pool).pairs)


@pytest.mark.parametrize("first", [1, 41], ids=["from 1 again", "counted on"])
@pytest.mark.parametrize("name", ["SEQN", "line"])
def test_a_key_of_either_table_is_left_out(name, first):
    cases, pool = halves()
    with pytest.warns(nk.NearkinWarning, match=f"identifiers: '{name}'"):
        keyed = nk.match(cases.assign(**{name: range(1, 41)}), pool.assign(**{name: range(first, first + 80)}))
    assert keyed.pairs.equals(nk.match(cases, pool).pairs)


def test_tables_that_are_small_or_only_imbalanced_are_not_refused():
    rng = np.random.default_rng(0)
    for _ in range(150):
        cases, pool = (people(rng, rng.integers(1, 16), shift) for shift in (12, 0))
        towns = [
            table.assign(town=rng.choice(list("abcdefghijklmnopqrstuvwxyz"), len(table))) for table in (cases, pool)
        ]
        assert len(nk.match(*towns).pairs) == min(len(cases), len(pool))
    assert len(pairs_of({"x": [9.0, 9.5]}, {"x": rng.normal(size=5000)})) == 2


def test_imbalance_is_flagged_and_told(recwarn):
    cases, pool = halves(200)
    assert nk.match(cases, pool).imbalanced == []
    assert not recwarn
    with pytest.warns(nk.NearkinWarning, match=r"over 0.1 in 'age' \(\d\.\d\d\)"):
        result = nk.match(cases.assign(age=cases.age + 15, one=1), pool.assign(one=1))
    assert result.balance.imbalanced.tolist() == [True, False]
    assert repr(result) == "<Matching: 200 pairs, 0 cases unmatched, imbalanced in 'age'>"


@pytest.mark.parametrize("kinds", [None, {"g": "ignore"}])
def test_exact_columns_are_read_as_the_distance_reads_them(kinds):
    cases, pool = {"x": [0, 1], "g": ["NA", "north"]}, {"x": [0, 1, 2], "g": ["NA", "south", "north"]}
    assert pairs_of(cases, pool, exact="g", metric=nk.Gower(kinds=kinds)) == [(1, 2)]


def test_one_job_starts_no_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread was started."))
    rng = np.random.default_rng(0)
    cases, pool = people(rng, 500), people(rng, 70_000)
    for way in WAYS:
        assert len(nk.match(cases, pool, n_jobs=1, **way).pairs) == 500
    assert len(nk.closest_records(cases, pool, pool, n_jobs=1).records) == 500
    assert -1 < nk.silhouette_score(pool, pool.sex, sample_size=2000, n_jobs=1) < 1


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
    assert result.metric.plan_ is hvdm.plan_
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
    x, missing, women, _, constant = balance.drop("column", "level", "imbalanced").rows()
    spread = np.sqrt((np.var([0, 10, 50], ddof=1) + np.var([1, 3, 11, 90], ddof=1)) / 2)
    assert x == pytest.approx((20, 26.25, -6.25 / spread, 5, 6.5, -1.5 / spread))
    assert missing == pytest.approx((0, 0.2, -0.2 / np.sqrt(0.08), 0, 0, 0))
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
        ({"caliper": {"site": 1}}, r"Use exact=\['site'\]"),
        ({"caliper": {"age": -1}}, "caliper of column 'age' must be a number"),
        ({"caliper": {"age": dt.timedelta(1)}}, "caliper of column 'age' must be a number"),
        ({"caliper": "age"}, "caliper without a column must be a number"),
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


@pytest.mark.parametrize("name", ["patient_id", "subject"])
@pytest.mark.parametrize("size", [30, 150], ids=["fewer cases", "more cases"])
def test_a_patient_who_is_only_inferred_serves_once(name, size):
    rng = np.random.default_rng(0)
    cases = people(rng, size).assign(**{name: [f"c{row}" for row in range(size)]})
    pool = people(rng, 120).assign(**{name: [f"p{row // 3}" for row in range(120)]})
    with pytest.warns(nk.NearkinWarning, match=name):
        pairs = nk.match(cases, pool).pairs
    assert pool[name][pairs.pool_row].nunique() == len(pairs) == min(size, 40)
    assert len(nk.match(cases, pool, metric=nk.Gower(kinds={name: "ignore"})).pairs) == min(size, 120)


def test_a_few_cases_keep_a_category_that_the_pool_repeats():
    towns = [f"town {number}" for number in range(30)]
    cases, pool = pd.DataFrame({"town": towns, "x": 0.0}), pd.DataFrame({"town": towns * 10, "x": 0.0})
    assert pool.town[nk.match(cases, pool).pairs.pool_row].tolist() == towns
    assert nk.closest_records(cases, pool).metric.kinds_["town"] == "nominal"
