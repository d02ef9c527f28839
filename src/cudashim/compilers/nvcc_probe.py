"""Asking nvcc, by a dry run, where its toolkit is and which host compiler it runs."""

from __future__ import annotations

import os
import re

from cudashim.compilers.command import FLAG, PROFILE, SYSTEM, USER
from cudashim.compilers.gcc import Gcc
from cudashim.compilers.lookup import beside_its_profile, find_compiler, path_directories, path_for_compilers, which
from cudashim.compilers.options import Word
from cudashim.compilers.probe import ask
from cudashim.compilers.words import shell_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.compilers.facts import Implicit
    from cudashim.system.machine import Machine


def probe_nvcc(machine: Machine, nvcc: str, options: list[str]) -> dict[str, Any]:
    nvcc = beside_its_profile(machine, nvcc)
    status, output = ask(machine, [nvcc, *options, "--dryrun", "-E", "-x", "c++", os.devnull])
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)$", output, re.M))
    step = re.search(r"^#\$ (.*-D__NVCC__.*)$", output, re.M)
    here = machine.absolute(settings.get("_HERE_") or os.path.dirname(machine.real(nvcc)))
    machine.watch(f"{here}/nvcc")
    machine.watch(f"{here}/nvcc.profile")
    if not step:
        if status:  # Perhaps a passing fault. If not, the compile will report it.
            machine.never_cache()
        return {"root": _root(machine, here, [])}

    words = shell_words(step[1])
    start = next(index for index, word in enumerate(words) if word.startswith("-"))
    # The profile may put the toolkit's own directories, and so a conda gcc, ahead of PATH.
    folders = settings.get("PATH", "").split(":")
    host = find_compiler(machine, words[0], folders + path_directories(machine))
    own_folders = folders[: len(folders) - len(path_for_compilers(machine).split(":"))]
    implicit = _implicit(machine, words[start:])
    version = re.findall(r"-D__CUDACC_VER_(?:MAJOR|MINOR|BUILD)__=(\d+)", step[1])
    return {
        "root": _root(machine, here, implicit),
        "version": tuple(map(int, version)),
        "implicit": implicit,
        "host_compiler": host.path if host else "",
        "host_is_on_path": not which(machine, words[0], list(filter(None, own_folders))),
    }


def last_step(machine: Machine, argv: list[str]) -> list[str]:
    """Return the last command that nvcc would run, which for a link is its host compiler's; empty if it fails."""
    status, output = ask(machine, [argv[0], "--dryrun", *argv[1:]])
    steps = re.findall(r"^#\$ (.*)$", output, re.M)
    if status or not steps:
        return []
    name, *words = shell_words(steps[-1])
    folders = dict(re.findall(r"^#\$ (PATH)=(.*)$", output, re.M)).get("PATH", "").split(":")
    host = find_compiler(machine, name, folders + path_directories(machine))
    return [host.path, *words] if host and name not in ("rm", "ar", "fatbinary", "nvlink") else []


def _implicit(machine: Machine, words: list[str]) -> list[Implicit]:
    implicit = []
    for option in Gcc.table.scan([Word(text, index) for index, text in enumerate(words)]):
        if option.role in ("user", "system"):
            variables = (name for name in ("INCLUDES", "SYSTEM_INCLUDES") if _names(machine.getenv(name), option.value))
            origin = next((f"${name}" for name in variables), "nvcc.profile")
            implicit.append((option.value, (USER if option.role == "user" else SYSTEM, FLAG, PROFILE, 0), origin))
    return implicit


def _names(flags: str, path: str) -> bool:
    return any(word.removeprefix("-isystem").removeprefix("-I") == path for word in shell_words(flags))


def _root(machine: Machine, here: str, implicit: list[Implicit]) -> str:
    root = os.path.dirname(os.path.normpath(here))
    # Debian keeps nvcc in /usr/lib/nvidia-cuda-toolkit and the headers in /usr/include.
    if os.path.basename(root) == "nvidia-cuda-toolkit" and not implicit:
        return os.path.dirname(os.path.dirname(root))
    return root if machine.identity(f"{root}/bin") == machine.identity(here) else os.path.dirname(machine.real(here))
