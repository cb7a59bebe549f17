"""The kernels of clustering."""
