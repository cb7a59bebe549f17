"""The kernels of matching."""
