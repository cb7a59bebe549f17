"""A progress bar on standard error, for long runs in a terminal or a notebook."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 1.0  # seconds before a bar appears


@contextmanager
def progress_bar(description: str, total: float | None = None, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar by some steps, or by one. Without a total, the bar only pulses."""
    if not (show and (sys.stderr.isatty() or "IPython" in sys.modules)):
        yield lambda steps=1: None
        return
    from rich import progress  # slow to import
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn() if total is None else progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=total)
    timer = threading.Timer(PATIENCE, bar.start)
    if console.is_interactive or console.is_jupyter:
        timer.start()
    try:
        yield lambda steps=1: bar.advance(task, steps)
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if bar.live.is_started:
            bar.stop()
