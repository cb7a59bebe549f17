"""Fill the gaps of a table from its nearest rows."""

from nearkin.impute.donors import Donors, Filler
from nearkin.impute.imputer import KNNImputer, warn_unfilled

__all__ = ["Donors", "Filler", "KNNImputer", "warn_unfilled"]
