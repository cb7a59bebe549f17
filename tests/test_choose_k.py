import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import nearkin as nk


def noise(seed, rows=400):
    rng = np.random.default_rng(seed)
    numbers = {"age": rng.uniform(20, 70, rows), "spend": rng.lognormal(5, 0.6, rows), "visits": rng.poisson(6, rows)}
    return pl.DataFrame(numbers | {"rating": rng.integers(1, 6, rows), "sex": rng.choice(["f", "m"], rows)})


def planted(sizes, apart=7.0):
    """Return noise with a column for each group, in which it stands out, and the groups."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    features = np.eye(len(sizes))[groups] * apart / 2**0.5
    features += np.random.default_rng(1).normal(size=features.shape)
    return noise(0, len(groups)).hstack(pl.DataFrame(features)), groups


def choose(table, ks=range(2, 7), **options):
    return nk.choose_k(table, ks, random_state=0, repeats=3, **options)


@pytest.mark.parametrize("sizes", [[200, 200], [150] * 3, [100] * 5, [500, 120, 30]])
def test_groups_are_found_beside_noise_and_a_coin_flip(sizes):
    table, groups = planted(sizes)
    choice = choose(table)
    assert (choice.found, choice.best_k) == (True, len(sizes))
    assert adjusted_rand_score(groups, choice.best_model.labels_) > 0.98
    assert choice.verdict.startswith(f"Found {len(sizes)} clusters")
    assert choice.verdict.count(". ") == 0
    assert repr(choice).startswith("Weights: column_")


@pytest.mark.parametrize("metric", ["auto", "gower"])
@pytest.mark.parametrize("seed", range(4))
def test_noise_has_no_clusters(seed, metric):
    choice = choose(noise(seed), metric=metric)
    assert not choice.found
    assert choice.verdict.startswith("No clusters were found")
    assert "<- best" not in repr(choice)
    assert choice.shuffled == pytest.approx(choice.silhouette, abs=0.05)


def test_a_repeated_column_makes_no_clusters():
    table = noise(0).with_columns(woman=pl.col("sex") == "f", months=12 * pl.col("age"))
    assert not choose(table).found
    assert not choose(table, metric="gower").found


def test_clusters_that_repeat_a_column_are_told():
    assert "only repeat the column 'sex'" in choose(noise(0), metric="gower").verdict


def test_peaks_in_one_column_are_clusters():
    choice = choose(noise(0).with_columns(pl.col("age") + 100 * (pl.int_range(400) % 3)))
    assert (choice.found, choice.best_k) == (True, 3)
    assert "only repeat the column 'age'" in choice.verdict


def test_unstable_clusters_are_not_found():
    choice = choose(np.random.default_rng(0).normal(size=(300, 8)), range(3, 6))
    assert not choice.found
    assert "No k is stable" in choice.verdict


def test_the_ends_of_the_range_are_told():
    table = planted([100] * 4)[0]
    assert "a larger k may be better" in choose(table, range(2, 5)).verdict
    assert "a smaller k may be better" in choose(table, range(4, 7)).verdict


def test_a_long_table_is_judged_on_a_sample():
    choice = choose(planted([700] * 3)[0], [2, 3, 6], sample_size=300)
    assert (choice.found, choice.best_k, len(choice.best_model.labels_)) == (True, 3, 2100)


@pytest.mark.parametrize("ks", [range(2, 10**9), itertools.count(2)])
def test_an_endless_range_is_refused(ks):
    with pytest.raises(nk.NearkinError, match="over 1,000"):
        nk.choose_k(noise(0), ks)
