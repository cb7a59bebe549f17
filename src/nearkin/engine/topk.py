"""The sizes and markers of top-k lists, which `kernels/topk.py` keeps."""

from nearkin.engine.runtime.layout import WIDTH

IN_REGISTERS = WIDTH
NO_ROW = 2**62  # the position in a slot that is still empty


def capacity(k: int) -> int:
    """Return the number of slots that a list of the k best needs."""
    return max(IN_REGISTERS, 2 * k)
