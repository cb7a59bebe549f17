"""What is fitted to the covariates as numbers: Mahalanobis' distance, and the propensity score.

Products with the rows are left to `einsum`, since BLAS may round equal rows differently, which would break their tie.
"""

import warnings
from typing import Any

import numpy as np

from nearkin.arrays import Flags, Floats
from nearkin.messages import NearkinError, NearkinTypeError, Option, warn

_COLLINEAR = 1e-10  # of the greatest eigenvalue
_FOLDS = 5


def whitened(design: Floats, size: int) -> Floats:
    """Return rows whose Euclidean distance is Mahalanobis', by the covariance within the cases and within the pool."""
    centred = (part - part.mean(axis=0) for part in (design[:size], design[size:]))
    variances, axes = np.linalg.eigh(sum(part.T @ part for part in centred) / max(1, len(design) - 2))
    if not (kept := variances > _COLLINEAR * variances[-1]).any():
        return np.zeros((len(design), 1))
    return np.einsum("ij,jk->ik", design, axes[:, kept] / np.sqrt(variances[kept]))


def propensity_scores(design: Floats, size: int, classifier: Any = None) -> Floats:
    """Return each row's probability of being among the first `size`."""
    is_case = np.arange(len(design)) < size
    return _logistic(whitened(design, size), is_case) if classifier is None else _given(classifier, design, is_case)


def _logistic(design: Floats, is_case: Flags) -> Floats:
    """Fit by maximum likelihood, unless the groups can be told apart so well that there is no maximum."""
    from scipy.special import expit
    from sklearn.linear_model import LogisticRegression

    def fit(penalty: float) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # of a level that only one group has, whose scores are right
            model = LogisticRegression(C=penalty, solver="newton-cholesky", tol=1e-10).fit(design, is_case)
        return np.einsum("ij,j", design, model.coef_[0]) + model.intercept_[0]

    logits = fit(np.inf)
    if logits[is_case].min() > logits[~is_case].max():
        warn(
            "The covariates together tell every case from every control, so the propensity score is penalised, and "
            "no match can balance them. Check that none is a result of the treatment, or use fewer ",
            Option("covariates"),
            ".",
        )
        logits = fit(1.0)
    return expit(logits)


def _given(classifier: Any, design: Floats, is_case: Flags) -> Floats:
    """A model that isn't linear can learn its rows by heart, so it scores the rows that it has not been fitted on."""
    from sklearn.base import clone
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    if not hasattr(classifier, "predict_proba"):
        raise NearkinTypeError(f"A propensity score takes a classifier with predict_proba, not {classifier!r}.")
    model = clone(classifier).fit(design, is_case)
    if hasattr(model[-1] if hasattr(model, "steps") else model, "coef_"):
        return model.predict_proba(design)[:, 1].astype(np.float64)
    if min(is_case.sum(), (~is_case).sum()) < _FOLDS:
        raise NearkinError(f"{type(classifier).__name__} needs at least {_FOLDS} cases and {_FOLDS} controls.")
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    return cross_val_predict(classifier, design, is_case, cv=folds, method="predict_proba")[:, 1].astype(np.float64)
