"""The build hook that compiles the kernels.

A build for this machine makes the portable form and the best that this CPU runs. With `NEARKIN_PLATFORM`, as in
`make wheels`, it makes a release wheel with all of that platform's forms.
"""

import os
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    """Adds the compiled libraries to a wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile what is stale, and tag the wheel with its platform. It suits any version of Python."""
        sys.path.insert(0, str(source := Path(self.root, "src")))
        from nearkin.engine.builder.libraries import build
        from nearkin.engine.compile.targets import PLATFORMS, all_targets
        from nearkin.engine.runtime.forms import this_platform, usable_forms

        released = os.environ.get("NEARKIN_PLATFORM")
        platform = released or this_platform()
        wanted = "portable", usable_forms()[-1]
        files = build([target for target in all_targets(platform) if released or target.form in wanted])
        build_data.update(pure_python=False, tag=f"py3-none-{PLATFORMS[platform].wheel_tag}")
        if version != "editable":
            build_data["force_include"] |= {str(path): path.relative_to(source).as_posix() for path in files}
