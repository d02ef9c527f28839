"""PATH and COMPILER_PATH as a real compiler should get them."""

from __future__ import annotations

import os

from cudashim.toolchain.lookup import PINNED, link_target, path_directories, which, without_shims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine


def unhooked_variables(machine: Machine) -> dict[str, str | None]:
    """Changes that keep a compiler's own children from starting a shim, which would have nothing left to do."""
    changes: dict[str, str | None] = {}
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
