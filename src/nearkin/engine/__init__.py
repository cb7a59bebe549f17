"""The engine: exact distances, searches and clusterings of float64 rows, under any `Plan`. It knows no tables.

::

    plan.py              a fitted distance as arrays, and its properties
    pairwise.py          matrices of distances
    search/              the k nearest rows, and those within a radius
    clustering/          Lloyd's iteration, FasterPAM, Neural Gas, spanning trees, hierarchies, silhouettes
    matching/            scans under calipers, and the Hungarian method
    learning.py          the gradient for the learned distance
    votes.py             from neighbours to predictions
    distinct.py, interp.py, packing.py
        |
        |  allocate memory, cut the work into blocks, and call
        v
    runtime/             threads, memory, and `kernels`, the loaded library
        ^
        |  compile/ and builder/ turn the source into that library when the package is built
        |
    kernels/             Numba source, in the same layout as its callers. It is never imported at run time.
      terms.py             the formulas of all distances
      simd/                vectors of 16 float64 or float32 values

A search (`search/index.py`) goes through these steps. Only the last computes a distance that is returned. The others
are lower bounds that rule rows out, so a result never depends on them.

1. A **kd-tree** (Bentley, 1975) is searched by branch and bound (Friedman, Bentley and Finkel, 1977), for a packet of
   16 queries at once, one in each SIMD lane: `kernels/search/traverse.py`.
2. A **float32 prefilter** traverses a copy of the tree first, and its candidates are re-ranked exactly. On most real
   tables that finishes the search: `kernels/search/prefilter32/`.
3. Subtrees that the boxes can't prune are scanned. The bound is a **fast scan** over 4-bit codes (André, Kermarrec and
   Le Scouarnec, 2015), or for wide Euclidean tables an **int16 scalar quantiser**: `kernels/search/scan/`.
4. Rows that pass are measured exactly and offered to a **top-k** list: `kernels/search/leaf.py`, `kernels/topk.py`.

Glossary:

- *feature*: one float64 value of an encoded row. A column has one, or several if it is a class profile.
- *missing*: a feature that is NaN.
- *diff*: how far apart two values of a feature are, after scaling. A *term* is `weight * diff ** p`.
- *sum*: the combined terms of two rows, before the root or the division that makes a distance of them.
- *by column*: stored as (feature, row), so that a vector holds one feature of 16 rows.
- *lane*: one of a vector's 16 places. An integer called `lanes` has a bit for each.
- *packet*: 16 neighbouring queries. A query's *home* is the leaf in which it would have been stored.
- *kernel*: a compiled function that Python calls. It allocates nothing and runs without the GIL. A *step* is a
  function that only kernels call.
- *form*: the kernels compiled for one instruction set.
"""
