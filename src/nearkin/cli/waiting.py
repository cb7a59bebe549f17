"""Say what a command is waiting for."""

from collections.abc import Iterator
from contextlib import contextmanager

from nearkin.engine.runtime.threads import watching
from nearkin.progress import progress_bar


@contextmanager
def working(description: str | None, *, measured: bool = True) -> Iterator[None]:
    """Run some work, with a bar that follows the engine's blocks. Work of many small steps can't be measured."""
    shown = 0.0

    def follow(done: int, total: int) -> None:
        nonlocal shown
        share = min(done / total, 0.999)  # another run of blocks may follow
        advance(share - shown)
        shown = share

    with progress_bar(description or "", 1 if measured else None, show=bool(description)) as advance, watching(follow):
        yield
