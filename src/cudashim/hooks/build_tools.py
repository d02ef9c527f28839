"""The `cmake` and `make` shims of `run` and `env`, which keep the hooks from changing what those tools choose."""

from __future__ import annotations

import os
import re

from cudashim.hooks.shims import shim_for
from cudashim.hooks.undo import recorded
from cudashim.policy.discovery import load_policy
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import PINNED, family_of_name, find_compiler, link_target, which, without_shims

_COMPILER_SETTING = re.compile(r"((?:-D)?CMAKE_(C|CXX|CUDA)_COMPILER(?::\w+)?=)([^;]+)(.*)", re.S)
_ROOTS = ("CUDA_HOME", "CUDA_PATH", "CUDA_BIN_PATH")


def adapted(machine: Machine, argv: list[str]) -> tuple[list[str], dict[str, str | None]]:
    """A build tool's argv, and the changes to its environment."""
    introduced = {name: new for name, (old, new) in recorded(machine).items() if old is None}
    only_ours = [name for name in (*_ROOTS, "NVCC") if machine.getenv(name) == introduced.get(name)]
    if os.path.basename(argv[0]) != "cmake":
        # They would beat a Makefile's `NVCC ?= ...`, and so change its compiler.
        makefile = _makefile(machine, argv)
        return argv, dict.fromkeys(name for name in only_ours if not _has_no_default(makefile, name))

    # It may be running beneath make.
    changes: dict[str, str | None] = {
        name: introduced[name] for name in _ROOTS if name in introduced and not machine.getenv(name)
    }
    if _configures_by_preset(argv) and not must_hook_compiler_checks(machine):
        # A preset may name compilers as -D does. The launchers still reach a new tree.
        changes["PATH"] = without_shims(machine, machine.getenv("PATH"))
        changes.update(dict.fromkeys({"NVCC"}.intersection(only_ours)))
    return [argv[0], *(_with_real_compiler(machine, word, before) for before, word in zip(argv, argv[1:]))], changes


def must_hook_compiler_checks(machine: Machine) -> bool:
    """No launcher covers CMake's first test of nvcc, which an unknown architecture fails."""
    return any(rule.drop_unknown for rule in load_policy(machine, []).architectures)


def _makefile(machine: Machine, argv: list[str]) -> str:
    options = dict(zip(argv, argv[1:]))
    for name in [options["-f"]] if "-f" in options else ["GNUmakefile", "makefile", "Makefile"]:
        path = os.path.join(options.get("-C", "."), name)
        if machine.is_file(path) and os.access(path, os.R_OK):
            return os.fsdecode(machine.read(path))
    return ""


def _has_no_default(makefile: str, name: str) -> bool:
    """Then it counts on its caller, whose `${CUDA_HOME:-...}` has passed our value on."""
    may_set_it = rf"\b{name}\s*[?:]?=|(def|origin)\s+{name}|^[ -]*s?include\s"
    return bool(re.search(rf"\$[({{]{name}[)}}]", makefile)) and not re.search(may_set_it, makefile, re.M)


def _configures_by_preset(argv: list[str]) -> bool:
    return "--build" not in argv and any(word.startswith(("--preset", "--workflow")) for word in argv)


def _with_real_compiler(machine: Machine, word: str, before: str) -> str:
    """Name the compiler that CMake would have found without the shims.

    Otherwise `-DCMAKE_CXX_COMPILER=g++` means one file inside the hooks and another outside. CMake then
    deletes the tree's cache, and before version 4 forgets the command's other -D options too.
    """
    match = _COMPILER_SETTING.fullmatch(word) if word.startswith("-D") or before == "-D" else None
    if not match or not family_of_name(match[3]):
        return word
    setting, language, name, flags = match.groups()
    if language == "CUDA" and must_hook_compiler_checks(machine) and (real := find_compiler(machine, name)):
        return setting + shim_for(machine, machine.absolute(real.path)) + flags
    folder, base = os.path.split(name)
    pinned = link_target(machine, f"{folder or os.curdir}/{PINNED}/{base}")
    by_name = not folder or (pinned and folder in machine.getenv("PATH").split(":"))
    path = (which(machine, base) if by_name else None) or next(iter(pinned), None)
    return setting + machine.absolute(path) + flags if path else word
