import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, mutual_info_score

import nearkin as nk
from nearkin.cluster import cluster_weights


def grouped(rows=400):
    """Return a table with two groups in three of its columns, and the groups."""
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=rows)
    columns = {
        "size": 4 * groups + rng.normal(size=rows),
        "age": -4 * groups + rng.normal(size=rows),
        "kind": np.where(groups ^ (rng.random(rows) < 0.1), "a", "b"),
        "coin": rng.choice(["heads", "tails"], rows),
    }
    return pl.DataFrame(columns | {f"noise{at}": rng.random(rows) for at in range(20)}), groups


@pytest.mark.parametrize("rows", [400, 21_000])
def test_unrelated_columns_count_for_little(rows):
    weights = cluster_weights(grouped(rows)[0][:, :6])
    assert min(weights["size"], weights["age"], weights["kind"]) > 10 * max(weights["coin"], weights["noise0"])
    assert min(weights.values()) > 0
    assert np.mean(list(weights.values())) == pytest.approx(1)


def test_weights_uncover_groups_that_noise_hides():
    table, groups = grouped()
    plain, weighted = (
        adjusted_rand_score(groups, nk.KMedoids(2, metric=metric, random_state=0).fit_predict(table))
        for metric in (nk.HEOM(scale="std"), nk.HEOM(scale="std", weights=cluster_weights(table)))
    )
    assert weighted > 0.95 > plain


def test_categories_get_their_squared_loadings():
    rng = np.random.default_rng(1)
    hidden = rng.integers(3, size=500)
    codes = np.array(
        [np.where(rng.random(500) < noise, rng.integers(3, size=500), hidden) for noise in (0.1, 0.3, 0.6)]
    )
    links = np.sqrt([[mutual_info_score(a, b) - 4 / 1000 for a in codes] for b in codes]) * (1 - np.eye(3))
    weights = cluster_weights(codes.T, kinds=["nominal"] * 3)
    assert list(weights.values()) == pytest.approx(3 * np.linalg.eigh(links).eigenvectors[:, -1] ** 2)


def test_a_pair_of_columns_counts_by_the_rows_that_have_both():
    rng = np.random.default_rng(2)
    codes = (rng.integers(3, size=(600, 1)) + (rng.random((600, 4)) < 0.3)) % [2, 3, 4, 3.0]
    codes[rng.random(codes.shape) < [0, 0.1, 0.3, 0.5]] = np.nan

    def link(a, b):
        a, b = codes[~np.isnan(codes[:, a] + codes[:, b])][:, [a, b]].astype(int).T
        chance = (len(set(a)) - 1) * (len(set(b)) - 1) / (2 * len(a))
        return np.sqrt((mutual_info_score(a, b) - chance) * len(a) / len(codes))

    links = [[link(a, b) * (a != b) for a in range(4)] for b in range(4)]
    weights = cluster_weights(codes, kinds=["nominal"] * 4)
    assert list(weights.values()) == pytest.approx(4 * np.linalg.eigh(links).eigenvectors[:, -1] ** 2)


def test_a_long_tail_is_divided_by_its_squared_kurtosis():
    even = np.linspace(0, 1, 200)
    tail = np.exp(10 * even)
    kurtosis = np.mean((tail - tail.mean()) ** 4) / tail.var() ** 2
    weights = cluster_weights(pl.DataFrame({"even": even, "tail": tail}))
    assert weights["tail"] / weights["even"] == pytest.approx((1.8 / kurtosis) ** 2)
    logged = cluster_weights(pl.DataFrame({"even": even, "tail": tail}), kinds={"tail": "logratio"})
    assert logged == pytest.approx({"even": 1, "tail": 1})


def test_units_and_order_do_not_matter():
    table = grouped()[0][:, :6]
    changed = table.with_columns(pl.col("size") * 1e120, pl.col("age") + 1e6).reverse()[:, ::-1]
    assert cluster_weights(changed) == pytest.approx(cluster_weights(table))


def test_gaps_constants_and_ignored_columns():
    table = grouped()[0][:, :4].with_columns(
        pl.when(pl.col("age") < 0).then("size").alias("size"), same=1.0, empty=pl.lit(None, pl.Float64)
    )
    weights = cluster_weights(table, kinds={"coin": "ignore"})
    assert "coin" not in weights
    assert weights["size"] > 10 * weights["same"] > 0
    assert nk.HEOM(scale="std", kinds={"coin": "ignore"}, weights=weights).fit(table).weights_ == weights


def test_columns_that_share_nothing_count_alike():
    assert cluster_weights(pl.DataFrame({"a": list("xxyy"), "b": list("uvuv")})) == {"a": 1, "b": 1}
    assert cluster_weights(pl.DataFrame({"a": [1.0, 2.0, 4.0]})) == {"a": 1}


def test_a_table_without_rows_is_refused():
    with pytest.raises(ValueError, match=r"row|sample"):
        cluster_weights(grouped()[0][:0])
