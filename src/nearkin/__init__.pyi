from . import datasets as datasets, plot as plot
from .cluster import (
    HDBSCAN as HDBSCAN,
    AgglomerativeClustering as AgglomerativeClustering,
    KChoice as KChoice,
    KMeans as KMeans,
    KMedoids as KMedoids,
    NeuralGas as NeuralGas,
    Profiles as Profiles,
    Recovery as Recovery,
    choose_k as choose_k,
    class_recovery as class_recovery,
    cluster_profiles as cluster_profiles,
    cluster_weights as cluster_weights,
    silhouette_samples as silhouette_samples,
    silhouette_score as silhouette_score,
)
from .distances import (
    DVDM as DVDM,
    HEOM as HEOM,
    HVDM as HVDM,
    IVDM as IVDM,
    WVDM as WVDM,
    ClusterDistance as ClusterDistance,
    CodedEuclidean as CodedEuclidean,
    Distance as Distance,
    EstabrookRogers as EstabrookRogers,
    Gower as Gower,
    IchinoYaguchi as IchinoYaguchi,
    LearnedDistance as LearnedDistance,
    Minkowski as Minkowski,
    RobustDistance as RobustDistance,
)
from .embedding import Embedding as Embedding
from .evaluation import (
    Comparison as Comparison,
    compare as compare,
    cramers_v as cramers_v,
    neighbor_counts as neighbor_counts,
    recovery_by_norm as recovery_by_norm,
    relative_contrast as relative_contrast,
)
from .files import read_table as read_table
from .gower_compat import gower_matrix as gower_matrix, gower_topn as gower_topn
from .impute import KNNImputer as KNNImputer, Pooled as Pooled, pool as pool
from .linkage import Duplicates as Duplicates, duplicates as duplicates
from .matching import (
    ClosestRecords as ClosestRecords,
    Effect as Effect,
    Matching as Matching,
    Study as Study,
    closest_records as closest_records,
    match as match,
)
from .messages import NearkinError as NearkinError, NearkinWarning as NearkinWarning
from .neighbors import (
    KNeighborsClassifier as KNeighborsClassifier,
    KNeighborsRegressor as KNeighborsRegressor,
    KNeighborsTransformer as KNeighborsTransformer,
    NearestNeighbors as NearestNeighbors,
)
from .outliers import OutlierDetector as OutlierDetector
from .storage import load as load, save as save
from .table import Cyclic as Cyclic, Interval as Interval, Location as Location

__version__: str
