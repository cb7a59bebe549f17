"""Kernels over plain arrays: distances between rows, and exact search."""
