"""Asking nvcc, by a dry run, where its toolkit is and which host compiler it runs."""

from __future__ import annotations

import os
import re

from cudashim.parse.command import PROFILE, SYSTEM, USER
from cudashim.parse.host_options import GCC
from cudashim.parse.options import Word
from cudashim.parse.words import shell_words
from cudashim.toolchain.lookup import beside_its_profile, find_compiler, path_directories
from cudashim.toolchain.probe import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.store.machine import Machine
    from cudashim.toolchain.facts import Implicit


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
    host = find_compiler(machine, words[0], settings.get("PATH", "").split(":") + path_directories(machine))
    implicit = _implicit(machine, words[start:])
    version = re.findall(r"-D__CUDACC_VER_(?:MAJOR|MINOR|BUILD)__=(\d+)", step[1])
    return {
        "root": _root(machine, here, implicit),
        "version": tuple(map(int, version)),
        "implicit": implicit,
        "host_compiler": host.path if host else "",
    }


def _implicit(machine: Machine, words: list[str]) -> list[Implicit]:
    implicit = []
    for option in GCC.scan([Word(text, index) for index, text in enumerate(words)]):
        if option.role in ("user", "system"):
            variables = (name for name in ("INCLUDES", "SYSTEM_INCLUDES") if _names(machine.getenv(name), option.value))
            origin = next((f"${name}" for name in variables), "nvcc.profile")
            implicit.append((option.value, (USER if option.role == "user" else SYSTEM, PROFILE, 0), origin))
    return implicit


def _names(flags: str, path: str) -> bool:
    return any(word.removeprefix("-isystem").removeprefix("-I") == path for word in shell_words(flags))


def _root(machine: Machine, here: str, implicit: list[Implicit]) -> str:
    root = os.path.dirname(os.path.normpath(here))
    # Debian keeps nvcc in /usr/lib/nvidia-cuda-toolkit and the headers in /usr/include.
    if os.path.basename(root) == "nvidia-cuda-toolkit" and not implicit:
        return os.path.dirname(os.path.dirname(root))
    return root if machine.identity(f"{root}/bin") == machine.identity(here) else os.path.dirname(machine.real(here))
