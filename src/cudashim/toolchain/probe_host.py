"""Asking gcc or clang what it searches by itself.

The probe passes one marker directory per tier. Whatever else shows up between the markers came from the
compiler, its config or specs files or a wrapper script, and its place among them says where it ranks.
"""

from __future__ import annotations

import os
import re

from cudashim.installation import PACKAGE
from cudashim.parse.command import AFTER, BUILT_IN, CONFIG, OWN, SYSTEM, SYSTEM_VARIABLE, USER, USER_VARIABLE
from cudashim.parse.host import BACKENDS
from cudashim.toolchain.lookup import family_of
from cudashim.toolchain.probe import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.store.machine import Machine
    from cudashim.toolchain.facts import Implicit

# Any five directories that exist will do.
_USER, _CPATH, _SYSTEM, _VARIABLE, _AFTER = (f"{PACKAGE}/{name}" for name in ("cli", "hooks", "parse", "plan", "store"))
_RANK_AFTER_MARKER = {
    _USER: (USER_VARIABLE - 1, OWN, 0),
    _CPATH: (SYSTEM, CONFIG, 0),
    _SYSTEM: (SYSTEM_VARIABLE - 1, OWN, 0),
    _VARIABLE: (BUILT_IN, OWN, 0),
    _AFTER: (AFTER + 9, OWN, 0),
}
_NOWHERE = "/cudashim-probe"


def probe_host(machine: Machine, compiler: str, language: str, options: list[str]) -> dict[str, Any]:
    argv = [compiler, *options, "-I", _USER, "-isystem", _SYSTEM, "-idirafter", _AFTER]
    argv += [f"-I={_NOWHERE}/user", "-isystem", f"={_NOWHERE}/system", "-E", "-v"]
    if language == "cuda":
        # The missing file stops clang before it reads the toolkit's headers.
        argv += ["--cuda-host-only", "-nocudalib", "--no-cuda-version-check", "-imacros", _NOWHERE]
    if os.path.basename(compiler) not in BACKENDS:
        argv += ["-x", language]
    variable = "C_INCLUDE_PATH" if language == "c" else "CPLUS_INCLUDE_PATH"
    status, output = ask(machine, [*argv, os.devnull], {"CPATH": _CPATH, variable: _VARIABLE})

    listed = re.search(r"^#include <\.\.\.> search starts here:\n(.*?)^End of search list", output, re.M | re.S)
    if not listed:
        if status:  # Perhaps a passing fault. If not, the compile will report it.
            machine.never_cache()
        return {"family": family_of(machine, compiler) or "gcc"}

    absent = re.findall(r'^ignoring nonexistent directory "(.*)"$', output, re.M)
    config_files = re.findall(r"^Configuration file: (.*)$", output, re.M)
    for path in absent:
        if _NOWHERE not in path:
            machine.identity(path)
    for path in config_files + re.findall(r"^Reading specs from (.*)$", output, re.M):
        machine.watch(path)
    for path in re.findall(r'^ "?(/[^\n"]*?/(?:cc1|cc1plus|clang[-\d]*))"? -', output, re.M):
        machine.watch(path)  # The real compiler, if we asked a script.

    family, version = "gcc", ""
    if named := re.search(r"\b(gcc|clang) version (\d+(?:\.\d+)*)", output):
        family, version = named.groups()
    sysroots = [
        next((path.removesuffix(marker) for path in absent if path.endswith(marker)), "=")
        for marker in (f"{_NOWHERE}/user", f"{_NOWHERE}/system")
    ]
    return {
        "family": family,
        "version": tuple(int(number) for number in version.split(".") if number),
        "processor": _first(r"^Target: (\w+)", output),
        "implicit": _implicit([line[1:] for line in listed[1].split("\n")[:-1]], config_files),
        "sysroots": tuple(sysroots),
        "config_files": config_files,
        "cuda_root": _first(r"^Found CUDA installation: (.*), version", output) if language == "cuda" else "",
    }


def _implicit(listed: list[str], config_files: list[str]) -> list[Implicit]:
    implicit = []
    rank = (USER, CONFIG, 0)
    for path in listed:
        if path in _RANK_AFTER_MARKER:
            rank = _RANK_AFTER_MARKER[path]
        else:
            implicit.append((path, rank, "config file" if config_files and rank[0] != BUILT_IN else "built in"))
    return implicit


def _first(pattern: str, output: str) -> str:
    return match[1] if (match := re.search(pattern, output, re.M)) else ""
