"""Check the numbers and lists that options take. Each error says which option was wrong."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nearkin.messages import NearkinError


def check_positive(what: str, value: Any, *, zero: bool = False, infinity: bool = False) -> float:
    """Return a positive number as a float, or raise a ValueError that says what it was for."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and (value > 0 or (zero and value == 0)) and (infinity or value < math.inf)):
        wanted = "a number that is not negative" if zero else "a positive number"
        raise NearkinError(f"{what} must be {wanted}{'' if infinity else ', and finite'}, not {value!r}.")
    return float(value)


def check_count(what: str, value: Any) -> int:
    """Return a whole number of at least 1, or raise a ValueError that says what it was for."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < 1:
        raise NearkinError(f"{what} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def check_overlap(min_overlap: Any) -> float:
    """Return `min_overlap` if it is a share, or raise a ValueError."""
    if check_positive("min_overlap", min_overlap, zero=True) > 1:
        raise NearkinError(f"min_overlap is a share, from 0 to 1, not {min_overlap!r}.")
    return float(min_overlap)


def check_share(what: str, value: Any) -> float:
    """Return a number between 0 and 1, or raise a ValueError that says what it was for."""
    if check_positive(what, value) >= 1:
        raise NearkinError(f"{what} is a share between 0 and 1, such as 0.9, not {value!r}.")
    return float(value)


def draw_seed(random_state: Any, size: int | None = None) -> Any:
    """Draw a seed from a `random_state` as scikit-learn has them: None, a whole number or a `RandomState`."""
    if isinstance(random_state, numbers.Integral):
        random_state = np.random.RandomState(int(random_state))
    if not (random_state is None or isinstance(random_state, np.random.RandomState)):
        raise NearkinError(f"random_state must be None, a whole number or a RandomState, not {random_state!r}.")
    return (random_state or np.random).randint(2**31, size=size)


def as_list(given: Any) -> list[Any]:
    """Read an option that takes one value or several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def one_or_more(what: str, given: Any) -> list[Any]:
    """Return an option's values, of which there must be some."""
    if not (values := as_list(given)):
        raise NearkinError(f"`{what}` is empty. Give at least one, or leave it out.")
    return values
