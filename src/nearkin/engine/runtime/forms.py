"""The forms in which the kernels are compiled, which of them this CPU can run, and where they are kept."""

import json
import platform
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

PACKAGE = Path(__file__).parents[2]
CHECKED = "checked"  # for tests: this CPU's best form, with bounds checks and with kernels that show the lower bounds

_SUFFIXES = {"linux": "so", "darwin": "dylib", "win32": "dll"}
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}

# What NumPy calls the instructions of each form, before and since its version 2.4.
_NEEDS = {
    "avx2": [{"AVX2", "FMA3"}, {"X86_V3"}],
    "avx512": [{"AVX512_SKX"}, {"X86_V4"}],
    "avx512vnni": [{"AVX512_ICL"}],
}


def this_platform() -> str:
    """Return the likes of "linux-x86_64"."""
    machine = platform.machine().lower()
    return f"{sys.platform}-{_MACHINES.get(machine, machine)}"


def usable_forms() -> list[str]:
    """Return the forms that this CPU can run, the fastest last."""
    found = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {*found.get("baseline", ()), *found.get("found", ())}
    return ["portable", *(form for form, needs in _NEEDS.items() if any(names <= features for names in needs))]


def library_path(target: str, form: str) -> Path:
    """Return where a platform's library of some form is."""
    return PACKAGE / "engine" / "lib" / f"{target}-{form}.{_SUFFIXES.get(target.split('-')[0], 'so')}"


def sources_path(library: Path) -> Path:
    """Return the file that lists the sources of a library, with their checksums."""
    return library.with_suffix(".json")


def checksums(sources: Iterable[str]) -> dict[str, int]:
    """Return the checksum of each of the package's files that still exists."""
    return {name: zlib.crc32(path.read_bytes()) for name in sources if (path := PACKAGE / name).exists()}


def is_fresh(library: Path) -> bool:
    """Tell whether a library has been built, and from the sources as they are now."""
    if not (library.exists() and sources_path(library).exists()):
        return False
    built_from = json.loads(sources_path(library).read_bytes())
    return bool(built_from == checksums(built_from))
