"""The kernels of the exact search. `kernel.py` is the entry point."""
