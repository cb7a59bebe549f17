from .nearest import NearestNeighbors as NearestNeighbors
from .predict import KNeighborsClassifier as KNeighborsClassifier, KNeighborsRegressor as KNeighborsRegressor
from .search import KNeighborsTransformer as KNeighborsTransformer
