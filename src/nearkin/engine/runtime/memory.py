"""Allocate arrays, refusing at once those that can't fit."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats
from nearkin.engine.runtime.threads import run_blocks, slices, watching

_CACHE_LINE, _PAGE, _HUGE_PAGE = 64, 1 << 12, 1 << 21
_ALWAYS_FITS = 1 << 27

# A container's limit, its use, and the statistic of the file cache that it can give back: in cgroups 2 and 1.
_CGROUPS = Path("/sys/fs/cgroup")
_CONTAINER_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
)


def free_bytes() -> int:
    """Return how much memory a new array can have, within what is left of a container's limit."""
    import psutil  # slow to import, and small jobs never ask

    free = int(psutil.virtual_memory().available)
    for limit, use, cache in _CONTAINER_FILES:
        if (path := _CGROUPS / limit).exists() and (most := path.read_text().strip()).isdigit():
            statistics = dict(line.split() for line in path.with_name("memory.stat").read_text().splitlines())
            free = min(free, int(most) - int((_CGROUPS / use).read_text()) + int(statistics.get(cache, 0)))
    return free


def require_memory(size: int, what: str, instead: str) -> None:
    """Raise a MemoryError that gives the size and the remedy, unless `size` bytes are free."""
    if size > _ALWAYS_FITS and size > (free := free_bytes()):
        raise MemoryError(f"{what} would take {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free. {instead}")


def empty_matrix(*shape: int) -> Floats:
    """Return an unfilled array for distances."""
    require_memory(
        8 * math.prod(shape),
        f"The {' x '.join(f'{length:,}' for length in shape)} distances",
        "Use NearestNeighbors to find the nearest rows, or chunks() to take the matrix a block at a time.",
    )
    return np.empty(shape)


def prefault(arrays: Sequence[NDArray[Any]]) -> None:
    """Have the system map the pages of large new arrays. Threads that scatter writes would contend on faults."""
    if arrays[0].nbytes > 2 * _HUGE_PAGE:
        parts = [a.reshape(-1).view(np.uint8)[part] for a in arrays for part in slices(a.nbytes, 2 * _HUGE_PAGE)]
        with watching(None):
            run_blocks(lambda part: part[::_PAGE].fill(0), parts)


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
    """Return zeros that start on a cache line. In NumPy's own arrays, every other vector would straddle two."""
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE)
