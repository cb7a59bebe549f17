"""Time nearkin beside its peers. Run `make bench`, or `make bench ONLY="search sizes"`."""

import os

import llvmlite.binding

# faiss brings an old OpenBLAS, which takes a CPU that it doesn't know for an ancient one, and then runs at half speed.
_features = llvmlite.binding.get_host_cpu_features()
if _features.get("avx2"):
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if _features.get("avx512bw") else "Haswell"
    os.environ.pop("OPENBLAS_L2_SIZE", None)
