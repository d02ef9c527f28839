"""The variables that lead to shims, as a real compiler should get them."""

from __future__ import annotations

import os

from cudashim.parse.nvcc import FLAG_VARIABLES
from cudashim.toolchain.lookup import (
    PINNED,
    family_of_name,
    find_compiler,
    is_shim,
    link_target,
    path_directories,
    which,
    without_shims,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.store.machine import Machine

# They can name nvcc's host compiler. conda's activation puts `-ccbin=$CXX` in the first.
HOST_COMPILER_VARIABLES = (*FLAG_VARIABLES, "NVCC_CCBIN")


def with_other_host_compilers(machine: Machine, other: Callable[[str], str]) -> dict[str, str]:
    """The variables of nvcc that change when `other` is applied to each compiler's full path in them."""
    changes = {}
    for name in HOST_COMPILER_VARIABLES:
        words = machine.getenv(name).split(" ")
        for index, word in enumerate(words):
            option, equals, path = word.rpartition("=")
            names_host = (option or words[index - 1]) in ("-ccbin", "--compiler-bindir") or name == "NVCC_CCBIN"
            if names_host and path.startswith("/") and family_of_name(path) and machine.is_program(path):
                words[index] = option + equals + other(path)
        if " ".join(words) != machine.getenv(name):
            changes[name] = " ".join(words)
    return changes


def unhooked_variables(machine: Machine) -> dict[str, str | None]:
    """Changes that keep a compiler's own children from starting a shim, which would have nothing left to do."""

    def real(path: str) -> str:
        compiler = find_compiler(machine, path) if is_shim(machine, path) else None
        return compiler.path if compiler else path

    changes: dict[str, str | None] = {**with_other_host_compilers(machine, real)}
    for name in ("PATH", "COMPILER_PATH"):
        value = machine.getenv(name)
        if (cleaned := without_shims(machine, value)) != value:
            changes[name] = cleaned or None
    return changes


def compiler_variables(machine: Machine) -> dict[str, str | None]:
    """Bazel makes a PATH of the directory where it found gcc, meaning the one that also has `as` and `ld`."""
    changes = unhooked_variables(machine)
    if "PATH" in changes and which(machine, "gcc") is None:
        pinned = [
            path for folder in path_directories(machine) for path in link_target(machine, f"{folder}/{PINNED}/gcc")
        ]
        changes["PATH"] = ":".join(filter(None, [changes["PATH"], *map(os.path.dirname, pinned)])) or None
    return changes
