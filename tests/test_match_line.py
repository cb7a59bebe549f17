"""Optimal matching on one number, held to SciPy's dense assignment."""

import numpy as np
import pandas as pd
import pytest
from test_match import allowed_distances, check_optimal

import nearkin as nk
from nearkin.matching import optimal

pytestmark = pytest.mark.filterwarnings("ignore:After matching")


@pytest.fixture(autouse=True)
def no_general_solver(monkeypatch):
    monkeypatch.setattr(optimal, "_assign_parts", lambda *_: pytest.fail("The general solver was used."))


@pytest.mark.parametrize("seed", range(200))
def test_the_optimum_is_that_of_the_dense_assignment(seed):
    rng = np.random.default_rng(seed)
    decimals, exact, shift = rng.choice([0, 0, 9]), [[], ["site"]][rng.integers(2)], rng.choice([0, 3, -8])

    def table(rows, shift):
        made = pd.DataFrame({"x": rng.normal(shift, 4, rows).round(decimals), "site": rng.choice(list("aabc"), rows)})
        return made[["x", *exact]]

    cases, pool = table(rng.choice([1, 9, 60]), shift), table(rng.choice([2, 25, 90, 300]), 0)
    metric = [nk.Gower, nk.HEOM][rng.integers(2)](kinds={"x": "quantitative"})
    if isinstance(metric, nk.Gower) and not exact and len(cases) > 1:
        cases.loc[0], pool.loc[0] = np.nan, np.nan
    caliper = [[], [], [0.02], [{"x": 1}], [{"x": 0}], [0.1, {"x": 3}]][rng.integers(6)]
    options = {"k": min(len(pool), int(rng.choice([1, 1, 2, 4]))), "exact": exact, "caliper": caliper, "metric": metric}
    matrix = allowed_distances(cases, pool, **options)
    check_optimal(nk.match(cases, pool, **options), matrix, options["k"], np.arange(len(pool)))


def test_many_cases_beyond_most_of_the_pool():
    rng = np.random.default_rng(0)
    cases, pool = rng.uniform(1, 2, (20_000, 1)), rng.uniform(0, 1, (60_000, 1))
    pairs = nk.match(cases, pool, metric=nk.Gower(kinds=["quantitative"])).pairs
    assert np.array_equal(np.sort(pairs["pool_row"]), np.sort(np.argsort(pool[:, 0])[-20_000:]))


def test_a_tie_between_a_lower_and_a_higher_row_is_drawn():
    cases = np.arange(0.0, 4000, 10)[:, None]
    higher = nk.match(cases, np.vstack([cases - 1, cases + 1])).pairs["pool_row"] >= len(cases)
    assert higher.mean() == pytest.approx(0.5, abs=0.08)
