"""The facts about a shell that its checks share."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import compiler_in, find_compiler, which
from cudashim.cuda.ambient import DEFAULT_ROOT
from cudashim.cuda.environments import active_sites
from cudashim.cuda.finder import installations
from cudashim.cuda.pytorch import find_torch
from cudashim.provision.candidates import nvcc_release
from cudashim.provision.interpreter import interpreter_for
from cudashim.provision.needs import as_the_build_sees

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.cuda.finder import Installation
    from cudashim.system.machine import Machine

# The ways in which builds look for nvcc.
MAKE, CMAKE, PYTORCH = "make", "cmake", "pytorch"


class Shell:
    def __init__(self, machine: Machine, command: Sequence[str] = ()) -> None:
        """`command` is the build's, which may name another Python than the active one."""
        self.machine = machine
        self.interpreter = interpreter_for(machine, list(command))
        self.python = self.interpreter.path if self.interpreter else None
        self.sites = self.interpreter.sites if self.interpreter else active_sites(machine)
        self.torch = find_torch(machine, self.sites)

    @cached_property
    def installations(self) -> list[Installation]:
        return installations(as_the_build_sees(self.machine, self.interpreter))

    @cached_property
    def cxx(self) -> str:
        """Return the C++ compiler that CMake and PyTorch take; empty if there is none."""
        default = find_compiler(self.machine, "c++") or find_compiler(self.machine, "g++")
        return compiler_in(self.machine, "CXX") or (default.path if default else "")

    @cached_property
    def torch_home(self) -> str:
        """Return the directory that torch.utils.cpp_extension takes for the toolkit; empty if it has none."""
        machine = self.machine
        on_path = which(machine, "nvcc")
        guess = os.path.dirname(os.path.dirname(on_path)) if on_path else DEFAULT_ROOT * machine.is_dir(DEFAULT_ROOT)
        return machine.getenv("CUDA_HOME") or machine.getenv("CUDA_PATH") or guess

    def nvcc(self, way: str) -> str:
        """Return the CUDA compiler that one kind of build finds; empty if it finds none."""
        machine = self.machine
        on_path = found.path if (found := find_compiler(machine, "nvcc")) else ""
        if way == PYTORCH:
            candidates = [self.torch_home and f"{self.torch_home}/bin/nvcc"]
        elif way == CMAKE and machine.getenv("CUDACXX"):
            candidates = [compiler_in(machine, "CUDACXX")]
        elif way == CMAKE:  # It looks beside the C++ compiler first.
            home = machine.getenv("CUDA_PATH")
            candidates = [self.cxx and f"{os.path.dirname(self.cxx)}/nvcc", on_path, home and f"{home}/bin/nvcc"]
        else:
            candidates = [on_path]
        return next((path for path in candidates if path and machine.is_program(path)), "")

    def release(self, nvcc: str) -> tuple[int, ...]:
        return nvcc_release(self.machine, nvcc)
