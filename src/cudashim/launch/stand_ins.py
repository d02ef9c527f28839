"""Builds take a compiler's installation to be two levels above `which COMPILER`. Above a shim is a stand-in for it."""

from __future__ import annotations

import os

from cudashim.launch.recipe import BLANK, shape
from cudashim.toolchain.cmake_tree import cmake_root
from cudashim.toolchain.lookup import is_shim_directory, path_directories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

ROOT_LINK = ".root"


def stand_in_roots(machine: Machine) -> dict[str, str]:
    """The directory above each of our shim directories on PATH -> the installation that it stands for."""
    shims = (folder for folder in path_directories(machine) if is_shim_directory(machine, folder))
    links = {above: f"{above}/{ROOT_LINK}" for above in map(os.path.dirname, shims)}
    return {above: os.readlink(link) for above, link in links.items() if os.path.islink(link)}


def with_real_root(roots: dict[str, str], text: str) -> str:
    """Name the installation itself, so that no path of ours reaches a RUNPATH or debug information."""
    for stand_in, root in roots.items():
        if stand_in in text:
            first, *rest = text.replace(f"{stand_in}/bin/..", stand_in).split(stand_in)
            text = first + "".join((stand_in if part.startswith("/bin") else root) + part for part in rest)
    return text


def with_real_roots(machine: Machine, argv: list[str]) -> list[str]:
    """For a compiler. Words that do not change keep their identity, by which a recipe knows them."""
    roots = stand_in_roots(machine)
    words = list(argv)
    for index, blanked in enumerate(shape(argv) if roots else ()):
        real = with_real_root(roots, argv[index])
        # CMake ends with a colon the RUNPATH that it will look for, and replace, when it installs.
        if real != argv[index] and BLANK not in blanked and not (real.endswith(":") and cmake_root(machine)):
            words[index] = real
    return words
