"""Give each command the shared options."""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from nearkin.cli.options import Shared

_THREAD_LIMITS = "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a command with the shared options in place of its first parameter, which is given a `Job` of them."""

    def run(**options: Any) -> None:
        shared = Shared(**{field.name: options.pop(field.name) for field in fields(Shared)})
        if shared.jobs and "polars" not in sys.modules:  # these libraries size their pools as they load
            os.environ |= dict.fromkeys(_THREAD_LIMITS, str(shared.jobs))
        from nearkin.cli.job import Job

        command(Job(shared), **options)

    own, shared = (list(inspect.signature(each).parameters.values()) for each in (command, Shared))
    run.__signature__ = inspect.Signature(own[1:] + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own[1:] + shared}
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
