from . import datasets as datasets
from .distances import (
    DVDM as DVDM,
    HEOM as HEOM,
    HVDM as HVDM,
    IVDM as IVDM,
    WVDM as WVDM,
    CodedEuclidean as CodedEuclidean,
    Distance as Distance,
    EstabrookRogers as EstabrookRogers,
    Gower as Gower,
    IchinoYaguchi as IchinoYaguchi,
    Minkowski as Minkowski,
)
from .messages import NearkinWarning as NearkinWarning
from .neighbors import (
    KNeighborsClassifier as KNeighborsClassifier,
    KNeighborsRegressor as KNeighborsRegressor,
    KNeighborsTransformer as KNeighborsTransformer,
    NearestNeighbors as NearestNeighbors,
)

__version__: str
