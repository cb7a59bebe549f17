"""Estimators that search for the nearest rows, and predict from them."""

from nearkin.neighbors.predict import KNeighborsClassifier, KNeighborsRegressor
from nearkin.neighbors.search import KNeighborsTransformer, NearestNeighbors

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KNeighborsTransformer", "NearestNeighbors"]
