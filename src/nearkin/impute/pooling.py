"""Combine the results of one analysis on several imputed tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from nearkin.checks import check_positive, check_share
from nearkin.messages import NearkinError
from nearkin.report.page import notebook_view


@dataclass(frozen=True)
class Pooled:
    """An estimate with its standard error and confidence interval: numbers, or arrays with one for each parameter.

    Examples:
        >>> pooled = nk.pool([4.9, 5.0, 5.1], [0.04, 0.04, 0.04])
        >>> print(f"{pooled.low:.1f} to {pooled.high:.1f}")
        4.5 to 5.5
    """

    estimate: Any
    error: Any
    low: Any
    high: Any
    df: Any  # the degrees of freedom of the interval
    missing_information: Any  # the share of the variance that is due to the missing values

    def _repr_html_(self) -> str:
        columns = {name: np.ravel(values) for name, values in vars(self).items()}
        return notebook_view("Pooled by Rubin's rules.", columns)


def pool(estimates: Any, variances: Any, *, confidence: float = 0.95, df: float = np.inf) -> Pooled:
    """Combine estimates by Rubin's rules.

    Args:
        estimates: One for each imputed table, or a row of several parameters for each.
        variances: The squares of their standard errors.
        confidence: The level of the interval.
        df: The degrees of freedom that a complete table would have, for small ones (Barnard and Rubin, 1999).

    Examples:
        >>> pooled = nk.pool([4.9, 5.0, 5.1], [0.04, 0.04, 0.04])
        >>> print(f"{pooled.estimate:.2f} ± {pooled.error:.2f}")
        5.00 ± 0.23
    """
    check_share("confidence", confidence)
    check_positive("df", df, infinity=True)
    estimates, variances = np.asarray(estimates, np.float64), np.asarray(variances, np.float64)
    if estimates.shape != variances.shape or not estimates.ndim or len(estimates) < 2:
        raise NearkinError(
            "pool needs an estimate and a variance from each of at least two tables, "
            f"but their shapes are {estimates.shape} and {variances.shape}."
        )
    if not (np.isfinite(estimates).all() and np.isfinite(variances).all() and (variances >= 0).all()):
        raise NearkinError("Estimates must be finite, and variances finite and not negative.")
    count, estimate = len(estimates), estimates.mean(axis=0)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    share = between / np.maximum(total, np.finfo(float).tiny)
    with np.errstate(divide="ignore"):
        observed = df * (df + 1) / (df + 3) * (1 - share) if df < np.inf else np.inf
        freedom = 1 / (share**2 / (count - 1) + 1 / observed)
    margin = stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(total)
    return Pooled(estimate, np.sqrt(total), estimate - margin, estimate + margin, freedom, share)
