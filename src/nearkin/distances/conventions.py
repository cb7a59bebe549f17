"""What scikit-learn asks of every estimator."""

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags


def check_fitted(estimator: BaseEstimator, attribute: str) -> None:
    """Raise scikit-learn's error if an estimator lacks a fitted attribute. Its own check is slow for one row."""
    if not hasattr(estimator, attribute):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit with a table first.")


def takes_tables(tags: Tags, gaps: bool = True) -> Tags:
    """Tell scikit-learn that an estimator takes text and, usually, gaps."""
    tags.input_tags.allow_nan = gaps
    tags.input_tags.string = True
    return tags
