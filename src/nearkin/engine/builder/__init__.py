"""Build a shared library of the kernels for each form. `hatch_build.py` and `make kernels` call this."""
