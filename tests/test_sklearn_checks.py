from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk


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
    ]
)
def test_estimator(estimator, check):
    check(estimator)
