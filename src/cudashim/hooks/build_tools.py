"""The `cmake` and `make` shims of `run` and `env`, which keep the hooks from changing what those tools choose."""

from __future__ import annotations

import re

from cudashim.hooks.shims import shim_for
from cudashim.hooks.undo import recorded
from cudashim.policy.discovery import load_policy
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import family_of_name, find_compiler, which

_COMPILER_SETTING = re.compile(r"((?:-D)?CMAKE_(C|CXX|CUDA)_COMPILER(?::\w+)?=)([^;]+)(.*)", re.S)
_ROOTS = ("CUDA_HOME", "CUDA_PATH")


def adapted(machine: Machine, tool: str, argv: list[str]) -> tuple[list[str], dict[str, str | None]]:
    """A build tool's argv, and the changes to its environment."""
    introduced = {name: new for name, (old, new) in recorded(machine).items() if old is None}
    if tool == "cmake":  # It may be running beneath make.
        roots = [name for name in _ROOTS if name in introduced and not machine.getenv(name)]
        return _with_pinned_compilers(machine, argv), {name: introduced[name] for name in roots}
    # Variables that only we set would beat a Makefile's `NVCC ?= ...`, and so change its compiler.
    return argv, {name: None for name in (*_ROOTS, "NVCC") if machine.getenv(name) == introduced.get(name)}


def _with_pinned_compilers(machine: Machine, argv: list[str]) -> list[str]:
    """Resolve compiler names as CMake would have without the shims.

    Otherwise `-DCMAKE_CXX_COMPILER=g++` means one file inside the hooks and another outside. CMake then
    deletes the tree's cache, and before version 4 forgets the command's other -D options too.
    """
    return argv[:1] + [_pinned(machine, word, previous) for previous, word in zip(argv, argv[1:])]


def must_hook_compiler_checks(machine: Machine) -> bool:
    """No launcher covers CMake's first test of nvcc, which an unknown architecture fails."""
    return any(rule.drop_unknown for rule in load_policy(machine, []).architectures)


def _pinned(machine: Machine, word: str, previous: str) -> str:
    match = _COMPILER_SETTING.fullmatch(word) if word.startswith("-D") or previous == "-D" else None
    if not match or not family_of_name(match[3]):
        return word
    setting, language, name, flags = match.groups()
    if language == "CUDA" and must_hook_compiler_checks(machine) and (real := find_compiler(machine, name)):
        return setting + shim_for(machine, machine.absolute(real.path)) + flags
    path = None if "/" in name else which(machine, name)
    return setting + machine.absolute(path) + flags if path else word
