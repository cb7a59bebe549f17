"""Say what a command is waiting for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nearkin.engine.runtime.threads import watching


@contextmanager
def progress(description: str | None, total: int | None) -> Iterator[Callable[[float], None]]:
    """Run some work, and yield a function that advances its bar. Only a terminal gets one, if it has a description."""
    if description and sys.stderr.isatty():
        from nearkin.progress import progress_bar  # loads Rich

        with progress_bar(description, total) as advance:
            yield advance
    else:
        yield lambda _: None


@contextmanager
def working(description: str | None, *, measured: bool = True) -> Iterator[None]:
    """Run some work, with a bar that follows the engine's blocks. Work of many small steps can't be measured."""
    shown = 0.0

    def follow(done: int, total: int) -> None:
        nonlocal shown
        share = min(done / total, 0.999)  # another run of blocks may follow
        advance(share - shown)
        shown = share

    with progress(description, 1 if measured else None) as advance, watching(follow):
        yield
