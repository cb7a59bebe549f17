"""Keep BLAS to one thread, so that no sum depends on the number of cores, and no idle thread spins beside ours."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that it is found)
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Return a context in which NumPy's and SciPy's linear algebra runs on one thread."""
    return _thread_pools().limit(limits=1, user_api="blas")
