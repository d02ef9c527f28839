"""Choosing a host compiler that nvcc and PyTorch accept, and whose libstdc++ the build's Python can load."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import NamedTuple

from cudashim.compilers.facts import host_facts, nvcc_facts
from cudashim.compilers.lookup import compiler_in, find_compiler, variable_words
from cudashim.cuda import libstdcxx
from cudashim.cuda.hosts import accepted_compilers, has_cxx_library, is_refused, newest_accepted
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
        # PyTorch checks $CXX as if nvcc ran it, and gives nvcc $CC.
        in_use = [("CXX", bool(self._torch)), ("CC", bool(self._torch)), ("CUDAHOSTCXX", True), ("NVCC_CCBIN", True)]
        compilers = [(self._named_by(name), for_nvcc) for name, for_nvcc in in_use if machine.getenv(name)]
        if not machine.getenv("CXX"):
            compilers.append(("c++", bool(self._torch)))
        flags = " ".join(map(machine.getenv, NVCC_FLAG_VARIABLES))
        told = [name.strip("\"'") for name in HOST_OPTION.findall(flags)]
        default = nvcc_facts(machine, nvcc, []).host_compiler if nvcc and not told else ""
        if told or not machine.getenv("NVCC_CCBIN"):
            compilers.append((told[-1] if told else default or "gcc", True))
        for name, for_nvcc in compilers:
            found = find_compiler(machine, f"{name}/gcc" if "/" in name and machine.is_dir(name) else name)
            if not found:
                return f"there is no {name}"
            path = machine.absolute(found.path)
            if fault := (for_nvcc and self._refusal(path)) or self._unloadable(path):
                return fault
        return ""

    def best(self, loadable: bool = True) -> Host | None:
        """Return the best installed compiler that fits: the system's own if it does, or else the newest gcc."""
        machine = self._machine
        system = machine.identity("/usr/bin/g++")
        accepted = accepted_compilers(machine, self._toolkit)
        for path, facts in sorted(accepted, key=lambda item: machine.identity(item[0]) != system):
            cc = _c_compiler(path)
            if machine.is_program(cc) and not self._refusal(path) and not (loadable and self._unloadable(path)):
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

    def _named_by(self, variable: str) -> str:
        return compiler_in(self._machine, variable) or (variable_words(self._machine, variable) or [f"${variable}"])[0]

    def _refusal(self, path: str) -> str:
        machine, torch, release = self._machine, self._torch, self._toolkit.version
        facts = host_facts(machine, path, "c++", [])
        if not facts.version or not has_cxx_library(machine, facts):
            return f"{path} cannot compile C++"
        name = f"{path} ({facts.driver.name} {dotted(facts.version)})"
        if is_refused(machine, self._toolkit, facts):
            return f"CUDA {dotted(release)} refuses {name}"
        if torch:
            bounds = compiler_bounds(machine, torch, release, facts.driver.name)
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


def _c_compiler(cxx: str) -> str:
    folder, name = os.path.split(cxx)
    return os.path.join(folder, name.replace("clang++", "clang").replace("g++", "gcc").replace("c++", "cc"))
