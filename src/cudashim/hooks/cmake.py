"""The `cmake` shim, which keeps the hooks from changing a tree's compilers or its toolkit."""

from __future__ import annotations

import os
import re

from cudashim.hooks.roots import ROOTS, cmake_root_variables
from cudashim.hooks.shims import shim_for
from cudashim.hooks.undo import introduced
from cudashim.launch.stand_ins import stand_in_roots, with_real_root
from cudashim.policy.discovery import load_policy
from cudashim.store.machine import Machine
from cudashim.toolchain.cmake_tree import COMPILER_SETTINGS, cmake_cache_in
from cudashim.toolchain.lookup import PINNED, family_of_name, find_compiler, is_shim, link_target, which, without_shims

_SETTING = re.compile(r"((?:-D)?(\w+)(?::\w+)?=)(.*)", re.S)
_OTHER_MODES = {"--build", "--install", "-P"}


def for_cmake(machine: Machine, argv: list[str]) -> tuple[list[str], dict[str, str | None]]:
    """CMake's argv, and the changes to its environment."""
    machine.never_cache()  # Any variable may count.
    if argv[1:2] == ["-E"]:
        return argv, {}
    stand_ins = stand_in_roots(machine)
    argv = [with_real_root(stand_ins, word) for word in argv]
    cached = cmake_cache_in(machine, _tree(machine, argv))
    prefixes: list[str] = []
    for index in range(1, len(argv)):
        is_setting = argv[index].startswith("-D") or argv[index - 1] == "-D"
        if is_setting and (match := _SETTING.fullmatch(argv[index])):
            start, name, value = match.groups()
            argv[index] = start + _adapted(machine, name, value, cached.get(name, ""))
            prefixes += value.split(";") if name == "CMAKE_PREFIX_PATH" else []

    changes: dict[str, str | None] = {name: with_real_root(stand_ins, text) for name, text in machine.environ.items()}
    # A script may have changed PATH since the hooks were set, and make may have hidden them.
    ours = {name for name, root in introduced(machine).items() if name in ROOTS and machine.getenv(name) in ("", root)}
    roots = cmake_root_variables(machine, prefixes)
    changes.update({name: roots[name] or None for name in ours})
    if _may_name_compilers_unseen(machine, argv, cached) and not must_hook_compiler_checks(machine):
        changes["PATH"] = without_shims(machine, machine.getenv("PATH"))  # The launchers still reach the tree.
    return argv, changes


def must_hook_compiler_checks(machine: Machine) -> bool:
    """No launcher covers CMake's first test of nvcc, which an unknown architecture fails."""
    return any(rule.drop_unknown for rule in load_policy(machine, []).architectures)


def _tree(machine: Machine, argv: list[str]) -> str:
    named = [word[2:] or after for word, after in zip(argv, [*argv[1:], ""]) if word.startswith("-B")]
    existing = [word for word in argv[1:] if machine.is_file(f"{word}/CMakeCache.txt")]
    return machine.absolute([".", *existing, *named][-1])


def _may_name_compilers_unseen(machine: Machine, argv: list[str], cached: dict[str, str]) -> bool:
    """In a preset; or, for a tree that was configured without the shims, in a toolchain file."""
    compilers = [cached[name] for name in COMPILER_SETTINGS if name in cached]
    is_plain_tree = bool(compilers) and not any(is_shim(machine, compiler) for compiler in compilers)
    by_preset = any(word.startswith(("--preset", "--workflow")) for word in argv)
    return _OTHER_MODES.isdisjoint(argv) and (by_preset or is_plain_tree)


def _adapted(machine: Machine, name: str, value: str, cached: str) -> str:
    first, semicolon, rest = value.partition(";")
    if name in COMPILER_SETTINGS and family_of_name(first):
        return _steady_compiler(machine, name, first, cached) + semicolon + rest
    ours = machine.getenv(name).partition(";")[0] if name.endswith("_COMPILER_LAUNCHER") else ""
    return ";".join(filter(None, [ours, value])) if ours and is_shim(machine, ours) and first != ours else value


def _steady_compiler(machine: Machine, setting: str, name: str, cached: str) -> str:
    """The compiler that CMake would have found without the shims, as the tree already spells it if it does.

    Otherwise `-DCMAKE_CXX_COMPILER=g++` means one file inside the hooks and another outside. CMake then
    deletes the tree's cache, and before version 4 forgets the command's other -D options too.
    """
    if "CUDA" in setting and must_hook_compiler_checks(machine) and (real := find_compiler(machine, name)):
        return shim_for(machine, machine.absolute(real.path))
    folder, base = os.path.split(name)
    by_name = not folder or (_pinned(machine, name) and folder in machine.getenv("PATH").split(":"))
    path = (which(machine, base) if by_name else None) or _pinned(machine, name)
    path = machine.absolute(path) if path else name
    behind = find_compiler(machine, path)
    return cached if behind and _pinned(machine, cached) == behind.path else path


def _pinned(machine: Machine, shim: str) -> str:
    folder, base = os.path.split(shim)
    return next(iter(link_target(machine, f"{folder}/{PINNED}/{base}")), "")
