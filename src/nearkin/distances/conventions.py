"""What scikit-learn asks of every estimator."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from nearkin.engine.runtime.threads import limited_to
from nearkin.waiting import working_on

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Run a `fit` on the estimator's threads, and put the old model back if it raises or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            with limited_to(getattr(self, "n_jobs", None)), working_on(args[0] if args else None, "Fitting"):
                return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def check_fitted(estimator: object, attribute: str) -> None:
    """Raise scikit-learn's error if an estimator lacks a fitted attribute. Its own check is slow for one row."""
    if not hasattr(estimator, attribute):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit with a table first.")
