"""What builds look for around a compiler, and so around its shim."""

from __future__ import annotations

import os
import re

from cudashim.store.cache import listing
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import path_directories, which

_NAMES = """
addr2line ar as clang-scan-deps gcov ld ld.bfd ld.gold ld.lld lld nm objcopy objdump ranlib readelf strip
bin2c cu++filt cudafe++ cuobjdump fatbinary nvdisasm nvlink nvprune ptxas
cpack ctest
"""
_COMPANION = re.compile(rf"(.*-)?({'|'.join(map(re.escape, _NAMES.split()))})(-[\d.]+)?")
_TOOLKIT_PARTS = ("extras", "include", "nvvm", "targets", "version.json")
_LIBRARIES = ("libcu", "libnv", "libnpp", "libnccl", "stubs")


def toolkit_parts(root: str) -> dict[str, str]:
    """By their paths from the root. Not `lib` as a whole, in which CMake would find every package of a conda env."""
    names = [name for name in _TOOLKIT_PARTS if os.path.exists(f"{root}/{name}")]
    names += [
        f"{lib}/{name}" for lib in ("lib", "lib64") for name in listing(f"{root}/{lib}") if name.startswith(_LIBRARIES)
    ]
    return {name: f"{root}/{name}" for name in names}


def companions(machine: Machine, programs: list[str]) -> dict[str, str]:
    """Each tool's path by its name. Linking these among the shims changes nothing that PATH finds."""
    on_path = set(map(machine.absolute, path_directories(machine)))
    found: dict[str, str] = {}
    for folder in dict.fromkeys(map(os.path.dirname, programs)):
        for name in sorted(filter(_COMPANION.fullmatch, listing(folder))):
            path = f"{folder}/{name}"
            if (folder not in on_path or which(machine, name) == path) and _is_binary(machine, path):
                found.setdefault(name, path)
    return found


def _is_binary(machine: Machine, path: str) -> bool:
    """A script may find its files by the name that it was called by."""
    return machine.is_program(path) and os.access(path, os.R_OK) and machine.read(path, 4) == b"\x7fELF"
