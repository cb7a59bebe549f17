"""The real tools of scikit-learn and its neighbours, on a mixed frame with missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline

import nearkin as nk

PENGUINS = nk.datasets.load_penguins("pandas").drop(columns="year").dropna(subset="body_mass_g")
X, SPECIES = PENGUINS.drop(columns="species"), PENGUINS["species"]
WITH_SPECIES = nk.Gower(weights={"species": 10})


def separates_the_species(embedding):
    return cross_val_score(KNeighborsClassifier(), embedding, SPECIES).mean() > 0.9


def test_pipelines_and_cross_validation():
    assert cross_val_score(make_pipeline(nk.KNNImputer(), nk.KNeighborsClassifier()), X, SPECIES, cv=3).min() > 0.93
    graph = make_pipeline(nk.KNeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
    assert cross_val_score(graph, X, SPECIES).mean() > 0.93


def test_grid_search_over_the_metric_and_its_weights():
    only_sex = dict.fromkeys(X.columns.drop("sex"), 0)
    grid = {"metric": ["gower", nk.HEOM()], "metric__weights": [only_sex, "balanced"]}
    search = GridSearchCV(nk.KNeighborsClassifier(3), grid, cv=3, n_jobs=2, error_score="raise").fit(X, SPECIES)
    assert search.best_params_["metric__weights"] == "balanced"
    assert search.cv_results_["mean_test_score"].min() < 0.5 < 0.95 < search.best_score_


@pytest.mark.parametrize(("output", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(output, frame):
    filled = nk.KNNImputer().set_output(transform=output).fit_transform(X)
    assert isinstance(filled, frame)
    assert list(filled.columns) == list(X)
    assert set(filled["sex"]) == {"male", "female"}


def test_density_and_hierarchical_clustering():
    graph = nk.NearestNeighbors(radius=0.3, metric=WITH_SPECIES).fit(PENGUINS).radius_neighbors_graph(mode="distance")
    gower = WITH_SPECIES.fit(PENGUINS)
    for labels in (
        DBSCAN(eps=0.3, metric="precomputed").fit_predict(graph),
        HDBSCAN(min_cluster_size=65, metric="precomputed", copy=False).fit_predict(gower.pairwise(PENGUINS)),
        fcluster(linkage(gower.condensed(PENGUINS), "average"), 3, "maxclust"),
    ):
        assert adjusted_rand_score(SPECIES, labels) == 1


def test_tsne():
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    assert separates_the_species(make_pipeline(nk.KNeighborsTransformer(n_neighbors=32), tsne).fit_transform(X))


def test_local_outlier_factor():
    table = pd.concat([X, X[:1].assign(body_mass_g=6300, bill_length_mm=59.0)])
    outliers = LocalOutlierFactor(n_neighbors=10, metric="precomputed")
    make_pipeline(nk.KNeighborsTransformer(n_neighbors=10), outliers).fit(table)
    assert outliers.negative_outlier_factor_.argmin() == len(X)


@pytest.mark.filterwarnings("ignore::UserWarning:umap")
def test_umap():
    import umap

    distances, positions = nk.NearestNeighbors(15).fit(X).kneighbors(X)
    mapper = umap.UMAP(precomputed_knn=(positions, distances), init="random", n_epochs=50, random_state=0)
    assert separates_the_species(mapper.fit_transform(np.zeros((len(X), 1))))
