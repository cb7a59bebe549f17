"""Gather the commands, run one, and report a user's mistake in one line."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

import nearkin
from nearkin.cli.commands import cluster, compare, describe, impute, match, matrix, neighbors, predict
from nearkin.cli.notes import say
from nearkin.cli.signatures import with_shared_options

_UsageError = typer.BadParameter.__mro__[1]  # Click's, which some versions of Typer bundle
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    describe.describe,
    neighbors.neighbors,
    matrix.matrix,
    predict.predict,
    impute.impute,
    cluster.cluster,
    match.match,
    compare.compare,
):
    app.command()(with_shared_options(command))


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Find the nearest rows of tables that mix numbers, categories, dates and gaps.

    Tables are CSV, TSV, Parquet or Excel files, or - for standard input.

    \b
    Examples:
      nearkin describe patients.csv
      nearkin neighbors patients.csv -k 10 --id patient -o nearest.csv
      nearkin neighbors --help
    """
    if version or context.invoked_subcommand is None:
        print(f"nearkin {nearkin.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(str(message))
        try:
            return app(list(arguments), "nearkin", standalone_mode=False) or 0
        except (KeyboardInterrupt, typer.Abort):
            return _INTERRUPTED
        except Exception as error:
            return _report(error)


def _report(error: Exception) -> int:
    if isinstance(error, _UsageError):
        say(f"nearkin: {error.format_message()} (See --help.)")  # type: ignore[attr-defined]
        return 2
    if isinstance(error, OSError):
        if "Broken pipe" in str(error):  # Polars passes it on without its number
            return _PIPE_CLOSED
        say(f"nearkin: {error.filename}: {error.strerror}." if error.filename else f"nearkin: {error}")
    elif isinstance(error, ValueError | TypeError | MemoryError):
        say(f"nearkin: {str(error) or 'Out of memory.'}")
    else:
        raise error
    return 1


def main() -> None:
    """Run as a process of its own."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))  # so that a half-written file is removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the table's letters
    gc.set_threshold(200_000)  # the libraries make a million objects as they load, and none is garbage
    status = run(sys.argv[1:])
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would report a closed pipe as it ends
    gc.freeze()
    sys.exit(status)
