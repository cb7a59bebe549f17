from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk


def expected_failures(estimator):
    reasons = {"check_sample_weight_equivalence_on_dense_data": "a weighted row is one neighbour, and copies are more"}
    if getattr(estimator, "n_neighbors", None) == 3:
        reasons["check_class_weight_classifiers"] = "no weight helps a class that none of three neighbours has"
    return reasons


@parametrize_with_checks(
    [
        nk.Gower(),
        nk.HVDM(),
        nk.Minkowski(),
        nk.NearestNeighbors(),
        nk.NearestNeighbors(metric="euclidean"),
        nk.KNeighborsTransformer(),
        nk.KNeighborsClassifier(),
        nk.KNeighborsClassifier(3, metric="gower", weights="distance"),
        nk.KNeighborsRegressor(),
        nk.KNNImputer(),
        nk.HDBSCAN(),
        nk.Embedding(),
        nk.OutlierDetector(),
        nk.RobustDistance(),
        nk.AgglomerativeClustering(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator(estimator, check):
    check(estimator)
