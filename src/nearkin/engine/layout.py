"""Arrange cells by row, as they are stored, or by column, as vectors need them."""

import math
from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types

from nearkin.engine.emit import WIDTH, primitive
from nearkin.engine.jit import kernel
from nearkin.engine.lanes import transpose
from nearkin.engine.memory import aligned
from nearkin.engine.plan import Floats, Ints
from nearkin.engine.threads import run_blocks, slices, thread_count

CELLS_PER_BLOCK = 1 << 18  # for work that only passes over each cell
_FEW_ROWS = 2048


def as_rows(cells: Floats) -> Floats:
    """Return an array as kernels need it, which is usually the array itself.

    They don't look at strides, and would compile anew for a read-only array, such as one that Dask has sent.
    """
    return np.require(cells, np.float64, ["C", "W", "E"])


def by_row(cells: Sequence[Floats]) -> Floats:
    """Return rows, given the values of each cell."""
    rows = np.empty((len(cells[0]), len(cells)))
    if len(rows) < _FEW_ROWS:
        return np.stack(cells, axis=1, out=rows)
    cells = [np.require(values, np.float64, ["C", "A"]) for values in cells]
    addresses = np.array([values.ctypes.data for values in cells])  # a tuple of arrays would compile for each length
    blocks = slices(len(rows), 2 * CELLS_PER_BLOCK // len(cells))
    run_blocks(lambda block: _interleave(addresses, block.start, rows[block]), blocks, None)
    return rows


@kernel
def _interleave(addresses: Ints, first: int, rows: Floats) -> None:
    for row in range(len(rows)):
        for cell in range(len(addresses)):
            rows[row, cell] = _value_at(addresses[cell], first + row)


@primitive(types.float64, types.intp, types.intp)
def _value_at(builder: ir.IRBuilder, address: ir.Value, position: ir.Value) -> ir.Value:
    return builder.load(builder.gep(builder.inttoptr(address, ir.DoubleType().as_pointer()), [position]))


def all_within(rows: Floats, largest: float) -> bool:
    """Tell whether all cells are present, and no larger than this either way."""

    def check(block: slice) -> bool:
        return -largest <= float(rows[block].min()) and float(rows[block].max()) <= largest

    return all(run_blocks(check, slices(len(rows), CELLS_PER_BLOCK // rows.shape[1]), None))


def by_column(rows: Floats, order: Ints | None = None, n_jobs: int | None = 1) -> Floats:
    """Return the rows, in the given order, as cells by rows, padded so that a vector may start at any row."""
    count = len(rows) if order is None else len(order)
    padded = np.zeros(count + WIDTH, np.int64)
    padded[:count] = np.arange(count) if order is None else order
    # An odd number of cache lines from cell to cell keeps them from evicting each other.
    columns = aligned((rows.shape[1], (count + 2 * WIDTH) // WIDTH * WIDTH + 8))
    blocks = slices(
        count, WIDTH * math.ceil(count / WIDTH / (thread_count(n_jobs) if rows.size > CELLS_PER_BLOCK else 1))
    )
    run_blocks(lambda block: _transpose(rows, padded, block.start, block.stop, columns), blocks, n_jobs)
    return columns


@kernel
def _transpose(rows: Floats, order: Ints, first: int, stop: int, columns: Floats) -> None:
    for start in range(first, stop, WIDTH):
        transpose(rows, order[start:], columns, start)
