"""Check the libraries in some wheels: each is for its platform, has every kernel, and needs only the C library."""

import ast
import sys
import tempfile
import zipfile
from pathlib import Path

import lief

MACHINES = {"x86_64": {"X86_64", "AMD64"}, "aarch64": {"AARCH64", "ARM64"}}
FORMATS = {"linux": "ELF", "darwin": "MACHO", "win32": "PE"}
C_LIBRARIES = "libc.so", "libm.so", "libpthread.so", "/usr/lib/libsystem", "api-ms-win-crt-", "kernel32.dll"
C_FUNCTIONS = {"memset", "memcpy", "memmove", "memset_pattern16", "bzero", "sqrt", "exp", "log", "chkstk_darwin"}


def check(path, kernels):
    system, machine, _ = path.stem.split("-")
    library = lief.parse(path)
    kind = library.header.cpu_type if system == "darwin" else None
    kind = kind or (library.header.machine if system == "win32" else library.header.machine_type)
    assert library.format.name == FORMATS[system], library.format
    assert kind.name in MACHINES[machine], kind
    exported = {function.name.lstrip("_") for function in library.exported_functions}
    assert {f"nearkin_{name}" for name in kernels} <= exported, exported
    needed = [getattr(each, "name", each).lower() for each in library.libraries]
    assert all(name.startswith(C_LIBRARIES) for name in needed if not name.endswith(path.name.lower())), needed
    imported = {function.name.lstrip("_") for function in library.imported_functions} - {"dyld_stub_binder"}
    assert system == "win32" or imported <= C_FUNCTIONS, imported  # a DLL also imports what starts its runtime
    print(f"{path.name}: {len(kernels)} kernels in {path.stat().st_size // 1024} kB; needs {', '.join(needed)}")


for wheel in sys.argv[1:]:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        archive.extractall(folder)
        engine = Path(folder, "nearkin", "engine")
        names = ast.literal_eval((engine / "kernels" / "exports.py").read_text().partition("__all__ = ")[2])
        libraries = [path for path in sorted((engine / "lib").iterdir()) if path.suffix != ".json"]
        assert libraries, wheel
        for path in libraries:
            check(path, names)
