"""Say what a command or a long call is waiting for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from nearkin.engine.runtime.threads import watching
from nearkin.progress import progress_bar

_LONG_FROM = 5000  # rows. Shorter tables take less time than setting up a bar in a notebook is worth


@contextmanager
def working(description: str | None, *, measured: bool = True) -> Iterator[None]:
    """Run some work, with a bar that follows the engine's blocks. Work of many small steps can't be measured."""
    shown = 0.0

    def follow(done: int, total: int) -> None:
        nonlocal shown
        share = min(done / total, 0.999)  # another run of blocks may follow
        advance(share - shown)
        shown = share

    bar = progress_bar(description or "", 1 if measured else None, show=bool(description))
    with bar as advance, watching(follow) if measured else nullcontext():
        yield


def working_on(table: Any, description: str, *, measured: bool = False) -> AbstractContextManager[None]:
    """Return `working` if a table, or a number of rows, is large enough to keep anyone waiting."""
    rows = table if isinstance(table, int) else next(iter(getattr(table, "shape", ())), 0)
    return working(description, measured=measured) if isinstance(rows, int) and rows >= _LONG_FROM else nullcontext()
