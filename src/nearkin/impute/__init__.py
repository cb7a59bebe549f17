"""Fill the missing values of a table from its nearest rows."""

from nearkin.impute.imputer import KNNImputer

__all__ = ["KNNImputer"]
