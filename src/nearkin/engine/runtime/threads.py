"""Run blocks of work on threads.

Threads live for one call, which is safe from several threads and after `fork`. Their number is never an argument: a
public function sets it with `limited_to(n_jobs)` for all that it calls.
"""

import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Thread, current_thread, main_thread
from typing import Any, TypeVar

from nearkin.messages import NearkinError

Block = TypeVar("Block")
Result = TypeVar("Result")

_watcher: ContextVar[Callable[[int, int], object] | None] = ContextVar("watcher", default=None)
_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


class _Setting:
    """A context in which a variable has some value."""

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._token)


def limited_to(n_jobs: int | None) -> _Setting:
    """Use so many threads within a `with` block. As in scikit-learn, -1 is all. None keeps the present limit."""
    if n_jobs is not None and operator.index(n_jobs) == 0:
        raise NearkinError("n_jobs=0 leaves no thread to work. Use a positive number, or None for all cores.")
    return _Setting(_n_jobs, _n_jobs.get() if n_jobs is None else n_jobs)


def watching(callback: Callable[[int, int], object] | None) -> _Setting:
    """Have each run of several blocks that this thread starts call `callback(done, total)` as it goes."""
    return _Setting(_watcher, callback)


def thread_count() -> int:
    """Return the number of threads that work may use now."""
    if (n_jobs := _n_jobs.get()) is not None:
        return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    if _in_pool_thread():
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # joblib sets it in its worker processes
    return int(limit) if limit.isdecimal() and int(limit) else _cores()


@cache
def _cores() -> int:
    """Return the number of cores that this process may use, within a container's quota."""
    from joblib import cpu_count  # slow to import, and small jobs never ask

    return int(cpu_count())


def _in_pool_thread() -> bool:
    """Tell whether this is a thread of joblib's or of a Dask worker's, which run one task for each core."""
    if joblib := sys.modules.get("joblib"):
        backend = joblib.parallel.get_active_backend()[0]
        if backend.nesting_level and current_thread() is not main_thread():
            return True
    try:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].get_worker())
    except ValueError:
        return False


def slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into blocks of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def shrinking_slices(count: int, least: int, most: int, unit: int) -> list[slice]:
    """Cut `range(count)` into ever shorter blocks of whole units (guided scheduling), so that threads end together."""
    blocks, start, shares = [], 0, 8 * thread_count()
    while start < count:
        size = unit * (min(max((count - start) // shares, least), most) // unit + 1)
        blocks.append(slice(start, start := min(start + size, count)))
    return blocks


def run_blocks(
    work: Callable[[Block], Result], blocks: Iterable[Block], abandon: Callable[[], object] | None = None
) -> list[Result]:
    """Return `work(block)` for each block. On Ctrl-C or an error, start no further block.

    This thread takes its share, unless blocks are so long that it must stay free to `abandon` them. Work within a
    block stays on the block's thread.
    """
    if len(blocks := list(blocks)) <= 1:
        return [work(block) for block in blocks]
    watcher = _watcher.get()
    waiting, results, errors = deque(range(len(blocks))), dict[int, Result](), dict[int, Exception]()

    def stop() -> None:
        waiting.clear()
        if abandon:
            abandon()

    def drain() -> None:
        _watcher.set(None)
        _n_jobs.set(1)
        while waiting:
            try:
                at = waiting.popleft()
            except IndexError:  # another thread was quicker
                return
            try:
                results[at] = work(blocks[at])
                if watcher:
                    watcher(len(results), len(blocks))
            except Exception as error:
                errors[at] = error
                stop()

    helpers = [
        Thread(target=copy_context().run, args=[drain], name="nearkin")
        for _ in range(min(thread_count(), len(blocks)) - (not abandon))
    ]
    try:
        for helper in helpers:
            helper.start()
        if not abandon:
            copy_context().run(drain)
        for helper in helpers:
            helper.join()
    except BaseException:
        stop()
        for helper in filter(Thread.is_alive, helpers):
            helper.join()
        raise
    if errors:
        raise errors[min(errors)]
    return [results[at] for at in range(len(blocks))]
