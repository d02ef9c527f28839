"""What one object was built from, reduced to the headers that matter."""

from __future__ import annotations

import os
import re
from array import array
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.names import LANGUAGE_OF_SUFFIX
from cudashim.cuda.environments import environment_prefix
from cudashim.cuda.names import CCCL, is_cuda_name
from cudashim.cuda.versions import cccl_version
from cudashim.system.views import behind_view

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.system.machine import Machine

# Every listed path gets a number: one of these, or the place of a CUDA header in `Catalogue.headers`.
IRRELEVANT, SYSTEM_HEADER, VANISHED = range(3)
# No -I can make these a user's headers, so a list that has one was not written by -MMD.
_SYSTEM_HEADER = re.compile(r"/(stdc-predef\.h|bits/c\+\+config\.h|bits/wordsize\.h|bits/alltypes\.h)$|/lib/clang/")
_UNMISTAKABLE = re.compile(r"/(cub/version\.cuh|thrust/version\.h|cuda_runtime_api\.h|crt/host_defines\.h)$")
_NOTICE_WITHIN = 4096


class Record(NamedTuple):
    output: str
    source: str
    # Where the compiler ran, as far as the data shows.
    cwd: str
    # Numbers from the `Catalogue`, in the order of inclusion. Four bytes each keep a large build in memory.
    headers: array[int]
    # Whether the data gives only the object's name, and not its directory.
    unplaced: bool = False
    # The object's modification time when the data was taken, in nanoseconds; 0 if the data does not say.
    time: int = 0


class Header(NamedTuple):
    # The include directory, as the compiler spelled it.
    folder: str
    # As in `#include <name>`.
    name: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


def make_record(output: str, source: str, cwd: str, numbers: Iterable[int]) -> Record | None:
    """None for a link or a custom command, which have dependency data too."""
    if source.rpartition(".")[2] not in LANGUAGE_OF_SUFFIX and not output.endswith((".o", ".obj", ".gch", ".pch")):
        return None
    return Record(os.path.normpath(output), os.path.normpath(source), cwd, array("I", filter(None, numbers)))


class Catalogue:
    """Tells CUDA headers from the rest, once for each path."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.headers = [Header("", "")] * (VANISHED + 1)
        self._numbers: dict[str, int] = {}
        self._places: dict[str, tuple[str, str] | None] = {}

    def number(self, path: str) -> int:
        """`path` is absolute."""
        if _SYSTEM_HEADER.search(path):
            return SYSTEM_HEADER
        parent, _, name = path.rpartition("/")
        if place := self._place(parent):
            header = Header(place[0], f"{place[1]}/{name}")
        elif is_cuda_name(name) and self._is_nvidias(behind_view(self._machine, parent), name):
            header = Header(behind_view(self._machine, parent), name)
        else:
            return VANISHED if _UNMISTAKABLE.search(path) and not self._machine.identity(path) else IRRELEVANT
        if path not in self._numbers:
            self._numbers[path] = len(self.headers)
            self.headers.append(header)
        return self._numbers[path]

    def _place(self, folder: str) -> tuple[str, str] | None:
        """For a directory inside a tree such as `cub`: the include directory, and the way from there."""
        if folder not in self._places:
            self._places[folder] = None
            parts = folder.split("/")
            # The innermost first: CCCL's repository has cub/cub, and an installation may be under /opt/cuda.
            for index in range(len(parts) - 1, 0, -1):
                include, name = "/".join(parts[:index]), parts[index]
                inside = os.path.normpath("/".join(parts[index:]))
                if is_cuda_name(name) and inside.split("/")[0] == name and self._is_cuda_tree(include, name):
                    self._places[folder] = behind_view(self._machine, include), inside
                    break
        return self._places[folder]

    def _is_cuda_tree(self, include: str, name: str) -> bool:
        machine = self._machine
        if name in CCCL:
            telling = {"cub": "cub/cub.cuh", "thrust": "thrust/version.h", "cuda": "cuda/std", "nv": "nv/target"}[name]
            return bool(machine.identity(f"{include}/{telling}")) or (
                name == "cub" and bool(cccl_version(machine, include))
            )
        return name in ("crt", "cooperative_groups") and self._is_cuda_directory(include)

    def _is_cuda_directory(self, folder: str) -> bool:
        machine = self._machine
        signs = ("cuda_runtime_api.h", "crt/host_defines.h")
        return any(machine.is_file(f"{folder}/{sign}") for sign in signs) or bool(environment_prefix(machine, folder))

    def _is_nvidias(self, folder: str, name: str) -> bool:
        """Projects have a `cuda.h` or a `math_functions.h` of their own."""
        return self._is_cuda_directory(folder) or "NVIDIA" in self._machine.text(f"{folder}/{name}", _NOTICE_WITHIN)
