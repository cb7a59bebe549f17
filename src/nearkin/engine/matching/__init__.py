"""The arrays of matching: scans under calipers and duals, and shortest augmenting paths."""
