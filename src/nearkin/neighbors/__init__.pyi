from .predict import KNeighborsClassifier as KNeighborsClassifier, KNeighborsRegressor as KNeighborsRegressor
from .search import KNeighborsTransformer as KNeighborsTransformer, NearestNeighbors as NearestNeighbors
