"""Say what a command is waiting for."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from nearkin.cli.notes import say
from nearkin.engine.threads import watching


class _FirstCompile(event.Listener):
    """Numba sends this event for a function that it compiles, and not for one that it finds in its cache."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            say("Compiling for this processor. That takes some seconds, and is kept for later runs.")

    def on_end(self, _: event.Event) -> None:
        pass


_FIRST_COMPILE = _FirstCompile()


@contextmanager
def working(description: str | None, *, measured: bool = True) -> Iterator[None]:
    """Run some work, with a progress bar on a terminal. Work of many small steps can't be measured."""
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _FIRST_COMPILE))
        if description and sys.stderr.isatty():
            from nearkin.progress import progress_bar

            advance, shown = stack.enter_context(progress_bar(description, 1 if measured else None)), 0.0

            def follow(done: int, total: int) -> None:
                nonlocal shown
                share = min(done / total, 0.999)  # another run of blocks may follow
                advance(share - shown)
                shown = share

            stack.enter_context(watching(follow))
        yield
