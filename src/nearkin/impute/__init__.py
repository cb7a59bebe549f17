"""Fill the missing values of a table from its nearest rows."""

from nearkin.impute.imputer import KNNImputer
from nearkin.impute.pooling import Pooled, pool

__all__ = ["KNNImputer", "Pooled", "pool"]
