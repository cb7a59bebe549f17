"""SIMD for kernels: vectors of sixteen values that read like NumPy and compile to whatever registers the CPU has."""
