"""Run blocks of work on threads.

Threads live for one call. That makes it safe to call from several threads and after `fork`.
"""

import operator
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from threading import Thread
from typing import Any, TypeVar

import numba

from nearkin.messages import NearkinError

Block = TypeVar("Block")
Result = TypeVar("Result")

_watcher: ContextVar[Callable[[int, int], object] | None] = ContextVar("watcher", default=None)
_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def limited_to(n_jobs: int | None) -> AbstractContextManager[None]:
    """Make this the meaning of `n_jobs=None` in this thread, unless it is None itself."""
    return _setting(_default_jobs, _default_jobs.get() if n_jobs is None else n_jobs)


def watching(callback: Callable[[int, int], object] | None) -> AbstractContextManager[None]:
    """Have each run of several blocks that this thread starts call `callback(done, total)` as it goes."""
    return _setting(_watcher, callback)


def _in_dask_task() -> bool:
    try:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].get_worker())
    except ValueError:
        return False


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, except that None follows `NUMBA_NUM_THREADS`."""
    usable: int = numba.config.NUMBA_NUM_THREADS
    n_jobs = _default_jobs.get() if n_jobs is None else n_jobs
    if n_jobs is None:
        return 1 if _in_dask_task() else usable  # a Dask worker runs one task for each of its cores
    if operator.index(n_jobs) == 0:
        raise NearkinError("n_jobs=0 leaves no thread to work. Use a positive number, or None for all cores.")
    return n_jobs if n_jobs > 0 else max(1, usable + 1 + n_jobs)


def slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into blocks of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def dwindling(count: int, least: int, most: int, unit: int, n_jobs: int | None) -> list[slice]:
    """Cut `range(count)` into ever shorter blocks of whole units, so that all threads finish at about the same time."""
    blocks, start, shares = [], 0, 8 * thread_count(n_jobs)
    while start < count:
        size = unit * (min(max((count - start) // shares, least), most) // unit + 1)
        blocks.append(slice(start, start := min(start + size, count)))
    return blocks


def run_blocks(
    work: Callable[[Block], Result],
    blocks: Iterable[Block],
    n_jobs: int | None,
    abandon: Callable[[], object] | None = None,
) -> list[Result]:
    """Return `work(block)` for each block. On Ctrl-C or an error, start no further block.

    This thread takes its share, unless blocks are so long that it must stay free to `abandon` them.
    """
    blocks, threads, watcher = list(blocks), thread_count(n_jobs), _watcher.get()
    if len(blocks) <= 1:
        return [work(block) for block in blocks]
    waiting, results, errors = deque(range(len(blocks))), dict[int, Result](), dict[int, Exception]()

    def stop() -> None:
        waiting.clear()
        if abandon:
            abandon()

    def drain() -> None:
        _watcher.set(None)  # runs within a block are not steps of this one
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
        for _ in range(min(threads, len(blocks)) - (not abandon))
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
