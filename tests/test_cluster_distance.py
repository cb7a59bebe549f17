import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import nearkin as nk

CENTRES = np.array([[0, 0, 0, 0], [5, 5, 0, 0], [0, 5, 5, 5]])


def segments(rows=600, shares=None):
    """Return three groups that are 7 standard deviations apart, their labels, and a stream for more columns."""
    rng = np.random.default_rng(0)
    groups = rng.choice(3, rows, p=shares)
    return pl.DataFrame(CENTRES[groups] + rng.normal(size=(rows, 4)), list("abcd")), groups, rng


def with_copies(table, rng):
    height, region = rng.normal(size=len(table)), rng.integers(4, size=len(table))
    return table.with_columns(
        cm=height,
        inches=(height / 2.54).round(2),
        band=np.array(list("smlx"))[np.digitize(height, [-0.7, 0, 0.7])],
        region=np.array(list("nesw"))[region],
        code=np.array(list("ABCD"))[region],
    )


def with_noise(table, rng):
    draws = [rng.normal, rng.uniform, rng.lognormal, lambda size: rng.integers(1, 6, size)] * 5
    return table.with_columns(**{f"noise{at}": draw(size=len(table)) for at, draw in enumerate(draws)})


def with_coins(table, rng):
    return table.with_columns(**{f"coin{at}": rng.choice(["heads", "tails"], len(table)) for at in range(4)})


def with_factor(table, rng):
    size = rng.normal(size=len(table))
    return table.with_columns(**{f"size{at}": size + 0.6 * rng.normal(size=len(table)) for at in range(15)})


def with_zeros(table, rng):
    spent = {f"spent{at}": rng.lognormal(3, 0.3, len(table)) * (rng.random(len(table)) < 0.4) for at in range(3)}
    return table.select(pl.col("a", "c"), **spent)


def with_missing(table, rng):
    return table.select(column.scatter(np.flatnonzero(rng.random(len(table)) < 0.08), None) for column in table.clone())


NUISANCES = {
    "irrelevant numbers": with_noise,
    "coin flips": with_coins,
    "heaps of zeros": with_zeros,
    "correlated noise": with_factor,
    "repeated noise": with_copies,
    "a repeated column": lambda table, _: table.with_columns(**{f"a{at}": table["a"] * at for at in range(1, 30)}),
    "skew": lambda table, _: table.select((pl.all() / 2).exp()),
    "wild values": lambda table, rng: table.select(c * np.where(rng.random(len(c)) < 0.004, 500, 1) for c in table),
    "missing values": lambda table, rng: with_missing(with_coins(table, rng), rng),
}


@pytest.mark.parametrize("estimator", [nk.KMeans, nk.KMedoids, nk.NeuralGas])
@pytest.mark.parametrize("nuisance", NUISANCES)
def test_the_default_finds_groups_despite(nuisance, estimator):
    table, groups, rng = segments()
    model = estimator(3, random_state=0).fit(NUISANCES[nuisance](table, rng))
    assert isinstance(model.metric_, nk.ClusterDistance)
    assert adjusted_rand_score(groups, model.labels_) > 0.95


def test_a_small_group_is_found():
    table, groups, rng = segments(shares=[0.75, 0.2, 0.05])
    assert adjusted_rand_score(groups, nk.KMeans(3, random_state=0).fit_predict(with_noise(table, rng))) > 0.98


def test_groups_in_one_column_are_found():
    table, groups, rng = segments()
    table = with_coins(with_noise(table.select(pl.col("a") + 7 * groups**2), rng), rng)
    assert adjusted_rand_score(groups, nk.KMeans(3, random_state=0).fit_predict(table)) > 0.98


def test_groups_in_categories_are_found():
    _, groups, rng = segments()
    answers = np.where(rng.random((8, 600)) < 0.8, groups, rng.integers(3, size=(8, 600)))
    table = with_noise(pl.DataFrame(np.array(list("xyz"))[answers.T]), rng)
    assert adjusted_rand_score(groups, nk.KMeans(3, random_state=0).fit_predict(table)) > 0.95


def test_weights_are_shares_of_the_mean_squared_distance():
    table, _, rng = segments()
    table = with_coins(with_noise(table, rng), rng)
    distance = nk.ClusterDistance().fit(table)
    assert sum(distance.weights_[name] for name in "abcd") > 0.98
    assert min(distance.weights_.values()) > 0
    assert np.mean(distance.condensed(table) ** 2) == pytest.approx(sum(distance.weights_.values()), rel=1e-3) == 1


def test_copies_share_a_weight():
    table = segments()[0]
    once, thrice = (nk.ClusterDistance().fit(t).weights_ for t in (table, table.with_columns(e="a", f=-pl.col("a"))))
    assert thrice["a"] + thrice["e"] + thrice["f"] == pytest.approx(once["a"], rel=0.15)


@pytest.mark.parametrize("rows", [500, 7000])
def test_row_order_and_threads_change_no_bit(rows):
    table, _, rng = segments(rows)
    table = with_missing(with_copies(with_noise(table.with_columns(pl.col("a").exp()), rng), rng), rng)
    expected = nk.ClusterDistance().fit(table)
    with threadpool_limits(1):
        found = nk.ClusterDistance().fit(table.sort("b", "region"))
    assert found.weights_ == expected.weights_
    np.testing.assert_array_equal(found.pairwise(table[:50]), expected.pairwise(table[:50]))


def test_units_do_not_matter():
    table = segments()[0].with_columns(pl.col("c").exp())
    changed = table.with_columns(pl.col("a") * 1e120, pl.col("b") + 1e6, pl.col("c") * 1e-120)
    found, expected = (nk.ClusterDistance().fit(t).condensed(t) for t in (changed, table))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_centres_of_skewed_columns_are_in_their_own_units():
    table, groups, _ = segments()
    table = table.select(pl.all().exp())
    model = nk.KMeans(3, random_state=0).fit(table)
    assert model.cluster_centers_["a"].max() == pytest.approx(table["a"].filter(groups == 1).median(), rel=0.2)
    assert np.diag(model.transform(model.cluster_centers_)) == pytest.approx(0, abs=1e-9)
    far, farther = model.transform(pl.concat([table[:1] * 1e6, table[:1] * 1e9]))
    assert (farther > far).all()


def test_given_weights_are_factors():
    table = segments()[0]
    learned, doubled, without, balanced = (
        nk.ClusterDistance(weights=weights).fit(table).weights_ for weights in (None, {"a": 2}, {"a": 0}, "balanced")
    )
    assert doubled["a"] / doubled["b"] == pytest.approx(2 * learned["a"] / learned["b"])
    assert without == {"a": 0} | nk.ClusterDistance().fit(table.drop("a")).weights_
    assert balanced == dict.fromkeys("abcd", 0.25)


@pytest.mark.parametrize(
    "rows",
    [
        [[1.0]],
        [[1.0, "a"], [1.0, "a"]],
        [[1.0, "a"], [2.0, "b"]],
        [[0.0, None], [1e-300, "a"], [1e140, "a"], [None, "b"]],
        [[1.0, None], [2.0, None], [4.0, None], [None, 1.0], [None, 5.0], [None, 6.0]],
        [[0.0]] * 300 + [[1.0], [1e9]],
    ],
)
def test_degenerate_tables_have_finite_distances(rows):
    assert np.isfinite(nk.ClusterDistance().fit(rows).pairwise(rows)).all()


def test_links_are_found_across_a_wide_table():
    _, groups, rng = segments(200)
    rows = rng.normal(size=(200, 600))
    rows[:, [0, 300, 599]] += 3 * groups[:, None]
    weights = nk.ClusterDistance().fit(rows).weights_
    assert set(sorted(weights, key=weights.get)[-3:]) == {0, 300, 599}


def test_cluster_weights_give_heom_the_same_distances():
    table, groups, rng = segments()
    table = with_coins(table.with_columns(kind=np.array(list("xxy"))[groups]), rng)
    weights = nk.cluster_weights(table)
    ratios = nk.HEOM(scale="std", weights=weights).fit(table).condensed(table)
    ratios /= nk.ClusterDistance().fit(table).condensed(table)
    assert np.ptp(ratios) < 1e-9
    assert np.mean(list(weights.values())) == pytest.approx(1)
