"""Kernels that learn a distance."""
