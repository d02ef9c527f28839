"""Builds that take the toolkit to be two levels above `which nvcc` find links to it there, above our shims."""

from __future__ import annotations

import os

from cudashim.toolchain.lookup import is_shim_directory, path_directories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

TOOLKIT_LINK = ".toolkit"
TOOLKIT_PARTS = frozenset(["extras", "include", "lib", "lib64", "nvvm", "targets", "version.json"])


def with_real_toolkit(machine: Machine, argv: list[str]) -> list[str]:
    """Name the toolkit itself instead, so that no path of ours reaches a RUNPATH or debug information."""
    for shims in path_directories(machine):
        above = os.path.dirname(shims)
        if is_shim_directory(machine, shims) and os.path.islink(f"{above}/{TOOLKIT_LINK}"):
            root = os.readlink(f"{above}/{TOOLKIT_LINK}")
            for index, word in enumerate(argv):
                if above in word and not word.startswith("-D"):
                    word = word.replace(f"{shims}/../", f"{above}/")
                    for part in TOOLKIT_PARTS:
                        word = word.replace(f"{above}/{part}", f"{root}/{part}")
                    argv = argv if word == argv[index] else [*argv[:index], word, *argv[index + 1 :]]
    return argv
