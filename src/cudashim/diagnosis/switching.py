"""The commands that have builds use another host compiler."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.compilers.facts import host_facts
from cudashim.cuda.ambient import ambient_toolkit
from cudashim.cuda.hosts import c_compiler_beside, has_cxx_library, host_compilers, is_refused
from cudashim.diagnosis.pasting import appended, quoted
from cudashim.provision.host_choice import HOST_OPTION, NVCC_FLAG_VARIABLES

if TYPE_CHECKING:
    from cudashim.compilers.facts import HostFacts
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine


def usable_compilers(machine: Machine, toolkit: Toolkit | None = None) -> list[tuple[str, HostFacts]]:
    """Return the installed C++ compilers, the newest first, less those that a toolkit or the shell's refuses."""
    toolkit = toolkit or ambient_toolkit(machine)
    usable = [
        (path, facts)
        for path in host_compilers(machine)
        if (facts := host_facts(machine, path, "c++", [])).processor == os.uname().machine
        if has_cxx_library(machine, facts) and not (toolkit and is_refused(machine, toolkit, facts))
    ]
    return sorted(usable, key=lambda item: item[1].version, reverse=True)


def switching_to(machine: Machine, cxx: str) -> list[str]:
    names = {"CC": c_compiler_beside(cxx), "CXX": cxx, "CUDAHOSTCXX": cxx, "NVCC_CCBIN": cxx}
    commands = ["export " + " ".join(f"{name}={quoted(path)}" for name, path in names.items())]
    # conda's activation names its own compiler in these, and the last one counts.
    is_told = any(HOST_OPTION.search(machine.getenv(name)) for name in NVCC_FLAG_VARIABLES)
    return commands + [appended("NVCC_APPEND_FLAGS", f'-ccbin "{cxx}"')] * is_told
