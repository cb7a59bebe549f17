"""Build the libraries that are missing or stale."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nearkin.engine.compile.targets import PLATFORMS, TARGET_VARIABLE, Target
from nearkin.engine.runtime.forms import PACKAGE, is_fresh, library_path, sources_path


def build(targets: Sequence[Target]) -> list[Path]:
    """Bring some libraries up to date, side by side, and return their files."""
    libraries = {target: library_path(*target) for target in targets}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_build, [target for target, library in libraries.items() if not is_fresh(library)]))
    return [path for library in libraries.values() for path in (library, sources_path(library))]


def _build(target: Target) -> None:
    library = library_path(*target)
    library.parent.mkdir(exist_ok=True)
    sys.stderr.write(f"Compiling {library.name}\n")
    # A user's settings for Numba, such as NUMBA_DISABLE_JIT, must not reach the build.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    paths = filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")])
    environment |= {
        TARGET_VARIABLE: " ".join(target),
        "NUMBA_CPU_NAME": "generic",
        "PYTHONPATH": os.pathsep.join(paths),
    }
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        code, linked = Path(folder, "kernels.o"), Path(folder, library.name)
        environment["ZIG_GLOBAL_CACHE_DIR"] = environment["ZIG_LOCAL_CACHE_DIR"] = folder
        link = ["ziglang", "cc", "-target", PLATFORMS[target.platform].zig, "-shared", "-s", str(code), "-lm"]
        link += ["-Wl,-z,defs"] * target.platform.startswith("linux")  # other linkers refuse undefined symbols anyway
        link += [f"-Wl,-install_name,{library.name}"] * target.platform.startswith("darwin")  # not the folder's path
        for arguments in ["nearkin.engine.builder.object_file", str(code)], [*link, "-o", str(linked)]:
            subprocess.run([sys.executable, "-m", *arguments], env=environment, check=True)
        linked.replace(library)  # by renaming, so that a process that has loaded the old one goes on
        sources_path(code).replace(sources_path(library))
