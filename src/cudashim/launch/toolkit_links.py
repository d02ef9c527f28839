"""Builds that take the toolkit to be two levels above `which nvcc` find links to it there, above our shims."""

from __future__ import annotations

import os

from cudashim.toolchain.lookup import is_shim_directory, path_directories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

TOOLKIT_LINK = ".toolkit"
TOOLKIT_PARTS = frozenset(["extras", "include", "lib", "lib64", "nvvm", "targets", "version.json"])


def stand_in_roots(machine: Machine) -> dict[str, str]:
    """The directory above each of our shim directories on PATH -> the toolkit that it links to."""
    shims = (folder for folder in path_directories(machine) if is_shim_directory(machine, folder))
    links = {above: f"{above}/{TOOLKIT_LINK}" for above in map(os.path.dirname, shims)}
    return {above: os.readlink(link) for above, link in links.items() if os.path.islink(link)}


def with_real_toolkit(machine: Machine, argv: list[str]) -> list[str]:
    """Name the toolkit itself instead, so that no path of ours reaches a RUNPATH or debug information."""
    for above, root in stand_in_roots(machine).items():
        for index, word in enumerate(argv):
            # CMake ends with a colon the RUNPATH that it will look for, and replace, when it installs.
            if above in word and not word.startswith("-D") and not word.endswith(":"):
                word = word.replace(f"{above}/bin/../", f"{above}/")
                for part in TOOLKIT_PARTS:
                    word = word.replace(f"{above}/{part}", f"{root}/{part}")
                argv = argv if word == argv[index] else [*argv[:index], word, *argv[index + 1 :]]
    return argv
