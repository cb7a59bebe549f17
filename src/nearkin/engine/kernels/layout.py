"""Transpose rows into columns."""

from nearkin.arrays import Floats2D, Ints1D
from nearkin.engine.compile.decorators import kernel
from nearkin.engine.kernels.simd.f64 import transpose
from nearkin.engine.runtime.layout import WIDTH


@kernel
def transpose_rows(rows: Floats2D, order: Ints1D, first: int, stop: int, columns: Floats2D) -> None:
    """Copy the rows `order[first:stop]` to the columns of the same places."""
    for start in range(first, stop, WIDTH):
        transpose(rows, order[start:], columns, start)
