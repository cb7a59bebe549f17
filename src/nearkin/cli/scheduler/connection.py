"""Reach a cluster, or start one."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster

from nearkin.cli.notes import say
from nearkin.messages import NearkinError

_PATIENCE = 20  # seconds


@contextmanager
def connected(address: str, jobs: int | None) -> Iterator[None]:
    """Use the scheduler at an address, or for "local", start one that only this machine can reach."""
    with ExitStack() as stack:
        cluster: Any = address
        if address == "local":
            cluster = stack.enter_context(
                LocalCluster(
                    n_workers=jobs or CPU_COUNT,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,  # a task's error is reported once, by the command
                    env={"POLARS_MAX_THREADS": "1"},
                )
            )
        try:
            client = stack.enter_context(Client(cluster, timeout=_PATIENCE))
        except (OSError, ValueError) as error:
            raise NearkinError(f"No scheduler answers at {address}: {error}. Give HOST:PORT, or local.") from None
        if not client.nthreads():
            say("Waiting for the scheduler's first worker.")
            client.wait_for_workers(1)
        try:
            yield
        except KilledWorker:
            raise MemoryError("Workers keep dying, most likely for want of memory. Give each one more.") from None
