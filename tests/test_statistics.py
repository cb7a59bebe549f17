"""The tests of significance give the worked examples, and agree with SciPy where it has them."""

import math
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import nearkin as nk
from nearkin.evaluation import statistics
from nearkin.evaluation.screening import association


def test_corrected_t():
    differences = [0.02, 0.01, 0.03, 0, 0.04]
    assert statistics.corrected_t(differences, 1 / 4) == approx((1.8856, 0.1324), abs=5e-5)
    assert statistics.corrected_t(differences, 0) == approx(tuple(stats.ttest_1samp(differences, 0)))
    assert statistics.margin(differences) == approx(stats.ttest_1samp(differences, 0).confidence_interval().high - 0.02)
    assert statistics.margin(differences, 1 / 4) == approx(1.5 * statistics.margin(differences))


def test_corrected_t_without_variance():
    assert statistics.corrected_t([0, 0, 0], 0.1) == (0, 1)
    assert statistics.corrected_t([0.3 - 0.4, 0.1 - 0.2, -0.1], 0.1) == (-math.inf, 0)
    assert math.isnan(statistics.corrected_t([0.1], 0.1).p)


@pytest.mark.parametrize("unit", [1, 0.1, 1e-20, 1e20])
def test_wilcoxon(unit):
    differences = np.array([9, 2, 4, 4, 3, 5]) * unit - np.array([7, 3, 4, 1, 1, 1]) * unit
    assert statistics.wilcoxon(differences, "normal") == approx((1, 0.0782), abs=1e-4)
    assert statistics.wilcoxon(differences, "exact") == statistics.wilcoxon(differences) == (1, 0.125)
    assert statistics.wilcoxon([0, 0]) == (0, 1)


@pytest.mark.parametrize("seed", range(8))
def test_exact_wilcoxon_counts_the_patterns_of_signs(seed):
    rng = np.random.default_rng(seed)
    tied = rng.choice([-2, -1, 1, 2, 3], 9)
    ranks, (w, p) = stats.rankdata(abs(tied)), statistics.wilcoxon(tied, "exact")
    assert p == approx(min(1, 2 * np.mean([ranks @ signs <= w for signs in product([0, 1], repeat=9)])))
    untied = rng.normal(0.3, size=40)
    assert statistics.wilcoxon(untied) == approx(tuple(stats.wilcoxon(untied, method="exact")))


def test_corrections():
    assert statistics.adjust([0.04, 0.01, 0.03], "bonferroni") == approx([0.12, 0.03, 0.09])
    assert statistics.adjust([0.04, 0.01, 0.03]) == approx([0.06, 0.03, 0.06])
    assert statistics.adjust([0.9, 0.6]).tolist() == [1, 1]
    assert statistics.adjust([0.9, 0.6], None).tolist() == [0.9, 0.6]


def test_friedman():
    scores = np.random.default_rng(0).random((9, 4)) + np.array([0, 0, 0, 1])
    test = statistics.friedman(scores)
    assert test[:2] == approx(tuple(stats.friedmanchisquare(*scores.T)))
    assert test.f_statistic == approx(8 * test.statistic / (27 - test.statistic))
    assert test.mean_ranks[3] == 1
    assert statistics.friedman([[1, 2, 3]] * 4).f_p == 0
    assert statistics.friedman([[0.3, 0.1 + 0.2]] * 4).p == 1
    assert statistics.critical_difference(6, 12) == approx(2.176, abs=1e-3)


def test_bad_scores_are_refused():
    with pytest.raises(ValueError, match="must be finite"):
        statistics.wilcoxon([1, math.nan])
    with pytest.raises(ValueError, match="at least 2 tables"):
        statistics.friedman([[1, 2, 3]])
    with pytest.raises(ValueError, match="Did you mean 'holm'"):
        statistics.adjust([0.1], "holms")


def test_cramers_v_screens_the_nominal_columns():
    counts = [10, 20, 20, 10, 15, 5, 4, 3]
    site = np.repeat(np.array(["a", "a", "b", "b", "c", "c", None, "d"], object), counts)
    y = np.repeat(np.array([*"PQPQPQP", None], object), counts)
    result = nk.cramers_v(pd.DataFrame({"site": site, "age": range(87), "same": "x"}), y)
    assert result["column"].tolist() == ["site", "same"]
    assert result.iloc[0, 1:].tolist() == approx([3, 0.3637, 0.0050], abs=5e-5)
    assert result.iloc[1, 2:].isna().all()
    assert nk.cramers_v(np.eye(4), [0, 0, 1, 1]).shape == (0, 4)
    assert association([[10, 20], [0, 0], [20, 10]]).v == approx(1 / 3)  # without Yates' correction


def test_cramers_v_loads_none_of_the_cross_validation():
    code = "import sys, nearkin; nearkin.cramers_v; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "nearkin.evaluation.screening" in loaded
    assert not {"sklearn.model_selection", "nearkin.evaluation.statistics", "jinja2"} & set(loaded)
