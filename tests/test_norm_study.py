"""The experiments on norms give what a few lines of NumPy give, and made-up tables are as described."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import nearkin as nk
from nearkin.datasets import make_mixed
from nearkin.plot.norms import unit_circles

X, y = make_mixed(60, numeric=4, nominal=0, n_classes=3, library="pandas", random_state=0)
X = X * [1, 10, 100, 1000]


def distances(rows, p):
    return np.linalg.norm(rows[:, None] - rows, p, axis=2)


def test_neighbor_counts():
    counts = nk.neighbor_counts(X, y)
    assert len(counts) == 2 * 7 * 3
    for scale, p, k, count, share in counts.itertuples(index=False):
        apart = distances((X if scale == "raw" else X / (X.max() - X.min())).to_numpy(), p) + np.diag([np.inf] * 60)
        assert count == (y[apart.argsort(axis=1)[:, :k]] == y[:, None]).sum() == round(share * 60 * k)


def test_neighbor_counts_take_mixed_tables_and_single_values():
    rows = [[0, "a"], [None, "a"], [9, "b"], [8, "b"], [5, "c"]]
    counts = nk.neighbor_counts(rows, ["p", "p", "q", "q", None], p=0.5, n_neighbors=1, scale="range")
    assert counts.rows() == [("range", 0.5, 1, 4, 1.0)]
    with pytest.raises(ValueError, match="`p` is empty"):
        nk.neighbor_counts(X, y, p=[])


def test_relative_contrast():
    assert nk.relative_contrast([[2], [3], [5]], p=1, queries=[[0]], scale=None).rows() == [(1, 1, 1.5, 1)]
    for count, p, contrast, queries in nk.relative_contrast(X, scale=None).itertuples(index=False):
        others = np.sort(distances(X.to_numpy()[:, :count], p), axis=1)[:, 1:]
        assert (contrast, queries) == approx((np.median(others[:, -1] / others[:, 0] - 1), 60))
    assert nk.relative_contrast([[1], [1], [2], [4]], p=2).rows() == [(1, 2, approx(0.75), 2)]
    with pytest.raises(ValueError, match="9 usable columns, not 60 and 4"):
        nk.relative_contrast(X, dimensions=9)


def test_contrast_of_uniform_numbers_fades():
    result = nk.relative_contrast(p=[0.5, 1, 2], dimensions=[50, 200], queries=np.zeros((1, 200)), scale=None)
    scaled = result["contrast"] * ((2 * result["p"] + 1) * result["dimensions"]).sqrt()
    assert scaled.max() < 1.4 * scaled.min()


def test_recovery_by_norm():
    result = nk.recovery_by_norm(X, y, clusterers="k-means", runs=4, method="purity")
    assert len(result) == 8
    line = result.query("scale == 'raw' and train_p == 0.3 and assign_p == 2").iloc[0]
    shares = []
    for seed in np.random.RandomState(0).randint(2**31 - 1, size=4):
        model = nk.KMeans(3, metric=nk.Minkowski(0.3), centers="mean", init="random", n_init=1, random_state=seed).fit(
            X
        )
        labels = np.linalg.norm(X.to_numpy()[:, None] - model.cluster_centers_.to_numpy(), axis=2).argmin(axis=1)
        shares.append(pd.crosstab(labels, y).max(axis=1).sum() / 60)
    assert (line.recovery, line.low, line.high) == approx(
        (np.mean(shares), *stats.ttest_1samp(shares, 0).confidence_interval())
    )


def test_scaling_recovers_classes_that_a_wide_column_hides():
    table, classes = make_mixed(90, nominal=1, noise_numeric=1, separation=8, n_categories=2, random_state=0)
    result = nk.recovery_by_norm(table.with_columns(pl.col("noise_num0") * 1e4), classes, p=2, runs=3)
    assert result["clusterer"].to_list() == ["k-means"] * 2 + ["neural-gas"] * 2
    assert result.filter(scale="raw")["recovery"].max() < 0.7 < 0.99 < result.filter(scale="range")["recovery"].min()


def test_unit_circles():
    ax = Figure().add_subplot()
    assert unit_circles([0.3, 2, math.inf], ax) is ax
    for line, p in zip(ax.lines, [0.3, 2, math.inf], strict=True):
        assert_allclose(np.linalg.norm(line.get_xydata(), p, axis=1), 1)
        assert_allclose(np.ptp(line.get_xydata(), axis=0), 2)


def test_only_the_informative_columns_of_a_made_up_table_bear_on_the_class():
    options = {
        "numeric": 1,
        "nominal": 1,
        "noise_numeric": 1,
        "noise_nominal": 1,
        "library": "pandas",
        "random_state": 0,
    }
    table, classes = make_mixed(4000, missing=0.1, **options)
    assert_allclose(table.isna().mean(), 0.1, atol=0.02)
    assert_allclose(table.groupby(classes)[["num0", "noise_num0"]].mean().diff().abs().iloc[1], [1, 0], atol=0.1)
    informative, noise = nk.cramers_v(table, classes).itertuples()
    assert (informative.values, informative.p < 1e-9, noise.p > 0.01) == (8, True, True)
    ordered, _ = make_mixed(4000, missing=0.1, shuffle_labels=False, **options)
    assert ordered.num0.equals(table.num0)
    by_label = [pd.Series(classes).groupby(each.cat0).mean().diff().dropna() for each in (ordered, table)]
    assert [np.sign(steps).nunique() for steps in by_label] == [1, 2]


@pytest.mark.parametrize("options", [{"numeric": -1}, {"n_classes": 1}, {"missing": 10}, {"n_rows": 1}])
def test_impossible_tables_are_refused(options):
    with pytest.raises(ValueError, match=r"negative|from 2|share"):
        make_mixed(**options)
