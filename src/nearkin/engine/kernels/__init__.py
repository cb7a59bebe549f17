"""The kernels' source. Only the build imports it; see the map in `nearkin.engine`.

Kernels are Python that Numba compiles. They allocate nothing, so their callers pass in all working memory. Numba can't
type the `:=` operator on the results of steps.
"""
