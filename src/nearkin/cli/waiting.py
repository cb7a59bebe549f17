"""Say what a command is waiting for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from nearkin.cli.notes import say
from nearkin.engine.threads import watching


class _FirstCompile(event.Listener):
    """Numba sends this event for a function that it compiles, and not for one that it finds in its cache."""

    told = False

    def on_start(self, start: event.Event) -> None:
        if self.told:
            return
        self.told = True
        if start.data["dispatcher"].stats.cache_path:
            say("Compiling for this processor. That takes some seconds, and is kept for later runs.")
        else:
            say("Compiling for this processor. To keep that for later runs, set NUMBA_CACHE_DIR to a writable folder.")

    def on_end(self, _: event.Event) -> None:
        pass


_FIRST_COMPILE = _FirstCompile()


@contextmanager
def progress(description: str | None, total: int | None) -> Iterator[Callable[[float], None]]:
    """Run some work, and yield a function that advances its bar. Only a terminal gets one, if it has a description."""
    with event.install_listener("numba:compile", _FIRST_COMPILE):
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
