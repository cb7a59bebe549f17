"""Allocate results, refusing at once those that can't fit."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from nearkin.engine.plan import Floats
from nearkin.engine.threads import run_blocks, slices, watching

_CACHE_LINE, _PAGE, _HUGE_PAGE = 64, 1 << 12, 1 << 21
_ALWAYS_FITS = 1 << 27
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> int:
    """Return how much memory a new array can have, within a container's limit if there is one."""
    limits = [text for path in _CONTAINER_LIMITS if path.exists() and (text := path.read_text().strip()).isdigit()]
    return int(min([psutil.virtual_memory().available, *map(int, limits)]))


def require_memory(size: int, what: str, instead: str) -> None:
    """Raise a MemoryError that gives the size and the way out, unless `size` bytes are free."""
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


def touch(arrays: Sequence[NDArray[Any]], n_jobs: int | None) -> None:
    """Have the system clear the pages of new arrays. Threads that write all over them would each clear every one."""
    parts = [a.reshape(-1).view(np.uint8)[part] for a in arrays for part in slices(a.nbytes, 2 * _HUGE_PAGE)]
    if len(parts) > len(arrays):
        with watching(None):
            run_blocks(lambda part: part[::_PAGE].fill(0), parts, n_jobs)


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Return zeros that start on a cache line. In NumPy's own arrays, every other vector would straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE)
