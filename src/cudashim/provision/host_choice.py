"""Choosing a host compiler that nvcc and PyTorch accept, and whose libstdc++ the build's Python can load."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from cudashim.compilers.facts import host_facts, nvcc_facts
from cudashim.compilers.lookup import compiler_in, find_compiler, variable_words
from cudashim.compilers.names import is_compiler
from cudashim.cuda import libstdcxx
from cudashim.cuda.hosts import accepted_compilers, c_compiler_beside, has_cxx_library, is_refused, newest_accepted
from cudashim.cuda.pytorch import compiler_bounds, oldest_gcc
from cudashim.cuda.toolkit import Toolkit
from cudashim.cuda.versions import dotted
from cudashim.provision.needs import Needs
from cudashim.system.machine import Machine

NVCC_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
HOST_OPTION = re.compile(r"""(?<!\S)(?:-ccbin|--compiler-bindir)(?:=|\s+)("[^"]*"|'[^']*'|\S+)""")
# CCCL, which every toolkit's headers include, asks for this much.
_OLDEST_GCC = 7


class Host(NamedTuple):
    cxx: str
    cc: str
    driver: str
    version: tuple[int, ...]


class HostChoice:
    """The host compilers for one toolkit."""

    def __init__(self, machine: Machine, toolkit: Toolkit, needs: Needs) -> None:
        self._machine = machine
        self._toolkit = toolkit
        self._torch = needs.torch
        self._python = needs.python.path if needs.python and (needs.python.is_target or needs.torch) else ""

    def fault_of_shell(self, nvcc: str) -> str:
        """Return why the compilers that this shell leads a build to will not do; empty if they will.

        `nvcc` is the one that the build will run. It is empty for one that takes the gcc on PATH.
        """
        machine = self._machine
        faults = [self.fault_of(name) for name in ("CXX", "CC", "CUDAHOSTCXX", "NVCC_CCBIN") if machine.getenv(name)]
        if not machine.getenv("CXX"):
            faults.append(self._fault("c++", for_nvcc=False, as_cxx=True))
        flags = " ".join(map(machine.getenv, NVCC_FLAG_VARIABLES))
        faults += [self._fault(name.strip("\"'"), for_nvcc=True) for name in HOST_OPTION.findall(flags)[-1:]]
        telling = ["CUDAHOSTCXX", "NVCC_CCBIN", *["CC"] * bool(self._torch)]
        if not HOST_OPTION.search(flags) and not any(map(machine.getenv, telling)):
            default = nvcc_facts(machine, nvcc, []).host_compiler if nvcc else ""
            faults.append(self._fault(default or "gcc", for_nvcc=True))
        return next(filter(None, faults), "")

    def fault_of(self, variable: str) -> str:
        """Return why the compiler that a variable names will not do; empty if it will."""
        words = variable_words(self._machine, variable) or [f"${variable}"]
        whole = self._machine.getenv(variable)
        name = whole if self._machine.is_program(whole) else next(filter(is_compiler, words), words[0])
        # PyTorch gives nvcc $CC.
        for_nvcc = variable not in ("CXX", "CC") or (variable == "CC" and bool(self._torch))
        return self._fault(name, for_nvcc, as_cxx=variable == "CXX")

    def best(self, loadable: bool = True) -> Host | None:
        """Return the best installed compiler that fits: the shell's, the system's, or else the newest gcc."""
        machine = self._machine
        favoured = [compiler_in(machine, "CUDAHOSTCXX"), compiler_in(machine, "CXX"), "/usr/bin/g++"]
        identities = [machine.identity(path) for path in favoured if path]
        accepted = accepted_compilers(machine, self._toolkit)
        accepted.sort(key=lambda item: [machine.identity(item[0]) != identity for identity in identities])
        for path, facts in accepted:
            cc = c_compiler_beside(path)
            refused = self._refusal(path, called=path) or (loadable and self._unloadable(path))
            if machine.is_program(cc) and not refused:
                return Host(path, cc, facts.driver.name, facts.version)
        return None

    def gcc_range(self) -> range:
        """Return the major releases of gcc that would fit."""
        machine, torch = self._machine, self._torch
        newest = [newest_accepted(machine, self._toolkit).get("gcc", 99)]
        if torch and (bounds := compiler_bounds(machine, torch, self._toolkit.version, "gcc")):
            newest.append(bounds[1][0] - 1)
        if self._loaded:
            newest.append(libstdcxx.newest_gcc_served(machine, self._loaded))
        return range(max(_OLDEST_GCC, oldest_gcc(machine, torch) if torch else 0), min(newest) + 1)

    def _fault(self, name: str, for_nvcc: bool, as_cxx: bool = False) -> str:
        machine = self._machine
        found = find_compiler(machine, f"{name}/gcc" if "/" in name and machine.is_dir(name) else name)
        if not found or not machine.is_program(found.path):
            return f"there is no {name}"
        path = machine.absolute(found.path)
        checked = as_cxx and self._torch is not None
        return ((for_nvcc or checked) and self._refusal(path, name if checked else "")) or self._unloadable(path)

    def _refusal(self, path: str, called: str) -> str:
        """Return why nvcc or PyTorch refuses a compiler. `called` is its name in $CXX, if that is where it stands."""
        machine, torch, release = self._machine, self._torch, self._toolkit.version
        facts = host_facts(machine, path, "c++", [])
        if not facts.version or not has_cxx_library(machine, facts):
            return f"{path} cannot compile C++"
        name = f"{path} ({facts.driver.name} {dotted(facts.version)})"
        if is_refused(machine, self._toolkit, facts):
            return f"CUDA {dotted(release)} refuses {name}"
        if facts.driver.name == "gcc" and facts.version[0] < _OLDEST_GCC:
            return f"{name} is too old for CCCL"
        if torch:
            # PyTorch goes by the start of the name, so it holds a clang that is called by its path to gcc's bounds.
            table = "clang" if called.startswith("clang") else "gcc"
            bounds = compiler_bounds(machine, torch, release, table) if called else None
            too_old = facts.driver.name == "gcc" and facts.version[0] < oldest_gcc(machine, torch)
            if too_old or (bounds and not bounds[0] <= (*facts.version, 0, 0)[:3] < bounds[1]):
                return f"PyTorch {torch.version} refuses {name}"
        return ""

    def _unloadable(self, path: str) -> str:
        machine = self._machine
        linked = libstdcxx.linked_by(machine, path) if self._loaded else None
        if not (linked and self._loaded) or machine.identity(linked) == machine.identity(self._loaded):
            return ""
        lacking = libstdcxx.symbol_versions(machine, linked) - libstdcxx.symbol_versions(machine, self._loaded)
        # conda-forge's compilers link against its newest library, but use only what their own release has.
        facts = host_facts(machine, path, "c++", [])
        if not lacking or (
            facts.driver.name == "gcc" and facts.version[:1] <= (libstdcxx.newest_gcc_served(machine, self._loaded),)
        ):
            return ""
        return f"{path} needs a newer libstdc++ than {self._python} loads"

    @cached_property
    def _loaded(self) -> str | None:
        return libstdcxx.loaded_by(self._machine, self._python) if self._python else None
