"""A progress bar on standard error, for long runs in a terminal or a notebook."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

PATIENCE = 1.0  # seconds before a bar appears


@contextmanager
def progress_bar(description: str, total: float | None = None, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar by some steps, or by one. Without a total, the bar only pulses."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn() if total is None else TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=total)
    timer = threading.Timer(PATIENCE, bar.start)
    if show and (console.is_interactive or console.is_jupyter):
        timer.start()
    try:
        yield lambda steps=1: bar.advance(task, steps)
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if bar.live.is_started:
            bar.stop()
