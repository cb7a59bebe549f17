"""A progress bar on standard error, for long runs in a terminal or a notebook."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

PATIENCE = 1.0  # seconds before a bar appears

_shown: list[Any] = []  # the display, while there is one


@contextmanager
def progress_bar(description: str, total: float | None = None, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar by some steps, or by one. Without a total, the bar only pulses.

    There is one bar at a time. Within another, this one shows only if it can tell more.
    """
    is_seen = threading.current_thread() is threading.main_thread() and (
        sys.stderr.isatty() or "IPython" in sys.modules
    )
    tells_more = not _shown or (total is not None and _shown[0].tasks[-1].total is None)
    if not (show and is_seen and tells_more):
        yield lambda steps=1: None
        return
    with nullcontext(_shown[0]) if _shown else _display() as display:
        outer, task = display.task_ids, display.add_task(description, total=total)
        for hidden in outer:
            display.update(hidden, visible=False)
        try:
            yield lambda steps=1: display.advance(task, steps)
        finally:
            display.remove_task(task)
            for hidden in outer:
                display.update(hidden, visible=True)


@contextmanager
def _display() -> Iterator[Any]:
    from rich import progress  # slow to import
    from rich.console import Console

    console = Console(stderr=True)
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    times = progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    display = progress.Progress(*columns, *times, console=console, transient=True, redirect_stdout=False)
    timer = threading.Timer(PATIENCE, display.start)
    if console.is_interactive or console.is_jupyter:
        timer.start()
    _shown.append(display)
    try:
        yield display
    finally:
        _shown.clear()
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if display.live.is_started:
            display.stop()
