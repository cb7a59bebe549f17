"""Silhouettes, class recovery, the choice of k, profiles, and their plots."""

import datetime as dt
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from random_tables import CASES
from sklearn import metrics

import nearkin as nk


@pytest.fixture(scope="module")
def blobs():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, 2], 40)
    return pd.DataFrame({"x": 10 * groups + rng.normal(size=120), "kind": np.array(["a", "b", "c"])[groups]}), groups


@pytest.mark.parametrize("name", ["gower-codes", "heom-0.5", "heom-2", "hvdm-1", "minkowski-inf"])
def test_silhouettes_are_those_of_the_matrix(name):
    table, classes, _, options = CASES[name].sample(3, 1300, 0, 3, 0.2)
    labels = np.append(np.random.default_rng(0).choice(list("abcd"), 1299, p=[0.6, 0.3, 0.09, 0.01]), "alone")
    metric = CASES[name].make(**options)
    found = nk.silhouette_samples(table, labels, metric=metric, y=classes)
    matrix = metric.fit(table, classes).pairwise(table)
    np.testing.assert_allclose(found, nk.silhouette_samples(matrix, labels, metric="precomputed"), atol=1e-12)
    matrix = np.nan_to_num(matrix, nan=1) * (1 - np.eye(1300))
    np.testing.assert_allclose(found, metrics.silhouette_samples(matrix, labels, metric="precomputed"), atol=1e-12)
    assert nk.silhouette_score(table, labels, metric=metric) == found.mean()


def test_a_sampled_silhouette_is_close(blobs):
    whole, part = nk.silhouette_score(*blobs), nk.silhouette_score(*blobs, sample_size=60, random_state=0)
    assert whole != part == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 0, 0], "at least 2"),
        ([0, 1, 2], "fewer clusters"),
        ([0, 1], "3 rows"),
        ([0, None, 1], "missing value in row 1"),
    ],
)
def test_unusable_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        nk.silhouette_score([[0], [1], [5]], labels)


def test_matching_is_stricter_than_purity():
    classes, labels = list("aaaaaabb"), [7, 7, 7, 8, 8, 9, 8, 9]
    matched = pickle.loads(pickle.dumps(nk.class_recovery(classes, labels)))
    assert (matched, nk.class_recovery(classes, labels, method="purity")) == (4 / 8, 6 / 8)
    assert matched.confusion.tolist() == [[3, 2, 1], [0, 1, 1]]
    assert (matched.classes.tolist(), matched.clusters.tolist(), matched.class_of[7]) == (["a", "b"], [7, 8, 9], "a")


@pytest.mark.parametrize("estimator", [None, nk.KMedoids(), nk.NeuralGas(max_iter=2000)], ids=repr)
def test_choose_k_finds_the_blobs(estimator, blobs):
    table, groups = blobs
    choice = nk.choose_k(table, range(2, 6), estimator=estimator, random_state=0)
    assert choice.best_k == 3
    assert choice.stability[1] == nk.class_recovery(groups, choice.best_model.predict(table)) == 1 > choice.stability[3]
    assert choice.table["silhouette"][1] == pytest.approx(nk.silhouette_score(table, groups, metric="auto"))
    assert repr(choice) == repr(nk.choose_k(table, range(2, 6), estimator=estimator, random_state=0))


def test_choose_k_leaves_out_what_the_rows_cannot_fill():
    with pytest.warns(nk.NearkinWarning, match="k = 4, 5"):
        assert nk.choose_k([["a"], ["b"], ["c"]] * 4, [2, 3, 4, 5]).ks.tolist() == [2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_a_quantitys_trait_is_cliffs_delta_beside_both_medians(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(6, size=80)
    values = np.where(np.arange(80) < 1, np.nan, 2.0 * rng.integers(8, size=80) + 4 * labels)
    for cluster, (trait,) in nk.cluster_profiles({"x": values}, labels).traits.items():
        inside, outside = values[1:][labels[1:] == cluster], values[1:][labels[1:] != cluster]
        if "missing" not in trait.trait:
            assert trait.effect == pytest.approx(np.sign(inside[:, None] - outside).mean())
            kind, shown = trait.inside.split()
            typical = [getattr(np, kind)(side) for side in (inside, outside)]
            assert [float(shown), float(trait.outside)] == pytest.approx(typical, abs=0.051)


def test_profiles_in_words():
    table = {
        "age": [20, 30, 40, 50, 60, 70],
        "plan": ["free", "free", "paid", "paid", "paid", "paid"],
        "joined": [dt.date(2024, 1, day) for day in (9, 8, 7, 1, 2, 3)],
        "size": list("SSMLLL"),
        "score": [None, None, None, 1, 2, 3],
        "same": [1] * 6,
    }
    found = nk.cluster_profiles(table, list("xxxyyy"), kinds={"size": list("SML")}, top=6)
    assert found.descriptions["x"].split("; ") == [
        "lower age (median 30 against 60)",
        "later joined (median 2024-01-08 against 2024-01-02)",
        "lower size (median S against L)",
        "score is more often missing (100% against 0%)",
        "plan is free (67% against 0%)",
    ]
    assert str(found).startswith("Cluster x (3 rows, 50%): lower age")
    assert found.table["effect"][:6].to_list() == pytest.approx([-1, 1, -1, 1, 2 / 3, 0])


def test_one_cluster_has_no_traits():
    assert nk.cluster_profiles([[1], [2]], [0, 0]).descriptions == {0: "nothing stands out"}


def test_plots_draw_on_the_given_axes_and_keep_text_as_text(blobs):
    table, groups = blobs
    table, names = table.rename(columns={"x": r"$\nope$"}), np.array([r"$\a_$", "b", "c"])[groups]
    plots = {
        nk.plot.silhouettes: ((nk.silhouette_samples(table, names), names), "b (40)"),
        nk.plot.k_choice: ((nk.choose_k(table, [2, 3], repeats=1, random_state=0),), "best: k = 3"),
        nk.plot.confusion: ((nk.class_recovery(names, groups),), "100.0% of rows recovered"),
        nk.plot.profiles: ((nk.cluster_profiles(table, names),), "100%"),
    }
    for plot, (arguments, text) in plots.items():
        ax, picture = Figure().add_subplot(), io.StringIO()
        assert plot(*arguments, ax=ax) is ax
        ax.figure.savefig(picture, format="svg")
        assert text in picture.getvalue()


def test_recovery_needs_classes():
    with pytest.raises(ValueError, match="`y` must have a value for each row"):
        nk.class_recovery(None, [0, 1])
