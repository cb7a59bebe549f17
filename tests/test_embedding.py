import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import nearkin as nk


def mixed(rows, **options):
    return nk.datasets.make_mixed(rows, library="pandas", n_classes=3, separation=3, random_state=0, **options)


@pytest.mark.parametrize("metric", ["gower", "auto"])
def test_a_small_table_gets_classical_scaling_of_its_matrix(metric):
    table = mixed(200, missing=0.3)[0]
    table = table.iloc[[*range(200), *[3] * 40, 5]]
    model = nk.Embedding(3, metric=metric)
    points = model.fit_transform(table)
    centring = np.eye(len(table)) - 1 / len(table)
    values, vectors = np.linalg.eigh(
        -centring @ np.nan_to_num(model.metric_.pairwise(table), nan=1) ** 2 @ centring / 2
    )
    expected = (vectors * np.sqrt(abs(values)))[:, :-4:-1]
    np.testing.assert_allclose(points * np.sign((points * expected).sum(axis=0)), expected, atol=1e-9)
    np.testing.assert_allclose(model.explained_variance_ratio_, values[:-4:-1] / values[values > 0].sum())
    np.testing.assert_allclose(model.transform(table[:9]), points[:9], atol=1e-12)


def test_euclidean_rows_are_placed_exactly_from_a_few_landmarks():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    model = nk.Embedding(5, metric="euclidean", n_landmarks=10).fit(rows[:200])
    points = model.transform(rows)
    np.testing.assert_allclose(pdist(points), pdist(rows), atol=1e-8)
    assert not points[:, 3:].any()
    assert (model.stress_, model.correlation_) == pytest.approx((0, 1), abs=1e-8)


def test_it_tells_how_faithful_it_is():
    table = mixed(400)[0]
    model = nk.Embedding(n_landmarks=100)
    shown, true = pdist(model.fit_transform(table)), model.metric_.condensed(table)
    assert model.correlation_ == pytest.approx(np.corrcoef(shown, true)[0, 1], abs=0.01)
    assert model.stress_ == pytest.approx(np.linalg.norm(shown - true) / np.linalg.norm(true), abs=0.01)
    assert model.stress_ < nk.Embedding().fit(table).stress_ + 0.02


def test_the_order_of_the_rows_moves_no_point():
    table, order = mixed(300)[0], np.random.default_rng(0).permutation(300)
    model = nk.Embedding(n_landmarks=50)
    np.testing.assert_array_equal(model.fit_transform(table)[order], model.fit_transform(table.iloc[order]))


def test_it_feeds_a_model_that_needs_numbers():
    table, classes = mixed(300, missing=0.1)
    pipeline = make_pipeline(nk.Embedding(4).set_output(transform="pandas"), LogisticRegression())
    assert pipeline.fit(table[:200], classes[:200]).score(table[200:], classes[200:]) > 0.9
    assert pipeline[-1].feature_names_in_.tolist() == [f"embedding{at}" for at in range(4)]


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_equal_rows_are_at_the_origin():
    assert nk.Embedding().fit_transform(pd.DataFrame({"a": [2.5] * 3})).tolist() == [[0, 0]] * 3
