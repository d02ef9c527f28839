"""Keeping ccache and sccache in a chain that cudashim has joined."""

from __future__ import annotations

import os

from cudashim.toolchain.cmake_tree import cmake_cache
from cudashim.toolchain.lookup import CACHES, real_cache, which

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

_OFF = ("OFF", "0", "FALSE", "NO", "N")
# Holds the user's own CCACHE_COMPILERCHECK, or nothing, while ours is in place.
SAVED_CHECK = "CUDASHIM_SAVED_COMPILERCHECK"


def cache_for_tree(machine: Machine) -> list[str]:
    """The cache that a CMake project would have used, had our hooks not already set a launcher.

    PyTorch and others look for ccache, and use it only if no launcher is set.
    """
    settings = {name: value for name, value in cmake_cache(machine).items() if "CCACHE" in name}
    values = [value for name, value in settings.items() if not name.endswith("-ADVANCED")]
    if any(value.upper() in _OFF for value in values):
        return []
    for value in values:
        if os.path.basename(value) in CACHES and machine.is_program(value):
            return [real_cache(machine, value)]
    # Some projects do not even look when a launcher is set.
    wanted = any(value.upper() in ("ON", "1", "TRUE", "YES") for value in values) if settings else _would_look(machine)
    ccache = which(machine, "ccache") if wanted else None
    return [ccache] if ccache else []


def has_our_compiler_check(machine: Machine) -> bool:
    return " --identify " in machine.getenv("CCACHE_COMPILERCHECK")


def without_our_compiler_check(machine: Machine) -> dict[str, str | None]:
    """A cache behind us sees the real compiler and our edits, so it need not ask us to identify them."""
    return {"CCACHE_COMPILERCHECK": machine.getenv(SAVED_CHECK) or None} if has_our_compiler_check(machine) else {}


def _would_look(machine: Machine) -> bool:
    source_tree = cmake_cache(machine).get("CMAKE_HOME_DIRECTORY")
    if not source_tree or not machine.is_file(f"{source_tree}/CMakeLists.txt"):
        return False
    lines = machine.read(f"{source_tree}/CMakeLists.txt").lower().splitlines()
    return any(line.lstrip().startswith(b"find_program") and b"ccache" in line for line in lines)
