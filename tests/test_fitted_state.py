"""A fit is all or nothing, and what is changed after it is honoured or refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from nearkin.distances import Distance

X = np.random.default_rng(0).normal(size=(200, 3))
Y = np.where(X[:, 0] > 0, "ill", "well")


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (nk.KNeighborsClassifier(), "predict"),
        (nk.NearestNeighbors(), "kneighbors"),
        (nk.KNeighborsTransformer(), "kneighbors"),
        (nk.KNNImputer(), "transform"),
        (nk.KMeans(2), "transform"),
        (nk.KMedoids(2), "transform"),
    ],
)
def test_a_failed_fit_leaves_the_old_model(monkeypatch, model, method, error):
    def fail(*_, **__):
        raise error

    before = getattr(model.fit(X, Y), method)(X)
    with monkeypatch.context() as patch:
        patch.setattr(Distance, "encode", fail)
        with pytest.raises(error):
            model.fit(X[:, :2] * 9, np.where(X[:, 1] > 0, "yes", "no"))
    assert_array_equal(getattr(model, method)(X), before)


def test_parameters_are_honoured_after_the_fit():
    model = nk.KNeighborsClassifier(metric="gower").fit(X, Y)
    model.set_params(n_neighbors=3, weights="distance")
    assert model.n_neighbors_ == 3
    expected = nk.KNeighborsClassifier(3, weights="distance", metric="gower").fit(X, Y)
    assert_array_equal(model.predict_proba(X + 0.1), expected.predict_proba(X + 0.1))
    with pytest.raises(ValueError, match="fit again"):
        expected.set_params(n_neighbors="auto").predict(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_neighbors", -1), ("n_neighbors", 0), ("n_neighbors", 2.5), ("min_overlap", 7), ("weights", "x")],
)
def test_parameters_are_checked_when_they_are_used(name, value):
    for model, method in (nk.KNNImputer(), "transform"), (nk.KNeighborsClassifier(), "predict"):
        with pytest.raises(ValueError, match=name):
            getattr(model.fit(X, Y).set_params(**{name: value}), method)(np.where(X > 1, np.nan, X))


def test_a_chosen_k_is_checked_too():
    model = nk.KNeighborsClassifier().fit(X, Y)
    model.n_neighbors_ = 0
    with pytest.raises(ValueError, match="n_neighbors_"):
        model.predict(X)


def test_a_frozen_distance_and_its_user_leave_each_other_alone():
    gower = nk.Gower().fit(X)
    search = nk.NearestNeighbors(metric=FrozenEstimator(gower)).fit(X)
    before = search.kneighbors(X)
    gower.fit(X[:9, :2] * [1, 50])
    assert_array_equal(search.kneighbors(X), before)
    with pytest.raises(ValueError, match="frozen"):
        search.set_params(metric__weights=[1, 0])
    assert gower.weights is None
