"""Run a command line, and report a user's mistake in one line."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import click

from nearkin.cli.interface import program
from nearkin.cli.notes import say, spelled
from nearkin.messages import NearkinError

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    with warnings.catch_warnings():
        say_once = cache(say)
        warnings.showwarning = lambda message, *_, **__: say_once(spelled(message))
        try:
            return program.main(arguments, "nearkin", standalone_mode=False) or 0
        except click.Abort:
            return _INTERRUPTED
        except click.UsageError as error:
            say(f"nearkin: {error.format_message()} (See --help.)")
            return error.exit_code
        except OSError as error:
            if "Broken pipe" in str(error):  # Polars passes it on without its number
                return _PIPE_CLOSED
            say(f"nearkin: {error.filename}: {error.strerror}." if error.filename else f"nearkin: {error}")
        except (NearkinError, MemoryError) as error:
            say(f"nearkin: {spelled(error) or 'Out of memory.'}")
    return 1


def _end(number: int, _frame: object) -> None:
    """Exit by an exception, so that a half-written file is removed. A closing terminal sends its signal twice."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    """Run as a process of its own."""
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _end)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the table's letters
    gc.set_threshold(500_000)  # the libraries make fewer objects than this as they load, and none is garbage
    status = run(sys.argv[1:])
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would report a closed pipe as it ends
    gc.freeze()  # skips the garbage collections at exit
    sys.exit(status)
