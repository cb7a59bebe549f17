"""The platforms and instruction sets that kernels are compiled for."""

import os
from typing import NamedTuple

from nearkin.engine.runtime.forms import CHECKED, this_platform, usable_forms


class Platform(NamedTuple):
    """What LLVM, Zig and pip call a platform."""

    triple: str
    zig: str
    wheel_tag: str


PLATFORMS = {
    "linux-x86_64": Platform("x86_64-unknown-linux-gnu", "x86_64-linux-gnu.2.17", "manylinux_2_17_x86_64"),
    "linux-aarch64": Platform("aarch64-unknown-linux-gnu", "aarch64-linux-gnu.2.17", "manylinux_2_17_aarch64"),
    "darwin-x86_64": Platform("x86_64-apple-macosx11.0", "x86_64-macos.11.0", "macosx_11_0_x86_64"),
    "darwin-aarch64": Platform("arm64-apple-macosx11.0", "aarch64-macos.11.0", "macosx_11_0_arm64"),
    "win32-x86_64": Platform("x86_64-w64-windows-gnu", "x86_64-windows-gnu", "win_amd64"),
}


class Instructions(NamedTuple):
    """An instruction set."""

    cpu: str
    features: str
    shuffle: str  # LLVM's name for the look-up of bytes in a table of sixteen
    shuffle_bytes: int
    register_doubles: int = 4  # narrower registers are used in pairs


_INSTRUCTIONS = {
    "x86_64": {
        "portable": Instructions("x86-64-v2", "", "llvm.x86.ssse3.pshuf.b.128", 16),
        "avx2": Instructions("x86-64-v3", "", "llvm.x86.avx2.pshuf.b", 32),
        "avx512": Instructions("x86-64-v4", "-prefer-256-bit", "llvm.x86.avx512.pshuf.b.512", 64, 8),
        "avx512vnni": Instructions(
            "x86-64-v4", "-prefer-256-bit,+avx512vnni,+avx512vpopcntdq", "llvm.x86.avx512.pshuf.b.512", 64, 8
        ),
    },
    "aarch64": {"portable": Instructions("generic", "+neon", "llvm.aarch64.neon.tbl1.v16i8", 16)},
}

TARGET_VARIABLE = "NEARKIN_COMPILING"


class Target(NamedTuple):
    """One library."""

    platform: str
    form: str

    @property
    def instructions(self) -> Instructions:
        """The form's instruction set."""
        form = usable_forms()[-1] if self.form == CHECKED else self.form
        return _INSTRUCTIONS[self.platform.split("-")[1]][form]


def all_targets(platform: str) -> list[Target]:
    """Return the forms that a platform's wheel holds."""
    if platform not in PLATFORMS:
        raise SystemExit(f"nearkin can't be built for {platform}, only for {', '.join(PLATFORMS)}.")
    return [Target(platform, form) for form in _INSTRUCTIONS[platform.split("-")[1]]]


# Kernel source depends on the target as it is imported, so each target is compiled by a process of its own.
TARGET = Target(*os.environ.get(TARGET_VARIABLE, f"{this_platform()} portable").split())
