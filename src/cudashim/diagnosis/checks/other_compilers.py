"""Compilers on PATH under versioned names, such as `g++-12`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.toolchain.lookup import path_directories, which

if TYPE_CHECKING:
    from cudashim.store.machine import Machine


def versioned(machine: Machine, name: str) -> dict[int, str]:
    """Major version -> path, the oldest first."""
    entries = {entry for folder in path_directories(machine) for entry in machine.names(folder)}
    majors = [entry[len(name) + 1 :] for entry in entries if entry.startswith(f"{name}-")]
    found = {int(major): which(machine, f"{name}-{major}") for major in majors if major.isdecimal()}
    return {major: path for major, path in sorted(found.items()) if path}
