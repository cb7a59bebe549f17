"""Compile the kernels ahead of time. Only a build imports this package.

Numba types the source and lowers it to LLVM's IR (`decorators.py`), each kernel gets an entry point (`entry.py`), and
LLVM optimises the whole for the target (`codegen.py`). This is the only package that touches Numba's internals, and
`pyproject.toml` pins the release that it is written for.
"""
