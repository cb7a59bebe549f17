"""Matching, held to SciPy's dense assignment and to a plain greedy loop."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.matching import candidates

COLUMNS = ["age", "score", "site", "sex"]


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


@pytest.fixture(params=["scan", "index"])
def either_search(request, monkeypatch):
    if request.param == "index":
        for name in "_WIDE", "_SCANS_PER_INDEX", "_ROWS_PER_CANDIDATE":
            monkeypatch.setattr(candidates, name, 0)


@pytest.mark.parametrize("seed", range(80))
def test_every_method_agrees_with_its_reference(seed, either_search):
    cases, pool, options = random_problem(seed)
    matrix, k = allowed_distances(cases, pool, **options), options["k"]

    optimal = nk.match(cases, pool, **options)
    checked_pairs(optimal, matrix)
    counts, total = dense_optimum(matrix, k)
    assert optimal.pairs.pool_row.is_unique
    assert np.bincount(optimal.pairs["rank"].to_numpy() - 1, minlength=k).tolist() == counts
    assert optimal.pairs.distance.sum() == pytest.approx(total, abs=1e-8)

    assert checked_pairs(nk.match(cases, pool, method="greedy", **options), matrix) == plain_greedy(matrix, k)

    nearest = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    expected = {(case, row) for case, rows in enumerate(nearest) for row in rows if matrix[case, row] < np.inf}
    assert checked_pairs(nk.match(cases, pool, replace=True, **options), matrix) == expected
