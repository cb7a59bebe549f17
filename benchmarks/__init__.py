"""Time nearkin beside its peers. Run `make bench`, or `make bench ONLY="search sizes"`."""

import os
import subprocess
import sys

# faiss brings an old OpenBLAS, which takes a CPU that it doesn't know for an ancient one, and then runs at half speed.
# The variable must be set before NumPy is loaded, so another process looks at the CPU.
_ASK = "from nearkin.engine.runtime.forms import usable_forms; print(usable_forms()[-1])"
_CORES = {"avx2": "Haswell", "avx512": "SkylakeX", "avx512vnni": "SkylakeX"}
if _core := _CORES.get(subprocess.check_output([sys.executable, "-c", _ASK], text=True).strip()):
    os.environ["OPENBLAS_CORETYPE"] = _core
    os.environ.pop("OPENBLAS_L2_SIZE", None)
