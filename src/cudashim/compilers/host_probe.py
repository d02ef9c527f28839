"""Asking gcc or clang what it searches by itself.

The probe passes one marker directory per tier. Whatever else shows up between the markers came from the
compiler, its config or specs files or a wrapper script, and its place among them says where it ranks.
"""

from __future__ import annotations

import os
import re
import tempfile

from cudashim.compilers.command import AFTER, BUILT_IN, CONFIG, FLAG, IMPLIED, OWN, SYSTEM, USER
from cudashim.compilers.lookup import host_driver_of
from cudashim.compilers.probe import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.compilers.facts import Implicit
    from cudashim.system.machine import Machine

# Each marker, and the rank of whatever the compiler lists after it.
_RANK_AFTER_MARKER = {
    "user": (USER, IMPLIED, OWN, 0),
    "user-variable": (SYSTEM, FLAG, CONFIG, 0),
    "system": (SYSTEM, IMPLIED, OWN, 0),
    "system-variable": (BUILT_IN, FLAG, OWN, 0),
    "after": (AFTER, IMPLIED, OWN, 0),
}
_NOWHERE = "/cudashim-probe"


def probe_host(machine: Machine, compiler: str, language: str, options: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="cudashim-probe-") as scratch:
        markers = os.path.realpath(scratch)
        for name in _RANK_AFTER_MARKER:
            os.mkdir(f"{markers}/{name}")
        argv = [compiler, *options, f"-I{markers}/user", "-isystem", f"{markers}/system"]
        argv += ["-idirafter", f"{markers}/after", f"-I={_NOWHERE}/user", "-isystem", f"={_NOWHERE}/system"]
        if language == "cuda":
            # The missing file stops clang before it reads the toolkit's headers.
            argv += ["--cuda-host-only", "-nocudalib", "--no-cuda-version-check", "-imacros", _NOWHERE]
        variable = "C_INCLUDE_PATH" if language == "c" else "CPLUS_INCLUDE_PATH"
        variables = {"CPATH": f"{markers}/user-variable", variable: f"{markers}/system-variable"}
        status, output = ask(machine, [*argv, "-E", "-v", "-x", language, os.devnull], variables)

    listed = re.search(r"^#include <\.\.\.> search starts here:\n(.*?)^End of search list", output, re.M | re.S)
    if not listed:
        if status:  # Perhaps a passing fault. If not, the compile will report it.
            machine.never_cache()
        return {"driver": host_driver_of(machine, compiler).name}

    absent = re.findall(r'^ignoring nonexistent directory "(.*)"$', output, re.M)
    config_files = re.findall(r"^Configuration file: (.*)$", output, re.M)
    for path in absent:
        if _NOWHERE not in path:
            machine.identity(path)
    for path in config_files + re.findall(r"^Reading specs from (.*)$", output, re.M):
        machine.watch(path)
    for path in re.findall(r'^ "?(/[^\n"]*?/(?:cc1|cc1plus|clang[-\d]*))"? -', output, re.M):
        machine.watch(path)  # The real compiler, if we asked a script.
    installations = re.findall(r"^Found candidate GCC installation: (.*)$", output, re.M)
    for path in installations:
        machine.watch(os.path.dirname(path))

    family, version = "gcc", ""
    if named := re.search(r"\b(gcc|clang) version (\d+(?:\.\d+)*)", output):
        family, version = named.groups()
    sysroots = [
        next((path.removesuffix(marker) for path in absent if path.endswith(marker)), "=")
        for marker in (f"{_NOWHERE}/user", f"{_NOWHERE}/system")
    ]
    return {
        "driver": family,
        "version": tuple(int(number) for number in version.split(".") if number),
        "processor": _first(r"^Target: (\w+)", output),
        "implicit": _implicit([line[1:] for line in listed[1].split("\n")[:-1]], markers, config_files),
        "sysroots": tuple(sysroots),
        "config_files": config_files,
        "cuda_root": _first(r"^Found CUDA installation: (.*), version", output) if language == "cuda" else "",
        "gcc_installations": installations,
    }


def _implicit(listed: list[str], markers: str, config_files: list[str]) -> list[Implicit]:
    implicit = []
    rank = (USER, FLAG, CONFIG, 0)
    for path in listed:
        if os.path.dirname(path) == markers:
            rank = _RANK_AFTER_MARKER[os.path.basename(path)]
        else:
            implicit.append((path, rank, "config file" if config_files and rank[0] != BUILT_IN else "built in"))
    return implicit


def _first(pattern: str, output: str) -> str:
    return match[1] if (match := re.search(pattern, output, re.M)) else ""
