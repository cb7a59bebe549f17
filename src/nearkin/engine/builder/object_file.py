"""Write the object file for the target, and beside it the checksums of its sources. This is a process of its own."""

import json
import sys
from pathlib import Path

from nearkin.engine.compile.codegen import object_code
from nearkin.engine.compile.targets import TARGET
from nearkin.engine.kernels import exports  # noqa: F401 (importing a kernel registers it)
from nearkin.engine.runtime.forms import CHECKED, PACKAGE, checksums

if TARGET.form == CHECKED:
    from nearkin.engine.kernels import probes  # noqa: F401


def _sources() -> dict[str, int]:
    """Return the checksums of the engine's files that have been imported, as any of them may shape a kernel."""
    names = [name for name in sys.modules if name.startswith(("nearkin.engine.", "nearkin.arrays"))]
    return checksums(sorted(Path(str(sys.modules[name].__file__)).relative_to(PACKAGE).as_posix() for name in names))


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.with_suffix(".json").write_text(json.dumps(_sources(), indent=0))
    out.write_bytes(object_code())
