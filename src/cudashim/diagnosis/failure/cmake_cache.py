"""A CMake tree that holds on to compilers which the shell has left behind."""

from __future__ import annotations

import glob
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.names import is_nvcc
from cudashim.cuda.cmake_tree import CACHE_FILE, cmake_root, configured_nvcc
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.failure.project import is_unpacked
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import command_line, short_path
from cudashim.diagnosis.shell.survey import CMAKE, Shell
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from cudashim.diagnosis.failure.build import Build

KIND = "stale-cmake-cache"
_PROGRAMS = re.compile(
    r"^(CMAKE_(?:C|CXX|CUDA|CUDA_HOST)_COMPILER|CMAKE_MAKE_PROGRAM|CUDA\w*_NVCC_EXECUTABLE):\w+=(/.*)", re.M
)
# What CMake works out from nvcc. A project's own options, such as CUDA_ARCH, match none of these.
_OF_THE_TOOLKIT = (
    "CMAKE_CUDA_COMPILER",
    "CUDAToolkit_*",
    "CUDA_TOOLKIT_*",
    "CUDA_NVCC_EXECUTABLE",
    "CUDA_*_LIBRARY",
    "CUDA_CUDART*",
)
ALL_COMPILERS = ("CMAKE_C*_COMPILER", "CMAKE_C*_COMPILER_AR", "CMAKE_C*_COMPILER_RANLIB")
_ARCHITECTURES = "CMAKE_CUDA_ARCHITECTURES"
_MAX_TREES = 8


class Tree(NamedTuple):
    """A build tree, and the patterns of the cache entries that it has to forget."""

    root: str
    entries: tuple[str, ...] = _OF_THE_TOOLKIT

    def refreshing(self, build: Build, toolkit: str) -> list[str]:
        """Return the commands after which CMake finds those programs anew. Its other settings stay."""
        cwd = build.machine.cwd
        tested = sorted(glob.glob(f"{glob.escape(self.root)}/CMakeFiles/[0-9]*.[0-9]*/CMakeSystem.cmake"))
        removal = command_line("rm", "-r", *(short_path(os.path.dirname(path), cwd) for path in tested))
        has_default = self.entries != ALL_COMPILERS and _has_old_default(build.machine, self.root)
        entries = [*self.entries, *[_ARCHITECTURES] * has_default]
        configure = ["cmake", *(f"-U{entry}" for entry in entries), short_path(self.root, cwd)]
        return [*([removal] if tested else []), build.again(configure, toolkit)]


def trees_of(build: Build, folders: Iterable[str]) -> list[str]:
    """Return the build trees in which compilers ran or, failing that, those that the command would use."""
    machine = build.machine
    ran = [cmake_root(Machine(machine.environ, folder, machine)) for folder in dict.fromkeys(folders)]
    named = [*build.values("-B", "--build", "-C"), *(build.argv[1:] if build.tool == "cmake" else [])]
    usual = [".", *(["build", *sorted(glob.glob(f"{glob.escape(machine.cwd)}/build/*"))] if build.is_python else [])]
    for candidates in (ran, named, usual if not build.values("-B") else []):
        if found := [machine.tidy(one) for one in candidates if one and machine.is_file(f"{one}/{CACHE_FILE}")]:
            return [root for root in dict.fromkeys(found) if not is_unpacked(root)][:_MAX_TREES]
    return []


def vanished(machine: Machine, root: str) -> Iterator[tuple[Finding, Tree]]:
    """Find the programs that a cache names and that are no longer there."""
    named = _PROGRAMS.findall(machine.text(f"{root}/{CACHE_FILE}"))
    gone = {name: path for name, path in named if not machine.is_program(path.partition(";")[0])}
    if gone:
        entries = [entry for name, path in gone.items() for entry in (_OF_THE_TOOLKIT if is_nvcc(path) else [name])]
        summary = f"{_shown(machine, root)} names {next(iter(gone.values()))}, which is no longer there."
        yield _finding(summary), Tree(root, tuple(dict.fromkeys(entries)))


def outdated(machine: Machine, root: str) -> Iterator[tuple[Finding, Tree]]:
    """Find a cache whose nvcc is of another release than CMake would now take, or than it was."""
    shell = Shell(machine)
    cached, now = configured_nvcc(machine, root), shell.nvcc(CMAKE)
    if cached and is_nvcc(now) and shell.release(cached) != shell.release(now):
        summary = (
            f"{_shown(machine, root)} keeps {cached} (CUDA {dotted(shell.release(cached))}),"
            f" though this shell's nvcc is CUDA {dotted(shell.release(now))}."
        )
        yield _finding(summary), Tree(root)
    elif cached and shell.release(cached) >= (13,) and _has_old_default(machine, root):
        yield _finding(f"{_shown(machine, root)} keeps the default architecture of an earlier CUDA."), Tree(root)


def _has_old_default(machine: Machine, root: str) -> bool:
    """CMake stores nvcc's default architecture as if the user had chosen it. That of CUDA 11 and 12 is gone in 13."""
    return f"\n{_ARCHITECTURES}:STRING=52\n" in machine.text(f"{root}/{CACHE_FILE}")


def _shown(machine: Machine, root: str) -> str:
    return short_path(f"{root}/{CACHE_FILE}", machine.cwd)


def _finding(summary: str) -> Finding:
    return Finding(KIND, summary, "Have CMake look again, which keeps its other settings:", [])
