"""What the cluster has to work with, and where its results are."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

from dask.base import annotate
from dask.system import CPU_COUNT
from distributed import get_client, wait

from nearkin.distributed.tasks import Task, kept
from nearkin.engine.runtime.memory import free_bytes

_SHARE_OF_MEMORY = 1 / 32  # building or moving a result takes several times its size, between spills


class Workers(NamedTuple):
    """The workers at one moment. Without a cluster there are none, and this process's threads stand in."""

    addresses: list[str]
    threads: int  # in all
    thread_memory: float  # the least that any thread has

    @classmethod
    def now(cls) -> Self:
        """Ask the scheduler."""
        known = client.scheduler_info(n_workers=-1)["workers"] if (client := _client()) else {}
        limits = [worker["memory_limit"] / worker["nthreads"] for worker in known.values() if worker["memory_limit"]]
        threads = sum(worker["nthreads"] for worker in known.values()) or CPU_COUNT
        return cls(list(known), threads, min(limits) if limits else free_bytes() / CPU_COUNT)

    @property
    def task_bytes(self) -> float:
        """How much one task may safely work on."""
        return self.thread_memory * _SHARE_OF_MEMORY


def _client() -> Any:
    try:
        return get_client()
    except ValueError:
        return None


def finished(collections: Sequence[Any]) -> list[Any]:
    """Compute tasks or arrays and leave them on the workers. Any error is raised now."""
    held = kept(collections)
    for future in wait(held).done if _client() else ():
        if future.status != "finished":
            future.result()
    return held


def locations(held: Sequence[Task]) -> Mapping[str, Collection[str]]:
    """Return the addresses of the workers that now hold some results, by key."""
    return client.who_has(client.futures_of(held)) if (client := _client()) else {}


def running_on(addresses: Collection[str]) -> AbstractContextManager[Any]:
    """Have the tasks that are made meanwhile run on these workers, if any. Others step in if those die."""
    return annotate(workers=list(addresses), allow_other_workers=True) if addresses else nullcontext()
