"""The kernels of matching: scans under calipers and prices, and shortest augmenting paths."""
