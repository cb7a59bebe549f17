"""The protocols of `nearkin.rows` on Dask. Nothing here knows an estimator or a formula.

A task calls the code that one machine runs, on one partition and one thread, and the partial results are merged. All
data comes from tasks and none is scattered, so Dask can make again whatever is lost with a worker.
"""

from nearkin.distributed.rows import DaskRows

__all__ = ["DaskRows"]
